/* A rank's record. It is a mapped file, so what stands in it outlives even SIGKILL.
 *
 * records/rank_watch.py reads it. Every field has 8 bytes, and a change needs a new FORMAT.
 */
#pragma once
#include <stdint.h>

#define MAGIC "ompiwtch"
enum { FORMAT = 1, MOST_ENTRIES = 1024, MOST_THREADS = 16, MOST_PEERS = 8, TEXT_BYTES = 48 << 10 };

typedef int64_t number;
typedef int64_t text;   /* where a string starts in `texts`; 0 is the empty one */
typedef int64_t moment; /* nanoseconds of the monotonic clock */

enum state { STARTING, RUNNING, FINALIZED, EXITED, ABORTED };
enum memory { NO_BUFFER, HOST, PINNED, DEVICE, MANAGED, POOL, VMM };
enum kind { INIT, FINALIZE, ABORT, MESSAGE, EXCHANGE, COLLECTIVE, START, WAIT, POLL,
            FREE_REQUEST, FREE_COMM, ATTACH, OTHER };
/* What sets one use of a call apart from another. */
enum trait { GAPS = 1, IN_PLACE = 2, LEADING_HOLE = 4, FROM_BOTTOM = 8, INTO_GPU = 16,
             ATTACHED_GPU_BUFFER = 32, REAL16 = 64, MIXED_MEMORY = 128, HOST_OPERATOR = 256,
             NON_BLOCKING = 512 };
enum race { RACE_IN_INPUT = 1, RACE_IN_OUTPUT = 2, RACE_BEFORE_WAIT = 4 };
enum { ANY_RANK = -1, NO_RANK = -2, UNKNOWN_RANK = -3 };

struct header {
    char magic[8];
    number format, rank, size, state, spawned;
    number epoch; /* added to a moment, it gives the time of day */
    moment started, ready, last_seen;
    number own_time; /* that we waited for the GPU */
    text host, pml, settings, cores;
    number samples, busy_threads; /* the sum over the samples */
    text gpus;                    /* "UUID BUS" on a line for each visible one */
    number gpu, uses_gpu, under_mps, context_at_init, sees_all_streams;
    number entries;
};

/* All calls of one name, from one line, on one kind of buffer. */
struct entry {
    text call;
    number kind, memory, traits;
    text file;              /* Python's source, or a program or library */
    number position, stamp; /* its line and 0; or an address in it and its time of change */
    number count, messages, bytes, time, quickest_time, quickest_bytes;
    number copies, staged_bytes, mappings, mapped_again, mapping_time;
    number looks, races, race_kinds, gave_up;
    text fault, fault_fix;
};

/* The call that a thread is in, or was in last. */
struct thread {
    number entry;          /* counted from 1 */
    moment since, until;   /* `until` is 0 while it lasts */
    number polling;        /* each poll from `since` on found nothing */
    number request_entry;  /* the call that made the first request that it waits for */
    text members;          /* of its communicator, as FIRST:LAST:STEP,... in MPI_COMM_WORLD */
    number collective, sends, tag;
    number peer_count, peers[MOST_PEERS];
};

struct record {
    struct header header;
    struct thread threads[MOST_THREADS];
    char texts[TEXT_BYTES];
    struct entry entries[MOST_ENTRIES];
};
