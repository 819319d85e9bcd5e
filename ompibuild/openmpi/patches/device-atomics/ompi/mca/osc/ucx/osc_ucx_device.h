/*
 * Tells device memory from host memory, for windows and their operands.
 */

#ifndef OMPI_OSC_UCX_DEVICE_H
#define OMPI_OSC_UCX_DEVICE_H

#include "opal/mca/accelerator/accelerator.h"

static inline bool osc_ucx_on_device(const void *address)
{
    uint64_t flags;
    int device;

    return 0 < opal_accelerator.check_addr(address, &device, &flags);
}

#endif /* OMPI_OSC_UCX_DEVICE_H */
