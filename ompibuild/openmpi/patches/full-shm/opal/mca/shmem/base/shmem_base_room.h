/*
 * $COPYRIGHT$
 *
 * Additional copyrights may follow
 *
 * $HEADER$
 */

/*
 * Where files for shared memory go when /dev/shm is small, as it is in a container.
 *
 * A mapped file in any local folder is shared memory too. It is slower only by the kernel's
 * writing it back now and then, and CUDA cannot pin it.
 */

#ifndef OPAL_SHMEM_BASE_ROOM_H
#define OPAL_SHMEM_BASE_ROOM_H

#include "opal_config.h"

#include "opal/mca/shmem/shmem_types.h"

#include <stdint.h>

BEGIN_C_DECLS

/** The bytes that this process can write to a folder. */
OPAL_DECLSPEC uint64_t opal_shmem_room_in(const char *folder);

/** The folder itself if it has that much room, else another local one that has, else NULL. */
OPAL_DECLSPEC const char *opal_shmem_folder_with_room(const char *folder, uint64_t bytes);

/** Like opal_shmem_segment_create, but in another folder if the file's own is too full. */
OPAL_DECLSPEC int opal_shmem_segment_create_with_room(opal_shmem_ds_t *ds_buf,
                                                      const char *file_name, size_t size);

/** The same for a segment that every process of the node creates, and that grows with use. */
OPAL_DECLSPEC int opal_shmem_segment_create_one_of_many(opal_shmem_ds_t *ds_buf,
                                                        const char *file_name, size_t size);

END_C_DECLS

#endif /* OPAL_SHMEM_BASE_ROOM_H */
