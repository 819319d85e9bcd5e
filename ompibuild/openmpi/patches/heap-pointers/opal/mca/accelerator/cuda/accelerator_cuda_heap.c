/*
 * $COPYRIGHT$
 *
 * Additional copyrights may follow
 *
 * $HEADER$
 */

/*
 * Small buffers nearly always lie on the heap or the main stack, and those are the host's without
 * asking the driver. Included by accelerator_cuda.c.
 */

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The end of glibc's heap. Under UCX's hooks sbrk(0) would set it, and race with malloc. */
extern void *__curbrk __attribute__((weak));

/* The stack's mapping only grows, so what it is at first stays a part of it. */
static uintptr_t heap_start = UINTPTR_MAX, stack_start = 0, stack_end = 0;

static void find_heap_and_stack(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    char *line = NULL, name[8];
    uintptr_t start, end;
    size_t room = 0;

    if (NULL == maps) {
        return;
    }
    while (0 < getline(&line, &room, maps)) {
        if (3 != sscanf(line, "%" SCNxPTR "-%" SCNxPTR " %*s %*s %*s %*s %7s", &start, &end, name)) {
            continue;
        }
        if (0 == strcmp(name, "[heap]") && start < heap_start) {
            heap_start = start;
        } else if (0 == strcmp(name, "[stack]")) {
            stack_start = start;
            stack_end = end;
        }
    }
    free(line);
    fclose(maps);
}

static inline bool on_heap_or_stack(const void *buffer)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const uintptr_t address = (uintptr_t) buffer;

    pthread_once(&once, find_heap_and_stack);
    return address < 4096 /* MPI_IN_PLACE */ || (stack_start <= address && address < stack_end)
           || (heap_start <= address && NULL != &__curbrk && address < (uintptr_t) __curbrk);
}
