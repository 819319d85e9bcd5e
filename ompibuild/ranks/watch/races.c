/* Prove that the GPU still writes a buffer that MPI is given.
 *
 * If the context has work pending, the buffer is read on a stream of our own, and again when that
 * work is done. MPI has not touched it between, so a byte that differs was written by the GPU.
 */
#include "watch.h"

#include <limits.h>
#include <sched.h>
#include <sys/mman.h>

enum { NOT_READY = 600, NON_BLOCKING_STREAM = 1, NO_TIMING = 2, PORTABLE = 1 };
#define LEGACY_STREAM ((void *) 1)
/* Of larger buffers, evenly spaced pieces are read. */
enum { SNAPSHOT_BYTES = 4 << 20, PIECES = 32, MOST_PACKED_BYTES = 256 << 20, MOST_CONTEXTS = 16 };
/* A look ends the overlap of a kernel with MPI, and just to ask a busy GPU takes 10 us or more.
 * So after a line's first few of either, they get a hundredth of the time. */
enum { FREE_LOOKS = 4, FREE_SLOW_QUESTIONS = 100, SLOW_NANOSECONDS = 4000, PAUSE_FACTOR = 100 };
static const number LONGEST_WAIT = 2000000000; /* a kernel may itself wait for MPI */

struct context { unsigned long long id; void *stream, *event; };
struct view { char *start; size_t span, piece_bytes; int pieces; };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct context contexts[MOST_CONTEXTS];
static char *snapshots;
static int captures, paused_entries;
static struct pace { moment next_look; number count_at_look, stride, slow_questions; int was_paused; } paces[MOST_ENTRIES];
static moment next_look_of_any;

/* It waits for a look to end, so that none overlaps a capture. */
void count_capture(int change)
{
    pthread_mutex_lock(&lock);
    captures += change;
    pthread_mutex_unlock(&lock);
}

/* The id changes when a device is reset, and the context's address does not. */
static struct context *set_up(void *handle)
{
    static unsigned turn;
    unsigned long long id = (uintptr_t) handle;
    if (cuda.cuCtxGetId && cuda.cuCtxGetId(handle, &id))
        return NULL;
    for (struct context *each = contexts; each < contexts + MOST_CONTEXTS; each++)
        if (each->stream && each->id == id)
            return each;
    struct context made = {id};
    if (!snapshots && (snapshots = aligned_alloc(4096, 2 * SNAPSHOT_BYTES)))
        cuda.cuMemHostRegister_v2(snapshots, 2 * SNAPSHOT_BYTES, PORTABLE);
    if (!snapshots || cuda.cuStreamCreate(&made.stream, NON_BLOCKING_STREAM) || cuda.cuEventCreate(&made.event, NO_TIMING))
        return NULL;
    return memcpy(contexts + turn++ % MOST_CONTEXTS, &made, sizeof made);
}

static int sees_all_streams(void) { return record->header.sees_all_streams = cuda.cuCtxRecordEvent && !captures_can_hide; }

/* Early, because a short kernel would end while the first look set all this up. */
void prepare_for_races(void *context)
{
    pthread_mutex_lock(&lock);
    sees_all_streams();
    if (context && !captures)
        set_up(context);
    pthread_mutex_unlock(&lock);
}

/* An older driver can be asked only about the default stream, and those that it waits for. */
static int has_pending_work(void *handle, const struct context *context)
{
    int capturing = 0;
    if (sees_all_streams())
        return !cuda.cuCtxRecordEvent(handle, context->event) && cuda.cuEventQuery(context->event) == NOT_READY;
    return !cuda.cuStreamIsCapturing(LEGACY_STREAM, &capturing) && !capturing
           && cuda.cuStreamQuery(LEGACY_STREAM) == NOT_READY;
}

static int await(int (*query)(void *), void *subject, moment deadline)
{
    int status;
    while ((status = query(subject)) == NOT_READY && now() < deadline)
        sched_yield();
    return status;
}

/* A receive may name more bytes than its allocation has. One that was freed has none. */
static struct view view_of(const struct buffer *buffer, size_t room)
{
    size_t left = buffer->allocation.size ? buffer->allocation.start + buffer->allocation.size - buffer->start : 0;
    size_t span = buffer->span < left ? buffer->span : left;
    return span <= room ? (struct view){buffer->start, span, span, 1}
                        : (struct view){buffer->start, span, room / PIECES, PIECES};
}

static size_t offset_of(const struct view *view, int piece)
{
    return view->pieces > 1 ? (view->span - view->piece_bytes) * piece / (view->pieces - 1) : 0;
}

/* From the end, which a running kernel is likely to reach last. False if it failed. */
static int take_snapshot(char *into, const struct suspect *suspects, int count, void *stream, moment deadline)
{
    size_t room = SNAPSHOT_BYTES / count;
    int failed = 0;
    for (int i = 0; i < count; i++) {
        struct view view = view_of(&suspects[i].buffer, room);
        for (int piece = view.pieces - 1; piece >= 0; piece--) {
            char *to = into + i * room + piece * view.piece_bytes, *from = view.start + offset_of(&view, piece);
            if (suspects[i].buffer.allocation.memory == PINNED)
                memcpy(to, from, view.piece_bytes);
            else if (view.span)
                failed |= cuda.cuMemcpyAsync(to, from, view.piece_bytes, stream);
        }
    }
    return !await(cuda.cuStreamQuery, stream, deadline) && !failed;
}

static int has_nonzero_data(const struct buffer *buffer, const char *image)
{
    char *packed = calloc(buffer->bytes + 1, 1);
    int position = 0;
    for (int index = 0; packed && index < buffer->blocks; index++) {
        struct block block = block_of(buffer, index);
        if (block.count)
            mpi.Pack(image + (block.address - buffer->start), block.count, block.type, packed,
                     buffer->bytes, &position, mpi.world);
    }
    int found = packed && (*packed || memcmp(packed, packed + 1, buffer->bytes));
    free(packed);
    return found;
}

/* A kernel may well write the gaps of a type. So the changes go into an image of the buffer, which
 * takes memory only where it is written, and MPI picks the type's bytes out of that. */
static int changed_in_data(const struct buffer *buffer, const struct view *view, const char *before, const char *after)
{
    char *image = buffer->bytes > MOST_PACKED_BYTES || !communicator_of(mpi.world).size ? MAP_FAILED
                  : mmap(NULL, buffer->span, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (image == MAP_FAILED)
        return 0;
    for (int piece = 0; piece < view->pieces; piece++) {
        char *into = image + offset_of(view, piece);
        for (size_t i = 0; i < view->piece_bytes; i++)
            into[i] = *before++ ^ *after++;
    }
    int changed = has_nonzero_data(buffer, image);
    munmap(image, buffer->span);
    return changed;
}

static int was_written(const struct buffer *buffer, size_t room, const char *before)
{
    struct view view = view_of(buffer, room);
    const char *after = before + SNAPSHOT_BYTES;
    return memcmp(before, after, view.pieces * view.piece_bytes) && !is_being_received(buffer)
           && (buffer->span <= buffer->bytes || changed_in_data(buffer, &view, before, after));
}

/* False if the wait was given up. What changed until then is a race all the same. */
static int look(const struct context *context, struct suspect *suspects, int count, moment start)
{
    size_t room = SNAPSHOT_BYTES / count;
    moment deadline = start + LONGEST_WAIT;
    for (int i = 0; i < count; i++) /* A request's buffer was looked up long ago. */
        suspects[i].buffer.allocation = allocation_at(suspects[i].buffer.start);
    if (!take_snapshot(snapshots, suspects, count, context->stream, deadline))
        return now() < deadline;
    int status = sees_all_streams() ? await(cuda.cuEventQuery, context->event, deadline)
                                    : await(cuda.cuStreamQuery, LEGACY_STREAM, deadline);
    if (take_snapshot(snapshots + SNAPSHOT_BYTES, suspects, count, context->stream, now() + LONGEST_WAIT))
        for (int i = 0; i < count; i++)
            if (was_written(&suspects[i].buffer, room, snapshots + i * room)) {
                suspects[i].entry->races++;
                suspects[i].entry->race_kinds |= suspects[i].race;
            }
    return status != NOT_READY;
}

/* After a pause, the next look waits for a round count of calls. Ranks in step thus look in the
 * same step, and their delays do not add up. Powers of 3 reach odd and even steps alike. */
static int is_due(const struct entry *entry, moment time)
{
    struct pace *pace = paces + (entry - record->entries);
    if (time < pace->next_look || time < next_look_of_any)
        return 0;
    if (pace->next_look)
        for (pace->stride = 1, pace->next_look = 0; pace->stride * 3 <= entry->count - pace->count_at_look;)
            pace->stride *= 3;
    if (pace->stride && entry->count % pace->stride)
        return 0;
    pace->stride = 0;
    return 1;
}

/* False if the GPU was idle. */
static int look_if_busy(struct entry *entry, void *handle, struct suspect *suspects, int count)
{
    const struct context *context = set_up(handle);
    struct pace *pace = paces + (entry - record->entries);
    moment start = now();
    int is_busy = context && has_pending_work(handle, context);
    int gave_up = is_busy && !look(context, suspects, count, start);
    moment end = now();
    if (!is_busy && end - start < SLOW_NANOSECONDS)
        return 0;
    record->header.own_time += end - start;
    if (is_busy ? ++entry->looks >= FREE_LOOKS : ++pace->slow_questions >= FREE_SLOW_QUESTIONS) {
        paused_entries += !pace->was_paused;
        pace->was_paused = 1;
        pace->count_at_look = entry->count;
        pace->next_look = end + (end - start) * PAUSE_FACTOR * paused_entries;
    }
    if (gave_up) {
        entry->gave_up++;
        next_look_of_any = end + (end - start) * PAUSE_FACTOR;
    }
    return is_busy;
}

/* `entry` is the call that is being made. A thread does not wait for another's look.
 * True if the GPU was asked, and had nothing pending. */
int look_for_races(struct entry *entry, struct suspect *suspects, int count, moment time)
{
    void *current = NULL, *handle = suspects[0].buffer.allocation.context;
    int is_idle = 0;
    if (pthread_mutex_trylock(&lock))
        return 0;
    if (!captures && is_due(entry, time) && !cuda.cuCtxGetCurrent(&current)) {
        /* Pools and VMM belong to no context, and pinned memory to all. */
        if (!handle || (current && suspects[0].buffer.allocation.memory == PINNED))
            handle = current;
        if (handle && (handle == current || !cuda.cuCtxPushCurrent_v2(handle))) {
            is_idle = !look_if_busy(entry, handle, suspects, count);
            if (handle != current)
                cuda.cuCtxPopCurrent_v2(&handle);
        }
    }
    pthread_mutex_unlock(&lock);
    return is_idle;
}
