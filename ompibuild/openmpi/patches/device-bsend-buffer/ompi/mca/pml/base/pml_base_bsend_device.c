/*
 * The allocator of buffered sends keeps its lists inside the attached buffer, so the CPU must be
 * able to write there. Host memory of the same size stands in for a buffer in device memory.
 *
 * Included by pml_base_bsend.c, whose mutex guards it.
 */

#include "opal/mca/accelerator/accelerator.h"

static void *bsend_stand_in = NULL;

static void bsend_release_host_buffer(void)
{
    free(bsend_stand_in);
    bsend_stand_in = NULL;
}

/* NULL if there is no memory. */
static void *bsend_host_buffer_for(void *attached, size_t size)
{
    uint64_t flags;
    int device;

    bsend_release_host_buffer();
    if (0 >= opal_accelerator.check_addr(attached, &device, &flags)) {
        return attached;
    }
    return bsend_stand_in = malloc(size);
}
