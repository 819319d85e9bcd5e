/* Make this rank's record in the folder that OMPIBUILD_WATCH names. */
#include "watch.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct record *record;
static pid_t owner;

/* The variables that can explain a slow call. No other is saved, since it may hold a secret. */
static const char *const SETTINGS[] = {
    "UCX_TLS", "UCX_CUDA_IPC_CACHE", "UCX_CUDA_IPC_CACHE_MAX_SIZE", "UCX_RNDV_THRESH",
    "UCX_RNDV_SCHEME", "UCX_NET_DEVICES", "OMPI_MCA_btl", "OMPI_MCA_btl_smcuda_use_cuda_ipc",
    "OMPI_MCA_btl_smcuda_use_cuda_ipc_same_gpu", "OMPI_MCA_accelerator_cuda_kernels",
};

/* Each string is stored once. With no room left, it is the empty one. */
text store_text(const char *string)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static size_t used = 1;
    size_t size = strlen(string) + 1;
    pthread_mutex_lock(&lock);
    char *found = memmem(record->texts, used, string, size);
    if (!found && used + size <= TEXT_BYTES) {
        found = memcpy(record->texts + used, string, size);
        used += size;
    }
    pthread_mutex_unlock(&lock);
    return found ? found - record->texts : 0;
}

static text store_settings(void)
{
    char lines[LENGTH(SETTINGS) * 256] = "";
    for (int i = 0; i < LENGTH(SETTINGS); i++)
        if (getenv(SETTINGS[i]))
            sprintf(lines + strlen(lines), "%s=%.200s\n", SETTINGS[i], getenv(SETTINGS[i]));
    return store_text(lines);
}

static void make_folders(const char *folder)
{
    char path[PATH_MAX];
    for (size_t end = 1; end <= strlen(folder) && end < sizeof path; end++)
        if (folder[end] == '/' || !folder[end]) {
            snprintf(path, end + 1, "%s", folder);
            mkdir(path, 0777);
        }
}

/* The file stays open, because NFS writes a mapping back when its file is closed. */
static struct record *map_new_file(const char *path)
{
    int file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0)
        return NULL;
    /* Its room is taken now: later, a full disk would kill the program with SIGBUS. */
    int error = posix_fallocate(file, 0, sizeof *record);
    void *mapped = error ? MAP_FAILED
                         : mmap(NULL, sizeof *record, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (mapped != MAP_FAILED)
        return mapped;
    error = error ?: errno;
    close(file);
    unlink(path);
    errno = error;
    return NULL;
}

/* The launcher's numbers, so that a rank that never leaves MPI_Init has a record too. */
static int launchers_number(const char *mpirun, const char *srun, int alone)
{
    const char *digits = getenv(mpirun) ?: (getenv("PMIX_RANK") ? getenv(srun) : NULL);
    return digits ? atoi(digits) : alone;
}

static unsigned long long job_number(number without_launcher)
{
    const char *name = getenv("PMIX_NAMESPACE");
    unsigned long long hash = name ? 0 : without_launcher;
    while (name && *name)
        hash = hash * 1000003 + *name++;
    return hash;
}

void open_record(void)
{
    const char *folder = getenv("OMPIBUILD_WATCH");
    char path[PATH_MAX + 64], host[256] = "";
    if (!folder || !*folder)
        return;
    int rank = launchers_number("OMPI_COMM_WORLD_RANK", "PMIX_RANK", 0);
    struct timespec day;
    clock_gettime(CLOCK_REALTIME, &day);
    number time_of_day = day.tv_sec * 1000000000LL + day.tv_nsec, started = now();
    make_folders(folder);
    /* The name tells the job and its time, so that a folder can serve many. */
    snprintf(path, sizeof path, "%s/rank-%d-%llx-%llx.watch", folder, rank,
             job_number(time_of_day), (long long) time_of_day);
    if (!(record = map_new_file(path))) {
        const char *reason = strerror(errno);
        if (is_first_to_warn("record"))
            fprintf(stderr, "warning: rank %d is not watched, since it cannot make a file in %s: %s\n"
                            "  fix: give a folder that every node can write\n", rank, folder, reason);
        return;
    }
    owner = getpid();
    gethostname(host, sizeof host - 1);
    record->header = (struct header){
        .magic = MAGIC, .format = FORMAT, .rank = rank, .gpu = -1,
        .size = launchers_number("OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS", 1),
        .epoch = time_of_day - started, .started = started, .last_seen = started,
        .host = store_text(host), .settings = store_settings(),
    };
}

void close_record(enum state state)
{
    record->header.last_seen = now();
    STORE(record->header.state, state);
}

/* A forked child shares the record, and its end is not the rank's. */
__attribute__((destructor)) static void note_exit(void)
{
    if (record && getpid() == owner && record->header.state <= RUNNING)
        close_record(EXITED);
}
