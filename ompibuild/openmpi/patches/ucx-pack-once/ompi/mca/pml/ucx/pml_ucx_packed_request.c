/*
 * The request that the user holds while UCX moves a packed message. UCX's own would not do: it
 * reports nothing once the user has freed it, and the message must still be unpacked.
 *
 * Included by pml_ucx_packed.c.
 */

typedef struct {
    bool send;
    int peer, tag;
    mca_pml_base_send_mode_t mode;
    ompi_message_t **matched; /* for MPI_Imrecv, until the request has started */
} envelope_t;

typedef struct packed_request {
    ompi_request_t super;
    message_data_t data;
    envelope_t envelope;
    void *packed;
    ompi_request_t *transfer; /* UCX's request, while this one is in the active list */
    struct packed_request *next;
} packed_request_t;

static OBJ_CLASS_INSTANCE(packed_request_t, ompi_request_t, NULL, NULL);

/* The active list holds a reference to each of its requests. The lock also guards `transfer`. */
static opal_mutex_t packed_lock = OPAL_MUTEX_STATIC_INIT;
static packed_request_t *packed_active = NULL;

static int packed_progress(void);

static void packed_request_release(packed_request_t *request)
{
    ompi_datatype_t *datatype = request->data.datatype;
    ompi_communicator_t *comm = request->super.req_mpi_object.comm;

    OBJ_RELEASE(request);
    OMPI_DATATYPE_RELEASE(datatype);
    OBJ_RELEASE(comm);
}

/* The datatype and the communicator are held as often as the request is. */
static void packed_request_hold_arguments(packed_request_t *request)
{
    OMPI_DATATYPE_RETAIN(request->data.datatype);
    OBJ_RETAIN(request->super.req_mpi_object.comm);
}

/* All of them in one pass, as a list with the oldest first. */
static packed_request_t *packed_take_arrived(void)
{
    packed_request_t **link = &packed_active, *request, *arrived = NULL;

    OPAL_THREAD_LOCK(&packed_lock);
    while (NULL != (request = *link)) {
        if (!REQUEST_COMPLETE(request->transfer)) {
            link = &request->next;
            continue;
        }
        opal_atomic_rmb();
        *link = request->next;
        request->super.req_status = request->transfer->req_status;
        ompi_request_free(&request->transfer);
        request->transfer = NULL;
        request->next = arrived;
        arrived = request;
    }
    if (NULL != arrived && NULL == packed_active) {
        opal_progress_unregister(packed_progress);
    }
    OPAL_THREAD_UNLOCK(&packed_lock);
    return arrived;
}

static int packed_progress(void)
{
    packed_request_t *request, *next = packed_take_arrived();
    int completed = 0;

    for (; NULL != (request = next); completed++) {
        next = request->next;
        if (!request->envelope.send && MPI_SUCCESS == request->super.req_status.MPI_ERROR) {
            unpack_message(&request->data, request->packed, &request->super.req_status);
        }
        opal_scratch_free(request->packed);
        ompi_request_complete(&request->super, true);
        packed_request_release(request);
    }
    return completed;
}

static int packed_transfer_start(packed_request_t *request, ompi_request_t **transfer)
{
    ompi_communicator_t *comm = request->super.req_mpi_object.comm;
    const envelope_t *to = &request->envelope;
    const size_t size = packed_size(&request->data);

    if (to->send) {
        pack_message(&request->data, request->packed);
        return mca_pml_ucx_isend(request->packed, size, MPI_BYTE, to->peer, to->tag, to->mode, comm,
                                 transfer);
    }
    if (NULL != to->matched) {
        return mca_pml_ucx_imrecv(request->packed, size, MPI_BYTE, to->matched, transfer);
    }
    return mca_pml_ucx_irecv(request->packed, size, MPI_BYTE, to->peer, to->tag, comm, transfer);
}

static int packed_request_start(size_t count, ompi_request_t **requests)
{
    for (size_t i = 0; i < count; i++) {
        packed_request_t *request = (packed_request_t *) requests[i];
        ompi_request_t *transfer;
        int result;

        if (NULL == (request->packed = packed_alloc(&request->data))) {
            return OMPI_ERR_OUT_OF_RESOURCE;
        }
        if (OMPI_SUCCESS != (result = packed_transfer_start(request, &transfer))) {
            opal_scratch_free(request->packed);
            return result;
        }
        request->super.req_state = OMPI_REQUEST_ACTIVE;
        request->super.req_complete = REQUEST_PENDING;
        OBJ_RETAIN(request);
        packed_request_hold_arguments(request);

        OPAL_THREAD_LOCK(&packed_lock);
        if (NULL == packed_active) {
            opal_progress_register(packed_progress);
        }
        request->transfer = transfer;
        request->next = packed_active;
        packed_active = request;
        OPAL_THREAD_UNLOCK(&packed_lock);
    }
    return OMPI_SUCCESS;
}

static int packed_request_cancel(ompi_request_t *handle, int complete)
{
    packed_request_t *request = (packed_request_t *) handle;
    int result = OMPI_SUCCESS;

    OPAL_THREAD_LOCK(&packed_lock);
    if (NULL != request->transfer && !REQUEST_COMPLETE(request->transfer)) {
        result = ompi_request_cancel(request->transfer);
    }
    OPAL_THREAD_UNLOCK(&packed_lock);
    return result;
}

static int packed_request_free(ompi_request_t **handle)
{
    packed_request_t *request = (packed_request_t *) *handle;

    OMPI_REQUEST_FINI(&request->super);
    packed_request_release(request);
    *handle = MPI_REQUEST_NULL;
    return OMPI_SUCCESS;
}

/* One that is not persistent starts at once. */
static int packed_request_new(const message_data_t *data, envelope_t envelope,
                              ompi_communicator_t *comm, bool persistent, ompi_request_t **handle)
{
    packed_request_t *request = OBJ_NEW(packed_request_t);
    int result;

    if (NULL == request) {
        return OMPI_ERR_OUT_OF_RESOURCE;
    }
    OMPI_REQUEST_INIT(&request->super, persistent);
    request->super.req_type = OMPI_REQUEST_PML;
    request->super.req_status = ompi_status_empty;
    request->super.req_start = packed_request_start;
    request->super.req_cancel = packed_request_cancel;
    request->super.req_free = packed_request_free;
    request->super.req_mpi_object.comm = comm;
    request->data = *data;
    request->envelope = envelope;
    request->transfer = NULL;
    packed_request_hold_arguments(request);

    *handle = &request->super;
    result = persistent ? OMPI_SUCCESS : packed_request_start(1, handle);
    if (OMPI_SUCCESS != result) {
        packed_request_free(handle);
    }
    return result;
}
