/* Where the data of a call's buffers lie, and in what memory. */
#include "watch.h"

#define MPI_IN_PLACE ((char *) 1)
enum { MAXLOC = 11, MINLOC = 12, LAST_BUILT_IN = 14 }; /* operators, by MPI_Op_c2f */

static int attached_buffer_is_on_gpu;

void note_attached_buffer(const void *address) { attached_buffer_is_on_gpu = allocation_at(address).memory >= DEVICE; }

struct block block_of(const struct buffer *buffer, int index)
{
    struct block block = {buffer->address, buffer->counts ? buffer->counts[index] : buffer->count,
                          buffer->types ? buffer->types[index] : buffer->type};
    long lowest, extent = 1; /* With a type for each block, displacements are in bytes. */
    if (!block.type || block.type == mpi.null_type || block.count <= 0)
        return (struct block){0};
    if (buffer->displs && !buffer->types)
        mpi.Type_get_extent(block.type, &lowest, &extent);
    if (buffer->displs || buffer->wide_displs)
        block.address += (buffer->displs ? buffer->displs[index] : buffer->wide_displs[index]) * extent;
    return block;
}

static void measure(struct buffer *buffer)
{
    char *end = NULL;
    for (int index = 0; index < buffer->blocks; index++) {
        struct block block = block_of(buffer, index);
        long lowest, extent = 0, first, length;
        long long size = 0;
        if (!block.count || mpi.Type_size_x(block.type, &size) || size <= 0)
            continue;
        mpi.Type_get_true_extent(block.type, &first, &length);
        if (block.count > 1)
            mpi.Type_get_extent(block.type, &lowest, &extent);
        long last = (block.count - 1) * extent;
        char *from = block.address + first + (last < 0 ? last : 0), *to = from + length + labs(last);
        buffer->start = !buffer->bytes || from < buffer->start ? from : buffer->start;
        end = to > end ? to : end;
        buffer->bytes += block.count * size;
    }
    buffer->span = end - buffer->start;
}

/* False if this rank has no such buffer; its other arguments may then be anything. */
static int read_buffer(struct buffer *buffer, const struct buffer_arguments *at, enum blocks blocks,
                       const word *arguments, const struct communicator *comm)
{
    *buffer = (struct buffer){
        .address = argument(arguments, at->address), .count = integer(arguments, at->count),
        .counts = argument(arguments, at->counts), .displs = argument(arguments, at->displs),
        .wide_displs = argument(arguments, at->wide_displs), .type = argument(arguments, at->type),
        .types = argument(arguments, at->types), .access = at->access, .blocks = 1,
    };
    int has_null = 0; /* MPI leaves the block of such a neighbour to the program. */
    int count = blocks == ONE ? 1 : blocks == RANKS ? comm->size : count_neighbours(comm->handle, blocks, &has_null);
    buffer->access |= has_null ? UNCHECKED : 0;
    buffer->messages = count;
    if (buffer->counts && (buffer->displs || buffer->wide_displs)) {
        buffer->blocks = count;
    } else if (buffer->counts) { /* Reduce_scatter: all blocks in a row, or this rank's */
        for (int rank = 0; rank < comm->size; rank++)
            buffer->count += blocks == RANKS || rank == comm->rank ? buffer->counts[rank] : 0;
        buffer->counts = NULL;
    } else {
        buffer->count *= count;
    }
    if (at->type || at->types)
        measure(buffer);
    else
        buffer->start = buffer->address;
    return buffer->start && (buffer->bytes || !(at->type || at->types));
}

static int is_used(const struct call *call, const struct buffer_arguments *at, const word *arguments,
                   const struct communicator *comm)
{
    /* Who has which buffer is another matter between two groups, so those go unseen. */
    if (!at->address || (call->kind == COLLECTIVE && (comm->is_inter || !comm->size)))
        return 0;
    char peer = at->access == READS ? call->to : at->access == WRITES ? call->from : 0;
    if (peer && integer(arguments, peer) == MPI_PROC_NULL)
        return 0;
    return at->owner == ALL || (integer(arguments, call->root) == comm->rank) == (at->owner == ROOT);
}

static int traits_of(const struct buffer *buffer, const struct call *call, const word *arguments)
{
    int traits = buffer->span > buffer->bytes ? GAPS : 0;
    if (!buffer->address)
        traits |= FROM_BOTTOM;
    else if (buffer->start != buffer->address && buffer->blocks == 1)
        traits |= LEADING_HOLE;
    if (call->op && argument(arguments, call->op)) {
        int op = mpi.Op_c2f(argument(arguments, call->op));
        traits |= op == MAXLOC || op == MINLOC || op > LAST_BUILT_IN ? HOST_OPERATOR : 0;
        traits |= buffer->type == mpi.real16 && op <= LAST_BUILT_IN ? REAL16 : 0;
    }
    return traits;
}

/* A call counts with its larger buffer's bytes, and with GPU memory if either has that. */
void describe_buffers(struct buffers *found, const struct call *call, const word *arguments,
                      const struct communicator *comm)
{
    found->count = found->messages = found->bytes = found->memory = 0;
    found->traits = call->request || call->persistent ? NON_BLOCKING : 0;
    for (int i = 0; i < LENGTH(call->buffers); i++) {
        const struct buffer_arguments *at = call->buffers + i;
        struct buffer *buffer = found->each + found->count;
        if (!is_used(call, at, arguments, comm))
            continue;
        if (argument(arguments, at->address) == MPI_IN_PLACE) {
            found->traits |= IN_PLACE;
            continue;
        }
        int holds_input = found->traits & IN_PLACE;
        if (!read_buffer(buffer, at, holds_input && call->op ? call->buffers[0].blocks : at->blocks, arguments, comm))
            continue;
        buffer->access |= holds_input ? READS : 0;
        buffer->allocation = allocation_at(buffer->start);
        enum memory memory = buffer->allocation.memory;
        if (memory >= DEVICE)
            note_buffers_gpu(buffer->allocation.gpu);
        found->traits |= traits_of(buffer, call, arguments);
        found->traits |= found->count && (memory < DEVICE) != (found->memory < DEVICE) ? MIXED_MEMORY : 0;
        found->traits |= i && at->access == UNCHECKED && memory >= DEVICE ? INTO_GPU : 0;
        found->memory = memory > found->memory ? memory : found->memory;
        if (buffer->bytes > found->bytes) {
            found->bytes = buffer->bytes;
            found->messages = buffer->messages;
        }
        found->count++;
    }
    if (attached_buffer_is_on_gpu && call->to)
        found->traits |= ATTACHED_GPU_BUFFER;
}
