/*
 * Packing that only the CPU can do works on host copies of whatever is in device memory. That is
 * so where numbers are converted, as for external32, and where the data itself is on the host.
 *
 * Included by opal_convertor.c.
 */

#include "opal/datatype/opal_convertor_host_copy.h"

static inline bool converts_device_memory(const opal_convertor_t *convertor)
{
    return CONVERTOR_ACCELERATOR
           == (convertor->flags & (CONVERTOR_ACCELERATOR | CONVERTOR_HOMOGENEOUS));
}

static int32_t advance_host_copy(opal_convertor_t *convertor, struct iovec *iov,
                                 uint32_t *iov_count, size_t *size, bool pack)
{
    const opal_datatype_t *type = convertor->pDesc;
    char *data = (char *) convertor->pBaseBuf, *memory;
    /* From the first element to the last. opal_datatype_span is wrong where that is negative. */
    const ptrdiff_t reach = ((ptrdiff_t) convertor->count - 1) * (type->ub - type->lb);
    const ptrdiff_t gap = type->true_lb + (reach < 0 ? reach : 0);
    int32_t result;

    memory = malloc(type->true_ub - type->true_lb + labs(reach));
    if (NULL == memory) {
        return -1;
    }
    /* An unpack may cover only a part, and all is copied back, so it needs the old data too. */
    opal_datatype_copy_content_same_ddt(type, convertor->count, memory - gap, data);

    convertor->pBaseBuf = (unsigned char *) memory - gap;
    convertor->flags &= ~CONVERTOR_ACCELERATOR;
    result = (pack ? opal_convertor_pack : opal_convertor_unpack)(convertor, iov, iov_count, size);
    convertor->flags |= CONVERTOR_ACCELERATOR;
    convertor->pBaseBuf = (unsigned char *) data;

    if (!pack) {
        opal_datatype_copy_content_same_ddt(type, convertor->count, data, memory - gap);
    }
    free(memory);
    return result;
}

static int32_t pack_host_copy(opal_convertor_t *convertor, struct iovec *iov, uint32_t *iov_count,
                              size_t *size)
{
    return advance_host_copy(convertor, iov, iov_count, size, true);
}

static int32_t unpack_host_copy(opal_convertor_t *convertor, struct iovec *iov, uint32_t *iov_count,
                                size_t *size)
{
    return advance_host_copy(convertor, iov, iov_count, size, false);
}

static bool cpu_would_touch_device(const opal_convertor_t *convertor, const struct iovec *packed)
{
    uint64_t flags;
    int device;

    return 0 < packed->iov_len
           && (!opal_convertor_on_device(convertor) || converts_device_memory(convertor))
           && 0 < opal_accelerator.check_addr(packed->iov_base, &device, &flags);
}

static bool copy_packed_bytes(void *to, const void *from, size_t size)
{
    return OPAL_SUCCESS
           == opal_accelerator.mem_copy(MCA_ACCELERATOR_NO_DEVICE_ID, MCA_ACCELERATOR_NO_DEVICE_ID,
                                        to, from, size, MCA_ACCELERATOR_TRANSFER_UNSPEC);
}

int32_t opal_convertor_pack_anywhere(opal_convertor_t *convertor, struct iovec *iov,
                                     uint32_t *iov_count, size_t *size)
{
    struct iovec host = {.iov_len = iov->iov_len};
    int32_t result;

    if (!cpu_would_touch_device(convertor, iov)) {
        return opal_convertor_pack(convertor, iov, iov_count, size);
    }
    if (NULL == (host.iov_base = malloc(host.iov_len))) {
        *size = 0;
        return -1;
    }
    result = opal_convertor_pack(convertor, &host, iov_count, size);
    if (0 <= result && !copy_packed_bytes(iov->iov_base, host.iov_base, *size)) {
        result = -1;
    }
    free(host.iov_base);
    return result;
}

int32_t opal_convertor_unpack_anywhere(opal_convertor_t *convertor, struct iovec *iov,
                                       uint32_t *iov_count, size_t *size)
{
    struct iovec host = {.iov_len = iov->iov_len};
    int32_t result = -1;

    if (!cpu_would_touch_device(convertor, iov)) {
        return opal_convertor_unpack(convertor, iov, iov_count, size);
    }
    host.iov_base = malloc(host.iov_len);
    if (NULL != host.iov_base && copy_packed_bytes(host.iov_base, iov->iov_base, host.iov_len)) {
        result = opal_convertor_unpack(convertor, &host, iov_count, size);
    } else {
        *size = 0;
    }
    free(host.iov_base);
    return result;
}
