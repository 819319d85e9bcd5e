/*
 * $COPYRIGHT$
 *
 * Additional copyrights may follow
 *
 * $HEADER$
 */

#ifndef COMMON_UCX_CONTAINERS_H
#define COMMON_UCX_CONTAINERS_H

#include "opal_config.h"

#include <ucp/api/ucp.h>

BEGIN_C_DECLS

/**
 * Keep a context off the sysv transport if a process of this node has other process ids.
 * Every process of the node must call it, before the modex.
 */
OPAL_DECLSPEC void opal_common_ucx_fit_to_local_containers(ucp_config_t *config);

/**
 * The same for a context that gives its whole address to the processes of other nodes too,
 * which may be containers on this host. It talks to no other process.
 */
OPAL_DECLSPEC void opal_common_ucx_fit_to_all_containers(ucp_config_t *config);

END_C_DECLS

#endif /* COMMON_UCX_CONTAINERS_H */
