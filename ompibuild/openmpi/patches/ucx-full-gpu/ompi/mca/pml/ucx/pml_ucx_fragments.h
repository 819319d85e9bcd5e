/*
 * $COPYRIGHT$
 *
 * Additional copyrights may follow
 *
 * $HEADER$
 */

/*
 * From 1.18 on, UCX relays some messages through fragments in device memory. It takes 512 MiB for
 * them on first use, and the message hangs if the GPU has less. So its fragments stay on the host.
 *
 * The messages that gained by them, in device memory that peers cannot map, are copied into our own
 * scratch instead. That can give way to host memory.
 */

#ifndef PML_UCX_FRAGMENTS_H
#define PML_UCX_FRAGMENTS_H

#include "opal/datatype/opal_datatype.h"
#include "opal/mca/accelerator/accelerator_compute.h"

#include <ucp/api/ucp.h>

static inline void keep_fragments_on_host(ucp_config_t *config)
{
#if UCP_API_VERSION >= UCP_VERSION(1, 18)
    if (NULL != opal_accelerator_compute && NULL == getenv("UCX_RNDV_FRAG_MEM_TYPES")) {
        (void) ucp_config_modify(config, "RNDV_FRAG_MEM_TYPES", "host");
    }
#endif
}

/* The size comes first, so that small messages cost no call of the driver. */
static inline bool travels_in_scratch(const void *buffer, const opal_datatype_t *type, size_t size)
{
    return ((size_t) 16 << 10) < size && opal_accelerator_compute->stage_max() < size
           && opal_accelerator_compute->hidden_from_peers((const char *) buffer + type->true_lb);
}

#endif /* PML_UCX_FRAGMENTS_H */
