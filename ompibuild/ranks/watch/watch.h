/* The library that --watch preloads into each rank.
 *
 * Like the one in ../preload, it needs no header or library of CUDA, MPI or Python to compile.
 * It sends no message and sets no signal handler.
 */
#pragma once
#include "preload.h"
#include "record.h"

#include <pthread.h>
#include <string.h>
#include <time.h>

#define EXPORTED __attribute__((visibility("default")))
#define PER_THREAD __thread __attribute__((tls_model("initial-exec")))
#define ADD(field, amount) __atomic_fetch_add(&(field), amount, __ATOMIC_RELAXED)
#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)
#define STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELEASE)
#define LENGTH(array) ((int) (sizeof(array) / sizeof *(array)))

#pragma GCC visibility push(hidden)

/* Each argument of a watched call is an integer or a pointer, and so is each of Open MPI's handles. */
typedef void *word;
enum { MOST_ARGUMENTS = 16 };
enum { MPI_ANY_SOURCE = -1, MPI_PROC_NULL = -2 };

static inline moment now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static inline unsigned hash_of(uintptr_t value) { return value * 0x9E3779B97F4A7C15u >> 40; }

/* A row of calls.toml. Arguments are counted from 1, and 0 says that the call has none such. */
enum access { READS = 1, WRITES = 2, UNCHECKED = 4 };
enum blocks { ONE, RANKS, SOURCES, TARGETS };
enum owner { ALL, ROOT, OTHERS };
struct buffer_arguments {
    char address, count, counts, displs, wide_displs, type, types, access, blocks, owner;
};
struct call {
    const char *name;
    enum kind kind;
    struct buffer_arguments buffers[2];
    char to, from, tag, root, op, comm, request, persistent, handle, handles, length, flag, index, indices;
};

static inline word argument(const word *arguments, char place) { return place ? arguments[place - 1] : NULL; }
static inline int integer(const word *arguments, char place) { return (int) (intptr_t) argument(arguments, place); }

/* calls.c */
struct wrapper { const struct call *call; const char *symbol; void *next; };
extern PER_THREAD struct entry *current_entry; /* while this thread is in MPI's own code */
int watch_call(struct wrapper *wrapper, const word *arguments, void *caller);
int note_fortran_caller(struct wrapper *wrapper, const word *arguments, void *caller);

/* record.c */
extern struct record *record;
void open_record(void);
void close_record(enum state state);
text store_text(const char *string);

/* heartbeat.c */
void start_heartbeat(void);

/* mpi.c */
struct communicator { word handle; int rank, size, is_inter, *world_ranks; text members; };
extern struct mpi {
    word world, null_comm, null_type, real16;
    int (*Type_size_x)(word, long long *), (*Type_get_extent)(word, long *, long *);
    int (*Type_get_true_extent)(word, long *, long *), (*Type_contiguous)(int, word, word *);
    int (*Type_commit)(word *), (*Type_free)(word *), (*Op_c2f)(word);
    int (*Pack)(const void *, int, word, void *, int, int *, word);
} mpi;
int load_mpi(void);
void note_mpi_started(int has_world);
void note_mpi_ended(int had_world);
struct communicator communicator_of(word handle);
void forget_communicator(word handle);
int world_rank(const struct communicator *comm, int rank);
int count_neighbours(word comm, enum blocks which, int *has_null);

/* driver.c */
extern struct cuda {
    int (*cuPointerGetAttributes)(unsigned, const int *, void **, const void *);
    int (*cuCtxGetCurrent)(void **), (*cuCtxGetId)(void *, unsigned long long *);
    int (*cuCtxPushCurrent_v2)(void *), (*cuCtxPopCurrent_v2)(void **), (*cuCtxGetDevice)(int *);
    int (*cuCtxRecordEvent)(void *, void *), (*cuEventCreate)(void **, unsigned), (*cuEventQuery)(void *);
    int (*cuStreamCreate)(void **, unsigned), (*cuStreamQuery)(void *), (*cuStreamIsCapturing)(void *, int *);
    int (*cuMemHostRegister_v2)(void *, size_t, unsigned);
    int (*cuMemcpyAsync)(void *, const void *, size_t, void *);
    int (*cuDeviceGetCount)(int *), (*cuDeviceGet)(int *, int), (*cuDeviceGetAttribute)(int *, int, int);
    int (*cuDeviceGetUuid)(unsigned char *, int), (*cuDeviceGetUuid_v2)(unsigned char *, int);
    int (*cuDeviceGetPCIBusId)(char *, int, int);
} cuda;
struct allocation { enum memory memory; int gpu; void *context; char *start; size_t size; };
void load_driver(void);
void *driver_symbol(const char *name);
struct allocation allocation_at(const void *address);
void *note_context(void);
void note_buffers_gpu(int gpu);

/* driver_hooks.c */
extern int runtime_started, captures_can_hide;
void *plain_dlsym(void *library, const char *name);

/* buffers.c */
struct buffer {
    char *address, *start; /* what MPI was given, and the lowest byte of its data */
    size_t span, bytes;
    long count;
    const int *counts, *displs;
    const long *wide_displs;
    word type;
    const word *types;
    int blocks, messages, access;
    struct allocation allocation;
};
struct block { char *address; long count; word type; };
struct buffers { struct buffer each[2]; int count, traits, messages; enum memory memory; size_t bytes; };
void describe_buffers(struct buffers *found, const struct call *call, const word *arguments,
                      const struct communicator *comm);
struct block block_of(const struct buffer *buffer, int index);
void note_attached_buffer(const void *address);

/* places.c */
struct place { text file; number position, stamp; };
const struct place *place_of(void *caller);

/* entries.c */
struct entry *entry_of(const struct call *call, void *caller, enum memory memory, int traits);
void count_call(struct entry *entry, int messages, size_t bytes, number time);

/* known_faults.c */
void look_up_fault(struct entry *entry, const char *call);

/* requests.c */
struct request {
    word handle, own_types[2];
    struct entry *entry;
    struct buffers buffers;
    int active, persistent, collective, peers[2], tag;
    text members;
};
void keep_request(const struct request *request);
int find_request(word handle, struct request *copy);
void set_request_active(word handle, int active);
void forget_request(word handle);
int is_being_received(const struct buffer *buffer);

/* races.c */
enum { MOST_SUSPECTS = 64 };
struct suspect { struct buffer buffer; struct entry *entry; enum race race; };
void prepare_for_races(void *context);
int look_for_races(struct entry *entry, struct suspect *suspects, int count, moment time);
void count_capture(int change);

#pragma GCC visibility pop
