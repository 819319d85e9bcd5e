/*
 * UCX takes device memory for the host's if its CUDA module did not load, or if UCX_TLS leaves it
 * out. It reports neither.
 */

#ifndef OPAL_COMMON_UCX_CUDA_H
#define OPAL_COMMON_UCX_CUDA_H

#include "opal/mca/common/ucx/common_ucx.h"

static inline bool opal_common_ucx_has_cuda(ucp_context_h context)
{
#if HAVE_UCP_ATTR_MEMORY_TYPES
    ucp_context_attr_t attributes = {.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};

    return UCS_OK == ucp_context_query(context, &attributes)
           && (attributes.memory_types & UCS_BIT(UCS_MEMORY_TYPE_CUDA));
#else
    return true; /* this UCX cannot say */
#endif
}

#endif /* OPAL_COMMON_UCX_CUDA_H */
