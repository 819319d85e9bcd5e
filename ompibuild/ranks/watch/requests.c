/* What each request stands for. With too many at once, the older ones are forgotten. */
#include "watch.h"

enum { SETS = 512, WAYS = 4 };

static struct request requests[SETS * WAYS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct request *set_of(word handle) { return requests + hash_of((uintptr_t) handle) % SETS * WAYS; }

static struct request *slot_of(word handle, word held)
{
    struct request *set = set_of(handle);
    for (int way = 0; way < WAYS; way++)
        if (set[way].handle == held)
            return set + way;
    return NULL;
}

static void clear(struct request *request)
{
    for (int i = 0; i < LENGTH(request->own_types); i++)
        if (request->own_types[i])
            mpi.Type_free(request->own_types + i);
    request->handle = request->own_types[0] = request->own_types[1] = NULL;
}

/* The program may free a type while its request lives. A persistent request gets a copy, for its
 * later starts; any other buffer with gaps cannot be checked after the call that gave it. */
static void detach_from_types(struct request *request, int index)
{
    struct buffer *buffer = request->buffers.each + index;
    word *own = request->own_types + index;
    if (buffer->span <= buffer->bytes || buffer->allocation.memory == HOST)
        return;
    if (request->persistent && buffer->type && !mpi.Type_contiguous(1, buffer->type, own) && !mpi.Type_commit(own))
        buffer->type = *own;
    else
        buffer->access |= UNCHECKED;
}

void keep_request(const struct request *request)
{
    static unsigned turn;
    word handle = request->handle;
    pthread_mutex_lock(&lock);
    struct request *slot = slot_of(handle, handle) ?: slot_of(handle, NULL) ?: set_of(handle) + turn++ % WAYS;
    clear(slot);
    *slot = *request;
    for (int i = 0; i < slot->buffers.count; i++)
        detach_from_types(slot, i);
    pthread_mutex_unlock(&lock);
}

int find_request(word handle, struct request *copy)
{
    pthread_mutex_lock(&lock);
    const struct request *request = handle ? slot_of(handle, handle) : NULL;
    if (request)
        *copy = *request;
    pthread_mutex_unlock(&lock);
    return request != NULL;
}

void set_request_active(word handle, int active)
{
    pthread_mutex_lock(&lock);
    struct request *request = slot_of(handle, handle);
    if (request)
        request->active = active;
    pthread_mutex_unlock(&lock);
}

void forget_request(word handle)
{
    pthread_mutex_lock(&lock);
    struct request *request = slot_of(handle, handle);
    if (request)
        clear(request);
    pthread_mutex_unlock(&lock);
}

/* The faces of one array reach across each other, and share no byte. */
static int overlap(const struct buffer *one, const struct buffer *other)
{
    if (one->span > one->bytes || other->span > other->bytes)
        return one->start == other->start;
    return one->start < other->start + other->span && other->start < one->start + one->span;
}

/* Then it may be MPI that changed it. Benchmarks post many receives into one buffer. */
int is_being_received(const struct buffer *buffer)
{
    int found = 0;
    pthread_mutex_lock(&lock);
    for (const struct request *each = requests; each < requests + LENGTH(requests); each++)
        for (int i = 0; each->handle && each->active && i < each->buffers.count; i++)
            found |= each->buffers.each[i].access != READS && overlap(each->buffers.each + i, buffer);
    pthread_mutex_unlock(&lock);
    return found;
}
