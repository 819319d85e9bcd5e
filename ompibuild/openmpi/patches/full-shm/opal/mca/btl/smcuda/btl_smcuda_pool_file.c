/*
 * $COPYRIGHT$
 *
 * Additional copyrights may follow
 *
 * $HEADER$
 */

/*
 * Where the pool of fragments lies. Included by btl_smcuda_component.c.
 *
 * CUDA can pin it in /dev/shm and not on a disk, where the job's folder often is.
 */

#include "opal/mca/pmix/pmix-internal.h"
#include "opal/mca/shmem/base/shmem_base_room.h"

#include <unistd.h>

#define POOL_FOLDER "/dev/shm"

/* Choose the pool's file, and return its size: the one that is wished for, or less where that
 * lets it lie in /dev/shm, but never less than it needs. */
static size_t place_pool_file(mca_btl_smcuda_component_t *component, size_t needed, size_t wished)
{
    uint64_t share = opal_shmem_room_in(POOL_FOLDER) / 2;
    const char *folder = POOL_FOLDER;
    size_t size = wished;
    char *path;

    if (share < needed) {
        folder = opal_shmem_folder_with_room(opal_process_info.job_session_dir, wished);
    } else if (share < wished) {
        size = (size_t) share;
    }
    if (NULL == folder) {
        return needed;
    }
    if (0 <= opal_asprintf(&path, "%s" OPAL_PATH_SEP "shared_mem_cuda_pool.%s.%u.%x.%d", folder,
                           opal_process_info.nodename, (unsigned) geteuid(),
                           OPAL_PROC_MY_NAME.jobid, (int) getpid())) {
        free(component->sm_mpool_ctl_file_name);
        component->sm_mpool_ctl_file_name = path;
        /* Nothing else removes it if the job dies, or if another PML is chosen. */
        (void) opal_pmix_register_cleanup(path, false, false, false);
    }
    return size;
}
