/*
 * $COPYRIGHT$
 *
 * Additional copyrights may follow
 *
 * $HEADER$
 */

/* Included by shmem_base_wrappers.c. */

#include "opal/mca/pmix/pmix-internal.h"
#include "opal/mca/shmem/base/shmem_base_room.h"
#include "opal/util/basename.h"
#include "opal/util/os_path.h"
#include "opal/util/output.h"
#include "opal/util/path.h"
#include "opal/util/proc.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define MIB (UINT64_C(1) << 20)
/* Up to this size a file system is a container's, and a few segments can fill it. */
#define SMALL_FILE_SYSTEM (1024 * MIB)

uint64_t opal_shmem_room_in(const char *folder)
{
    uint64_t room;

    if (NULL == folder || 0 != access(folder, W_OK)
        || OPAL_SUCCESS != opal_path_df(folder, &room)) {
        return 0;
    }
    return room;
}

const char *opal_shmem_folder_with_room(const char *folder, uint64_t bytes)
{
    const char *others[] = {opal_process_info.job_session_dir, getenv("TMPDIR"), "/tmp",
                            "/var/tmp"};
    /* shmem/mmap asks for a twentieth more than it needs. */
    uint64_t needed = bytes + bytes / 16;

    if (opal_shmem_room_in(folder) >= needed) {
        return folder;
    }
    for (size_t i = 0; i < sizeof(others) / sizeof(others[0]); ++i) {
        if (opal_shmem_room_in(others[i]) >= needed && !opal_path_nfs((char *) others[i], NULL)) {
            return others[i];
        }
    }
    return NULL;
}

static bool is_small_file_system(const char *folder)
{
    struct statvfs status;

    return 0 == statvfs(folder, &status)
           && (uint64_t) status.f_blocks * status.f_frsize <= SMALL_FILE_SYSTEM;
}

/* The files are sparse, so several can each seem to fit, and whoever touches one page too many
 * gets SIGBUS. Where there is room this is not done, so that pages lie near their first user. */
static void set_pages_aside(const opal_shmem_ds_t *ds_buf)
{
    int fd = open(ds_buf->seg_name, O_RDWR);

    if (0 <= fd) {
        (void) posix_fallocate(fd, 0, (off_t) ds_buf->seg_size);
        (void) close(fd);
    }
}

static void report_no_room(const char *folder, uint64_t bytes)
{
    opal_output(0,
                "This job needs %" PRIu64 " MiB of shared memory, but %s has only %" PRIu64
                " MiB free, and no temporary folder has enough. Enlarge /dev/shm (in Docker, with "
                "--shm-size), or set TMPDIR to a local folder with room.",
                (bytes + MIB - 1) / MIB, folder, opal_shmem_room_in(folder) / MIB);
}

static int create_in(const char *folder, opal_shmem_ds_t *ds_buf, const char *file_name,
                     size_t size)
{
    char *name = opal_basename(file_name);
    char *path = NULL == name ? NULL : opal_os_path(false, folder, name, NULL);
    int rc = OPAL_ERR_OUT_OF_RESOURCE;

    if (NULL != path) {
        if (0 != strcmp(path, file_name)) {
            (void) opal_pmix_register_cleanup(path, false, false, false);
        }
        rc = opal_shmem_segment_create(ds_buf, path, size);
    }
    free(path);
    free(name);
    return rc;
}

int opal_shmem_segment_create_with_room(opal_shmem_ds_t *ds_buf, const char *file_name, size_t size)
{
    char *usual = opal_dirname(file_name);
    const char *folder = NULL;
    int rc = OPAL_ERR_OUT_OF_RESOURCE;

    if (NULL == usual) {
        return rc;
    }
    /* The transports' segments grow into what is left, so leave them as much again if we can. */
    if (is_small_file_system(usual)) {
        folder = opal_shmem_folder_with_room(usual, 2 * (uint64_t) size);
    }
    if (NULL == folder) {
        folder = opal_shmem_folder_with_room(usual, size);
    }
    if (NULL == folder) {
        report_no_room(usual, size);
    } else {
        rc = create_in(folder, ds_buf, file_name, size);
        if (OPAL_SUCCESS == rc && is_small_file_system(folder)) {
            set_pages_aside(ds_buf);
        }
    }
    free(usual);
    return rc;
}

int opal_shmem_segment_create_one_of_many(opal_shmem_ds_t *ds_buf, const char *file_name,
                                          size_t size)
{
    uint64_t all = (uint64_t) size * (opal_process_info.num_local_peers + 1);
    char *usual = opal_dirname(file_name);
    const char *folder;
    int rc = OPAL_ERR_OUT_OF_RESOURCE;

    if (NULL == usual) {
        return rc;
    }
    folder = opal_shmem_folder_with_room(usual, all);
    if (NULL != folder) {
        rc = create_in(folder, ds_buf, file_name, size);
    } else if (0 == opal_process_info.my_local_rank) {
        report_no_room(usual, all);
    }
    free(usual);
    return rc;
}
