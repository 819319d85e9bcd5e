/*
 * Every reduction function, built in or the user's, runs on the CPU. Operands in device memory
 * are therefore copied to the host and back, a piece at a time.
 *
 * Included by op.c.
 */

#include "opal/mca/accelerator/accelerator.h"

/* Bounds the host memory, and is large enough to hide the cost of starting a copy. */
#define OP_PIECE_BYTES ((size_t) 4 << 20)
#define OP_ALIGNMENT   64

/* Managed memory counts too: on some systems the CPU may not touch it while any kernel runs. */
static bool operand_on_device(const void *operand, const ompi_datatype_t *dtype)
{
    const void *first = (const void *) ((uintptr_t) operand + dtype->super.true_lb);
    uint64_t flags;
    int device;

    return 0 < opal_accelerator.check_addr(first, &device, &flags);
}

bool ompi_op_has_device_operand(const void *source, const void *target,
                                const ompi_datatype_t *dtype)
{
    return 0 < dtype->super.size
           && (operand_on_device(source, dtype) || operand_on_device(target, dtype));
}

/* ompi_op_reduce cannot return an error, and the program must not go on with wrong data. */
static void operand_failure(const char *what)
{
    opal_output(0, "A reduction of device memory could not %s, so the job must stop.", what);
    abort();
}

static void copy_operand(void *to, const void *from, size_t count, ompi_datatype_t *dtype)
{
    ptrdiff_t gap;

    /* What lies in a derived type's holes is the user's. A predefined pair has only padding. */
    if (!ompi_datatype_is_predefined(dtype)) {
        ompi_datatype_copy_content_same_ddt(dtype, count, to, (char *) from);
    } else if (OPAL_SUCCESS
               != opal_accelerator.mem_copy(MCA_ACCELERATOR_NO_DEVICE_ID,
                                            MCA_ACCELERATOR_NO_DEVICE_ID, to, from,
                                            opal_datatype_span(&dtype->super, count, &gap),
                                            MCA_ACCELERATOR_TRANSFER_UNSPEC)) {
        operand_failure("copy its operands");
    }
}

void ompi_op_reduce_through_host(ompi_op_t *op, const void *source, void *target, size_t count,
                                 ompi_datatype_t *dtype)
{
    const bool copy_source = operand_on_device(source, dtype);
    const bool copy_target = operand_on_device(target, dtype);
    const ptrdiff_t extent = dtype->super.ub - dtype->super.lb;
    size_t piece = 0 < extent ? OP_PIECE_BYTES / extent + 1 : 1, room;
    char *memory, *host_source, *host_target;
    ptrdiff_t gap;

    if (0 == count) {
        return;
    }
    piece = piece < count ? piece : count;
    room = (opal_datatype_span(&dtype->super, piece, &gap) / OP_ALIGNMENT + 2) * OP_ALIGNMENT;
    if (NULL == (memory = malloc(2 * room))) {
        operand_failure("get host memory");
    }
    /* The copies keep the alignment that the type's fields have from an aligned buffer. */
    host_source = memory + (gap & (OP_ALIGNMENT - 1)) - gap;
    host_target = host_source + room;

    for (size_t done = 0; done < count; done += piece) {
        const size_t now = piece < count - done ? piece : count - done;
        char *in = (char *) source + (ptrdiff_t) done * extent;
        char *out = (char *) target + (ptrdiff_t) done * extent;

        if (copy_source) {
            copy_operand(host_source, in, now, dtype);
        }
        if (copy_target) {
            copy_operand(host_target, out, now, dtype);
        }
        ompi_op_reduce(op, copy_source ? host_source : in, copy_target ? host_target : out, now,
                       dtype);
        if (copy_target) {
            copy_operand(out, host_target, now, dtype);
        }
    }
    free(memory);
}
