/*
 * Packing copies one block at a time, and on a device each copy is a call to the driver and a
 * wait. Here the blocks are only noted, joined into strips, and then copied together.
 *
 * Included by opal_convertor.c.
 */

#include "opal/datatype/opal_convertor_strips.h"
#include "opal/mca/accelerator/accelerator_compute.h"
#include "opal/mca/threads/thread_usage.h"

/* Longer lists are copied in batches, which bounds their memory. */
#define MOST_STRIPS 65536

int (*opal_convertor_copy_strips)(const opal_strip_t *, size_t, char *, bool) = NULL;

typedef struct {
    bool pack;
    char *low, *high; /* the caller's packed buffer */
    char *packed;     /* where the first strip goes in it */
    size_t size;      /* bytes in the strips so far */
    size_t last_rows;
    size_t count, room;
    opal_strip_t *strips;
} strip_list_t;

/* The list of the pack or unpack that this thread is in, since cbmemcpy has no argument for it. */
static opal_thread_local strip_list_t *current_strips;

/* As in opal_convertor_accelerator_memcpy, the callers have no way to report a failure. */
static void strips_failure(void)
{
    opal_output(0, "A datatype could not be copied to or from device memory, so the job must stop.");
    abort();
}

static void strips_flush(strip_list_t *list)
{
    if (0 == list->count) {
        return;
    }
    list->strips[list->count] = (opal_strip_t){.offset = list->size};
    if (OPAL_SUCCESS
        != opal_convertor_copy_strips(list->strips, list->count, list->packed, list->pack)) {
        strips_failure();
    }
    list->packed += list->size;
    list->size = list->count = 0;
}

static inline bool strips_extend_last(strip_list_t *list, uint64_t start, size_t width)
{
    opal_strip_t *last = &list->strips[list->count - 1];
    const int64_t distance = start - last->start;

    if (1 == list->last_rows && distance == (int64_t) last->width) {
        last->width += width;
        return true;
    }
    if (width != last->width) {
        return false;
    }
    if (1 == list->last_rows) {
        last->pitch = distance;
    } else if (distance != (int64_t) list->last_rows * last->pitch) {
        return false;
    }
    list->last_rows++;
    return true;
}

static void strips_make_room(strip_list_t *list)
{
    if (MOST_STRIPS == list->count) {
        strips_flush(list);
    } else if (list->count == list->room) {
        list->room = 0 == list->room ? 256 : 4 * list->room;
        list->strips = realloc(list->strips, (list->room + 1) * sizeof(opal_strip_t));
        if (NULL == list->strips) {
            strips_failure();
        }
    }
}

static inline void strips_add(strip_list_t *list, uint64_t start, size_t width, size_t rows,
                              ptrdiff_t pitch)
{
    if (0 == width || 0 == rows) {
        return;
    }
    if (pitch == (ptrdiff_t) width) {
        width *= rows;
        rows = 1;
    }
    if (1 < rows || 0 == list->count || !strips_extend_last(list, start, width)) {
        strips_make_room(list);
        list->strips[list->count++] = (opal_strip_t){start, list->size, width, 1 < rows ? pitch : 0};
        list->last_rows = rows;
    }
    list->size += width * rows;
}

static inline size_t block_bytes(const ddt_elem_desc_t *element)
{
    return element->blocklen * opal_datatype_basicDatatypes[element->common.type]->size;
}

/* Notes `times` repeats of a description. A vector costs one step here, however long it is. */
static void strips_add_description(strip_list_t *list, const dt_elem_desc_t *entries, size_t count,
                                   uint64_t base, size_t times, ptrdiff_t extent)
{
    if (1 == count && 1 == entries->elem.count) {
        strips_add(list, base + entries->elem.disp, block_bytes(&entries->elem), times, extent);
        return;
    }
    for (; 0 < times; times--, base += extent) {
        for (const dt_elem_desc_t *entry = entries; entry < entries + count; entry++) {
            if (OPAL_DATATYPE_LOOP == entry->elem.common.type) {
                strips_add_description(list, entry + 1, entry->loop.items - 1, base,
                                       entry->loop.loops, entry->loop.extent);
                entry += entry->loop.items;
            } else {
                strips_add(list, base + entry->elem.disp, block_bytes(&entry->elem),
                           entry->elem.count, entry->elem.extent);
            }
        }
    }
}

/* Stands in for cbmemcpy. */
static void *strips_note_copy(void *to, const void *from, size_t size, opal_convertor_t *convertor)
{
    strip_list_t *list = current_strips;
    char *packed = list->pack ? to : (char *) from;

    if (OPAL_UNLIKELY(packed < list->low || list->high <= packed)) {
        /* A number that two fragments share is put together on the stack, which cannot wait. */
        strips_flush(list);
        return opal_convertor_accelerator_memcpy(to, from, size, convertor);
    }
    if (OPAL_UNLIKELY(packed != list->packed + list->size)) {
        strips_flush(list);
        list->packed = packed;
    }
    strips_add(list, (uintptr_t) (list->pack ? from : to), size, 1, 0);
    return to;
}

static inline bool copies_strips(const opal_convertor_t *convertor, const struct iovec *iov,
                                 uint32_t iov_count)
{
    const uint32_t needed = CONVERTOR_ACCELERATOR | CONVERTOR_HOMOGENEOUS;

    return needed == (convertor->flags & (needed | CONVERTOR_WITH_CHECKSUM))
           && NULL != opal_convertor_copy_strips && 1 == iov_count && NULL != iov->iov_base;
}

static int32_t advance_by_strips(opal_convertor_t *convertor, struct iovec *iov,
                                 uint32_t *iov_count, size_t *size, bool pack)
{
    char *packed = iov->iov_base;
    strip_list_t list = {pack, packed, packed + iov->iov_len, packed};
    int32_t result = 1;

    if (0 == convertor->bConverted && convertor->local_size <= iov->iov_len) {
        strips_add_description(&list, convertor->use_desc->desc, convertor->use_desc->used,
                               (uintptr_t) convertor->pBaseBuf, convertor->count,
                               convertor->pDesc->ub - convertor->pDesc->lb);
        *size = iov->iov_len = convertor->bConverted = convertor->local_size;
        convertor->flags |= CONVERTOR_COMPLETED;
    } else {
        /* A fragment needs the convertor's own walk, which keeps its place for the next one. */
        const memcpy_fct_t usual = convertor->cbmemcpy;

        current_strips = &list;
        convertor->cbmemcpy = strips_note_copy;
        result = convertor->fAdvance(convertor, iov, iov_count, size);
        convertor->cbmemcpy = usual;
    }
    strips_flush(&list);
    free(list.strips);
    return result;
}

static void convert_bytes(void *data, size_t count, const opal_datatype_t *type, void *packed,
                          size_t size, bool pack)
{
    opal_convertor_t *convertor = opal_convertor_create(opal_local_arch, 0);
    struct iovec iov = {packed, size};
    uint32_t iov_count = 1;

    if (pack) {
        opal_convertor_prepare_for_send(convertor, type, count, data);
        opal_convertor_pack(convertor, &iov, &iov_count, &size);
    } else {
        opal_convertor_prepare_for_recv(convertor, type, count, data);
        opal_convertor_unpack(convertor, &iov, &iov_count, &size);
    }
    OBJ_RELEASE(convertor);
}

void opal_datatype_pack_bytes(const void *data, size_t count, const opal_datatype_t *type,
                              void *packed, size_t size)
{
    convert_bytes((void *) data, count, type, packed, size, true);
}

void opal_datatype_unpack_bytes(void *data, size_t count, const opal_datatype_t *type,
                                const void *packed, size_t size)
{
    convert_bytes(data, count, type, (void *) packed, size, false);
}

bool opal_datatype_copy_device(void *to, size_t to_count, const opal_datatype_t *to_type,
                               const void *from, size_t from_count,
                               const opal_datatype_t *from_type)
{
    const size_t size = from_count * from_type->size;
    const void *from_address;
    bool from_device, to_device;
    void *packed;

    if (NULL == opal_convertor_copy_strips || 0 == size || to_count * to_type->size < size) {
        return false;
    }
    from_address = opal_datatype_address(from_type, from);
    from_device = opal_address_on_device(from_address);
    to_device = opal_address_on_device(opal_datatype_address(to_type, to));
    if (!from_device && !to_device) {
        return false;
    }
    packed = from_device && to_device ? opal_scratch_alloc(from_address, size) : malloc(size);
    if (NULL == packed) {
        return false;
    }
    opal_datatype_pack_bytes(from, from_count, from_type, packed, size);
    opal_datatype_unpack_bytes(to, to_count, to_type, packed, size);
    opal_scratch_free(packed);
    return true;
}
