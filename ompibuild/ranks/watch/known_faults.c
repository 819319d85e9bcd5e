/* Name a call that this install gets wrong, before it is made.
 *
 * watch/known_faults.py writes the file that OMPIBUILD_FAULTS names. A line has, between tabs: the
 * call or *, a bit for each kind of memory, the traits that the call must have, what must hold of
 * the job, the problem, and the fix.
 */
#include "watch.h"

enum { CALL, MEMORIES, TRAITS, CONDITION, PROBLEM, FIX, FIELDS };

static int holds(const char *condition)
{
    const char *pml = record->texts + record->header.pml;
    if (!strcmp(condition, "always"))
        return 1;
    if (!*pml || !strcmp(pml, "ucx"))
        return *pml && !strcmp(condition, "ucx");
    if (!strcmp(condition, "no-libucp"))
        return !next_symbol("ucp_init_version");
    if (strcmp(condition, "no-cuda"))
        return !strcmp(condition, "no-ucx");
    int (*has_cuda)(void) = next_symbol("MPIX_Query_cuda_support");
    return !strcmp(pml, "ob1") && has_cuda && !has_cuda();
}

static int fits(char **fields, const struct entry *entry, const char *call)
{
    int traits = atoi(fields[TRAITS]), has_buffers = entry->kind < START || entry->kind > ATTACH;
    return (!strcmp(fields[CALL], call) || (!strcmp(fields[CALL], "*") && has_buffers))
           && atoi(fields[MEMORIES]) >> entry->memory & 1 && (entry->traits & traits) == traits
           && holds(fields[CONDITION]);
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
        if (is_first_to_warn(fields[CALL]))
            fprintf(stderr, "warning: rank %d is about to call %s, and %s\n  fix: %s\n",
                    (int) record->header.rank, call, fields[PROBLEM], fields[FIX]);
    }
    free(copy);
}
