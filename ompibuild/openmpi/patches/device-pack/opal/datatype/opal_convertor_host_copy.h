/*
 * For MPI_Pack and its kin, where the user chooses the memory of the packed bytes too.
 */

#ifndef OPAL_CONVERTOR_HOST_COPY_H
#define OPAL_CONVERTOR_HOST_COPY_H

#include "opal/datatype/opal_convertor.h"

BEGIN_C_DECLS

/* As opal_convertor_pack and opal_convertor_unpack, for one iovec in host or device memory. */
OPAL_DECLSPEC int32_t opal_convertor_pack_anywhere(opal_convertor_t *convertor, struct iovec *iov,
                                                   uint32_t *iov_count, size_t *size);
OPAL_DECLSPEC int32_t opal_convertor_unpack_anywhere(opal_convertor_t *convertor, struct iovec *iov,
                                                     uint32_t *iov_count, size_t *size);

END_C_DECLS

#endif /* OPAL_CONVERTOR_HOST_COPY_H */
