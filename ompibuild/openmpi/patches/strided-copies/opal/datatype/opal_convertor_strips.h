/*
 * A datatype's blocks as strips, which a device can copy all at once.
 */

#ifndef OPAL_CONVERTOR_STRIPS_H
#define OPAL_CONVERTOR_STRIPS_H

#include "opal/datatype/opal_convertor.h"

BEGIN_C_DECLS

/* Rows of one width at one distance. Kernels read this layout. */
typedef struct {
    uint64_t start;  /* the address of the first row */
    uint64_t offset; /* of the first row in the packed bytes; the next strip's ends this one */
    uint64_t width;
    int64_t pitch;   /* may be less than the width, or negative */
} opal_strip_t;

static inline size_t opal_strip_rows(const opal_strip_t *strip)
{
    return (strip[1].offset - strip->offset) / strip->width;
}

/*
 * Copies strips to or from packed bytes in any memory, and waits once. The entry after the last
 * strip has the total size as its offset. NULL unless the selected accelerator sets it.
 */
OPAL_DECLSPEC extern int (*opal_convertor_copy_strips)(const opal_strip_t *strips, size_t count,
                                                       char *packed, bool pack);

/* Packs or unpacks the first `size` bytes of a message. `packed` may be in device memory only if
 * the data is. */
OPAL_DECLSPEC void opal_datatype_pack_bytes(const void *data, size_t count,
                                            const opal_datatype_t *type, void *packed, size_t size);
OPAL_DECLSPEC void opal_datatype_unpack_bytes(void *data, size_t count, const opal_datatype_t *type,
                                              const void *packed, size_t size);

/* A local send and receive. False, with nothing done, if neither side is in device memory, or if
 * the message does not fit. */
OPAL_DECLSPEC bool opal_datatype_copy_device(void *to, size_t to_count,
                                             const opal_datatype_t *to_type, const void *from,
                                             size_t from_count, const opal_datatype_t *from_type);

END_C_DECLS

#endif /* OPAL_CONVERTOR_STRIPS_H */
