/* A thread that notes until when the rank lived, and how many of its threads want a core. */
#include "watch.h"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Short enough to tell the rank that crashed from those that the launcher ends just after it. */
enum { TICK_NANOSECONDS = 25000000 };
enum { TICKS_A_SAMPLE = 4, EARLY_TICKS = 200, TICKS_A_LATE_SAMPLE = 40 };

static void store_cores(const cpu_set_t *cores)
{
    char list[CPU_SETSIZE * 5] = "";
    for (int first = 0, last; first < CPU_SETSIZE; first = last + 1) {
        last = first;
        if (!CPU_ISSET(first, cores))
            continue;
        while (last + 1 < CPU_SETSIZE && CPU_ISSET(last + 1, cores))
            last++;
        sprintf(list + strlen(list), last > first ? ",%d-%d" : ",%d", first, last);
    }
    record->header.cores = store_text(list + (*list == ','));
}

static int wants_core(int thread)
{
    char path[64], line[128] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", thread);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    const char *name_end = read(file, line, sizeof line - 1) > 0 ? strrchr(line, ')') : NULL;
    close(file);
    return name_end && !strncmp(name_end, ") R", 3);
}

/* The rank's cores are those of its busy threads: OpenMP may bind each to another. */
static void sample_threads(cpu_set_t *cores)
{
    DIR *threads = opendir("/proc/self/task");
    int self = syscall(SYS_gettid), known = CPU_COUNT(cores), busy = 0;
    if (!threads)
        return;
    for (struct dirent *each; (each = readdir(threads));) {
        int thread = atoi(each->d_name);
        cpu_set_t allowed;
        if (thread && thread != self && wants_core(thread)
            && !sched_getaffinity(thread, sizeof allowed, &allowed)) {
            CPU_OR(cores, cores, &allowed);
            busy++;
        }
    }
    closedir(threads);
    if (CPU_COUNT(cores) > known)
        store_cores(cores);
    record->header.busy_threads += busy;
    record->header.samples++;
}

static void *beat(void *unused)
{
    cpu_set_t cores;
    CPU_ZERO(&cores);
    for (long tick = 0;;) {
        nanosleep(&(struct timespec){.tv_nsec = TICK_NANOSECONDS}, NULL);
        enum state state = LOAD(record->header.state);
        if (state > RUNNING)
            continue; /* A session may yet start. */
        record->header.last_seen = now();
        tick += state == RUNNING;
        if (tick && tick % (tick < EARLY_TICKS ? TICKS_A_SAMPLE : TICKS_A_LATE_SAMPLE) == 0)
            sample_threads(&cores);
    }
    return unused;
}

/* With all signals blocked, so that none that is meant for the program comes to it. */
void start_heartbeat(void)
{
    cpu_set_t cores;
    sigset_t all, before;
    pthread_t thread;
    if (!sched_getaffinity(0, sizeof cores, &cores))
        store_cores(&cores);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (!pthread_create(&thread, NULL, beat, NULL))
        pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}
