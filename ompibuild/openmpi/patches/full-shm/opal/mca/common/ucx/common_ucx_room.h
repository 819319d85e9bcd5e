/*
 * $COPYRIGHT$
 *
 * Additional copyrights may follow
 *
 * $HEADER$
 */

#ifndef COMMON_UCX_ROOM_H
#define COMMON_UCX_ROOM_H

#include "opal_config.h"

#include "opal/mca/common/ucx/common_ucx.h"
#include "opal/mca/shmem/base/shmem_base_room.h"
#include "opal/util/proc.h"

#include <stdlib.h>

/* A worker's posix transport takes 4 MiB at once, and 4 more whenever it runs out. A process has
 * a worker for messages, and one for each window and thread. */
#define OPAL_COMMON_UCX_ROOM_PER_PROCESS (UINT64_C(48) << 20)

/**
 * Keep UCX's files out of a /dev/shm that the processes of this node could fill: UCX crashes
 * when it is full. Messages lose nothing, since UCX prefers sysv, which needs no room there.
 */
static inline void opal_common_ucx_fit_to_room(ucp_config_t *config)
{
    const char *usual = "/dev/shm", *folder;
    ucs_status_t status;

    if (NULL != getenv("UCX_POSIX_DIR")) {
        return;
    }
    folder = opal_shmem_folder_with_room(usual, OPAL_COMMON_UCX_ROOM_PER_PROCESS
                                                    * (opal_process_info.num_local_peers + 1));
    if (usual == folder) {
        return;
    }
    /* With room nowhere, a size that no file system has turns the posix transport off. */
    status = NULL != folder ? ucp_config_modify(config, "POSIX_DIR", folder)
                            : ucp_config_modify(config, "POSIX_SHM_MIN_SIZE", "inf");
    MCA_COMMON_UCX_VERBOSE(1, "%s is small, so the posix transport uses %s: %s", usual,
                           NULL != folder ? folder : "nothing", ucs_status_string(status));
}

#endif /* COMMON_UCX_ROOM_H */
