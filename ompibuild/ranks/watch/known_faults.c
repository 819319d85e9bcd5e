/* Name a call that this install gets wrong, before it is made.
 *
 * watch/known_faults.py writes the file that OMPIBUILD_FAULTS names. A line has, between tabs: the
 * call, a bit for each kind of memory, the traits that the call must have, `ucx`, `no-ucx` or
 * `any`, the problem, and the fix.
 */
#include "watch.h"

enum { CALL, MEMORIES, TRAITS, ROUTE, PROBLEM, FIX, FIELDS };

static int fits(char **fields, const struct entry *entry, const char *call)
{
    const char *pml = record->texts + record->header.pml;
    int traits = atoi(fields[TRAITS]);
    return !strcmp(fields[CALL], call) && atoi(fields[MEMORIES]) >> entry->memory & 1
           && (entry->traits & traits) == traits
           && (!strcmp(fields[ROUTE], "any") || (*pml && !strcmp(fields[ROUTE], strcmp(pml, "ucx") ? "no-ucx" : "ucx")));
}

static const char *read_faults(void)
{
    const char *path = getenv("OMPIBUILD_FAULTS");
    FILE *file = path ? fopen(path, "re") : NULL;
    char *whole = NULL;
    size_t size;
    int is_read = file && getdelim(&whole, &size, 0, file) > 0;
    if (file)
        fclose(file);
    return is_read ? whole : "";
}

void look_up_fault(struct entry *entry, const char *call)
{
    static const char *faults;
    char *copy = strdup(faults ?: (faults = read_faults())), *fields[FIELDS];
    for (char *rest = copy, *line; !entry->fault && (line = strsep(&rest, "\n"));) {
        for (int i = 0; i < FIELDS; i++)
            fields[i] = strsep(&line, "\t");
        if (!fields[FIX] || !fits(fields, entry, call))
            continue;
        entry->fault = store_text(fields[PROBLEM]);
        entry->fault_fix = store_text(fields[FIX]);
        if (is_first_to_warn(call))
            fprintf(stderr, "warning: rank %d is about to call %s, and %s\n  fix: %s\n",
                    (int) record->header.rank, call, fields[PROBLEM], fields[FIX]);
    }
    free(copy);
}
