/*
 * Where a message's data lies. The buffer's own address does not say: a datatype may begin far
 * from it, and MPI_BOTTOM is no address at all.
 */

#ifndef OPAL_DATATYPE_ADDRESS_H
#define OPAL_DATATYPE_ADDRESS_H

#include "opal/datatype/opal_datatype.h"
#include "opal/datatype/opal_datatype_internal.h"
#include "opal/mca/accelerator/accelerator.h"

static inline bool opal_address_on_device(const void *address)
{
    uint64_t flags;
    int device;

    return 0 < opal_accelerator.check_addr(address, &device, &flags);
}

/*
 * The address of one of the data's bytes. A type of absolute addresses may mix host and device
 * memory. The byte is then a device's, because a device's copies can reach both.
 */
static inline const void *opal_datatype_address(const opal_datatype_t *type, const void *buffer)
{
    if (OPAL_UNLIKELY(NULL == buffer)) {
        uintptr_t host_page = 0; /* of the last block, which spares its neighbours the question */

        for (size_t i = 0; i < type->opt_desc.used; i++) {
            const ddt_elem_desc_t *element = &type->opt_desc.desc[i].elem;
            const char *first = (const char *) element->disp;

            if (!(element->common.flags & OPAL_DATATYPE_FLAG_DATA)) {
                continue;
            }
            if ((uintptr_t) first / 4096 != host_page && opal_address_on_device(first)) {
                return first;
            }
            host_page = (uintptr_t) first / 4096;
            /* The optimizer makes a vector of any two blocks of one size. */
            if (1 < element->count && opal_address_on_device(first + element->extent)) {
                return first + element->extent;
            }
        }
    }
    return (const void *) ((uintptr_t) buffer + type->true_lb);
}

#endif /* OPAL_DATATYPE_ADDRESS_H */
