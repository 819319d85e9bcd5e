/*
 * UCX packs a derived datatype through callbacks, 8 KiB at a time and into host memory, and each
 * visit to a device costs a wait. So a message in device memory is packed whole before UCX sees
 * it, or unpacked whole afterwards, and UCX moves plain bytes. The peer cannot tell.
 *
 * These functions stand in front of the PML's own, where there is an accelerator.
 *
 * Included by pml_ucx_component.c.
 */

#include "ompi/message/message.h"
#include "opal/datatype/opal_convertor_strips.h"
#include "opal/datatype/opal_datatype_address.h"
#include "opal/mca/accelerator/accelerator_compute.h"
#include "opal/runtime/opal_progress.h"

/* If so, plain device buffers are packed too, and all into host memory. */
static bool only_host_memory_travels = false;

typedef struct {
    void *buffer;
    size_t count;
    ompi_datatype_t *datatype;
} message_data_t;

static inline size_t packed_size(const message_data_t *data)
{
    return data->count * data->datatype->super.size;
}

/* Where the data starts if it is one run of bytes, else NULL. */
static inline void *only_run(const message_data_t *data)
{
    const opal_datatype_t *type = &data->datatype->super;

    return opal_datatype_is_contiguous_memory_layout(type, 1 == data->count ? 1 : 2)
               ? (void *) ((uintptr_t) data->buffer + type->true_lb)
               : NULL;
}

/* Whether the data must be packed. If it is one run of device bytes, it is rewritten as that. */
static inline bool needs_packing(message_data_t *data)
{
    const opal_datatype_t *type = &data->datatype->super;

    if (OPAL_LIKELY((type->flags & OPAL_DATATYPE_FLAG_NO_GAPS) && 0 == type->lb
                    && 0 == type->true_lb && !only_host_memory_travels)
        || 0 == packed_size(data)
        || !opal_address_on_device(opal_datatype_address(type, data->buffer))) {
        return false;
    }
    if (only_host_memory_travels || NULL == only_run(data)) {
        return true;
    }
    *data = (message_data_t){only_run(data), packed_size(data), MPI_BYTE};
    return false;
}

static void *packed_alloc(const message_data_t *data)
{
    return only_host_memory_travels
               ? malloc(packed_size(data))
               : opal_scratch_alloc(opal_datatype_address(&data->datatype->super, data->buffer),
                                    packed_size(data));
}

/* A plain buffer does not wait for the user's kernels, as it would not in UCX's own copies. */
static void pack_message(const message_data_t *data, void *packed)
{
    const void *run = only_run(data);
    const size_t size = packed_size(data);

    if (NULL == run || !opal_accelerator_compute->copy_beside_kernels(packed, run, size)) {
        opal_datatype_pack_bytes(data->buffer, data->count, &data->datatype->super, packed, size);
    }
}

static void unpack_message(const message_data_t *data, void *packed,
                           const ompi_status_public_t *status)
{
    void *run = only_run(data);
    const size_t size = status->_cancelled ? 0 : status->_ucount;

    if (0 < size
        && (NULL == run || !opal_accelerator_compute->copy_beside_kernels(run, packed, size))) {
        opal_datatype_unpack_bytes(data->buffer, data->count, &data->datatype->super, packed, size);
    }
}

#include "pml_ucx_packed_request.c"

static int packed_send(const void *buffer, size_t count, ompi_datatype_t *datatype, int peer,
                       int tag, mca_pml_base_send_mode_t mode, ompi_communicator_t *comm)
{
    message_data_t data = {(void *) buffer, count, datatype};
    void *packed;
    int result;

    /* A buffered send is packed whole already. */
    if (MCA_PML_BASE_SEND_BUFFERED == mode || !needs_packing(&data)) {
        return mca_pml_ucx_send(data.buffer, data.count, data.datatype, peer, tag, mode, comm);
    }
    if (NULL == (packed = packed_alloc(&data))) {
        return OMPI_ERR_OUT_OF_RESOURCE;
    }
    pack_message(&data, packed);
    result = mca_pml_ucx_send(packed, packed_size(&data), MPI_BYTE, peer, tag, mode, comm);
    opal_scratch_free(packed);
    return result;
}

/* Of a matched message, or else of the peer's next one. */
static int receive_and_unpack(const message_data_t *data, ompi_message_t **matched, int peer,
                              int tag, ompi_communicator_t *comm, ompi_status_public_t *status)
{
    void *packed = packed_alloc(data);
    ompi_status_public_t own_status;
    int result;

    if (NULL == packed) {
        return OMPI_ERR_OUT_OF_RESOURCE;
    }
    status = MPI_STATUS_IGNORE == status ? &own_status : status;
    result = NULL != matched
                 ? mca_pml_ucx_mrecv(packed, packed_size(data), MPI_BYTE, matched, status)
                 : mca_pml_ucx_recv(packed, packed_size(data), MPI_BYTE, peer, tag, comm, status);
    if (OMPI_SUCCESS == result) {
        unpack_message(data, packed, status);
    }
    opal_scratch_free(packed);
    return result;
}

static int packed_recv(void *buffer, size_t count, ompi_datatype_t *datatype, int peer, int tag,
                       ompi_communicator_t *comm, ompi_status_public_t *status)
{
    message_data_t data = {buffer, count, datatype};

    return needs_packing(&data)
               ? receive_and_unpack(&data, NULL, peer, tag, comm, status)
               : mca_pml_ucx_recv(data.buffer, data.count, data.datatype, peer, tag, comm, status);
}

static int packed_mrecv(void *buffer, size_t count, ompi_datatype_t *datatype,
                        ompi_message_t **matched, ompi_status_public_t *status)
{
    message_data_t data = {buffer, count, datatype};

    return needs_packing(&data)
               ? receive_and_unpack(&data, matched, 0, 0, NULL, status)
               : mca_pml_ucx_mrecv(data.buffer, data.count, data.datatype, matched, status);
}

static int packed_isend(const void *buffer, size_t count, ompi_datatype_t *datatype, int peer,
                        int tag, mca_pml_base_send_mode_t mode, ompi_communicator_t *comm,
                        ompi_request_t **request)
{
    message_data_t data = {(void *) buffer, count, datatype};

    if (MCA_PML_BASE_SEND_BUFFERED == mode || !needs_packing(&data)) {
        return mca_pml_ucx_isend(data.buffer, data.count, data.datatype, peer, tag, mode, comm,
                                 request);
    }
    return packed_request_new(&data, (envelope_t){true, peer, tag, mode}, comm, false, request);
}

static int packed_isend_init(const void *buffer, size_t count, ompi_datatype_t *datatype, int peer,
                             int tag, mca_pml_base_send_mode_t mode, ompi_communicator_t *comm,
                             ompi_request_t **request)
{
    message_data_t data = {(void *) buffer, count, datatype};

    if (MCA_PML_BASE_SEND_BUFFERED == mode || !needs_packing(&data)) {
        return mca_pml_ucx_isend_init(data.buffer, data.count, data.datatype, peer, tag, mode, comm,
                                      request);
    }
    return packed_request_new(&data, (envelope_t){true, peer, tag, mode}, comm, true, request);
}

static int packed_irecv(void *buffer, size_t count, ompi_datatype_t *datatype, int peer, int tag,
                        ompi_communicator_t *comm, ompi_request_t **request)
{
    message_data_t data = {buffer, count, datatype};

    if (!needs_packing(&data)) {
        return mca_pml_ucx_irecv(data.buffer, data.count, data.datatype, peer, tag, comm, request);
    }
    return packed_request_new(&data, (envelope_t){false, peer, tag}, comm, false, request);
}

static int packed_irecv_init(void *buffer, size_t count, ompi_datatype_t *datatype, int peer,
                             int tag, ompi_communicator_t *comm, ompi_request_t **request)
{
    message_data_t data = {buffer, count, datatype};

    if (!needs_packing(&data)) {
        return mca_pml_ucx_irecv_init(data.buffer, data.count, data.datatype, peer, tag, comm,
                                      request);
    }
    return packed_request_new(&data, (envelope_t){false, peer, tag}, comm, true, request);
}

static int packed_imrecv(void *buffer, size_t count, ompi_datatype_t *datatype,
                         ompi_message_t **matched, ompi_request_t **request)
{
    message_data_t data = {buffer, count, datatype};

    if (!needs_packing(&data)) {
        return mca_pml_ucx_imrecv(data.buffer, data.count, data.datatype, matched, request);
    }
    return packed_request_new(&data, (envelope_t){.matched = matched}, (*matched)->comm, false,
                              request);
}

/* Collective algorithms start their persistent requests here, and may have both kinds. */
static int packed_start(size_t count, ompi_request_t **requests)
{
    int result = OMPI_SUCCESS;

    for (size_t i = 0; i < count && OMPI_SUCCESS == result; i++) {
        result = NULL != requests[i] && packed_request_start == requests[i]->req_start
                     ? packed_request_start(1, &requests[i])
                     : mca_pml_ucx_start(1, &requests[i]);
    }
    return result;
}

static void pack_device_messages(mca_pml_base_module_t *pml)
{
    if (NULL == opal_convertor_copy_strips) {
        return;
    }
    pml->pml_send = packed_send;
    pml->pml_recv = packed_recv;
    pml->pml_mrecv = packed_mrecv;
    pml->pml_isend = packed_isend;
    pml->pml_irecv = packed_irecv;
    pml->pml_imrecv = packed_imrecv;
    pml->pml_isend_init = packed_isend_init;
    pml->pml_irecv_init = packed_irecv_init;
    pml->pml_start = packed_start;
}
