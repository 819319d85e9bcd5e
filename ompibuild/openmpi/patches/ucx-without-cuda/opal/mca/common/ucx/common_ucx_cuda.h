/*
 * UCX takes device memory for the host's if its CUDA module did not load, or if UCX_TLS leaves it
 * out. It reports neither.
 */

#ifndef OPAL_COMMON_UCX_CUDA_H
#define OPAL_COMMON_UCX_CUDA_H

#include "opal/mca/accelerator/accelerator.h"
#include "opal/mca/common/ucx/common_ucx.h"

static inline bool opal_common_ucx_has_cuda(ucp_context_h context)
{
#if HAVE_UCP_ATTR_MEMORY_TYPES
    ucp_context_attr_t attributes = {.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};

    return UCS_OK == ucp_context_query(context, &attributes)
           && (attributes.memory_types
               & (UCS_BIT(UCS_MEMORY_TYPE_CUDA) | UCS_BIT(UCS_MEMORY_TYPE_ROCM)));
#else
    return true; /* this UCX cannot say */
#endif
}

static inline bool opal_common_ucx_cannot_reach(ucp_context_h context, const void *buffer)
{
    static int has_cuda = -1; /* all contexts of a process have the same settings */
    uint64_t flags;
    int device;

    if (OPAL_UNLIKELY(0 > has_cuda)) {
        has_cuda = opal_common_ucx_has_cuda(context);
    }
    return OPAL_UNLIKELY(!has_cuda) && 0 < opal_accelerator.check_addr(buffer, &device, &flags)
           && !(flags & MCA_ACCELERATOR_FLAGS_UNIFIED_MEMORY);
}

#endif /* OPAL_COMMON_UCX_CUDA_H */
