/*
 * Carries out a plan, for the blocking, the non-blocking and the persistent calls alike.
 *
 * Device buffers stay where they are if there is a kernel, scratch beside them and a PML that can
 * send them. Otherwise the same steps run on host copies.
 *
 * Included by coll_cuda_module.c.
 */

#include "ompi/mca/coll/base/coll_base_util.h"
#include "ompi/mca/pml/base/base.h"
#include "ompi/mca/pml/pml.h"
#include "ompi/op/op_kernel.h"
#include "opal/runtime/opal_progress.h"

/* The host combines this much at a time, so that the partial result stays in the cache. */
#define COMBINE_CHUNK_BYTES 16384

typedef struct direct_request {
    ompi_coll_base_nbc_request_t super;
    struct direct_request *next; /* in the active list */
    plan_t plan;
    const void *input;
    void *output;
    ompi_datatype_t *dtype; /* both predefined, so neither needs a reference */
    ompi_op_t *op;
    ompi_communicator_t *comm;
    int tag;

    /* Of the run in progress */
    char *areas[AREA_COUNT];
    char *host_input, *host_output; /* copies, where the user's buffer is not used */
    bool on_device;
    size_t position;
    ompi_request_t **messages;
    int message_count;
} direct_request_t;

static OBJ_CLASS_INSTANCE(direct_request_t, ompi_coll_base_nbc_request_t, NULL, NULL);

static inline bool buffer_on_device(const void *buffer)
{
    return 0 < mca_coll_cuda_check_buf((void *) buffer);
}

static bool pml_sends_device_memory(void)
{
    const char *pml = mca_pml_base_selected_component.pmlm_version.mca_component_name;

    /* Under cm, that depends on the network's library, and nothing here can ask it. */
    return 0 == strcmp("ob1", pml) || 0 == strcmp("ucx", pml);
}

static bool stay_on_device(direct_request_t *request)
{
    const size_t *sizes = request->plan.sizes;
    opal_reduction_t kernel;

    if (!ompi_op_kernel(request->op, request->dtype, &kernel)
        || sizes[AREA_INPUT] <= opal_accelerator_compute->stage_max() || !pml_sends_device_memory()
        || !opal_accelerator_compute->can_reduce(kernel, request->input,
                                                 0 < sizes[AREA_OUTPUT] ? request->output
                                                                        : request->input)) {
        return false;
    }
    if (0 < sizes[AREA_SCRATCH]) {
        request->areas[AREA_SCRATCH] = opal_accelerator_compute->take_scratch(request->input,
                                                                              sizes[AREA_SCRATCH]);
        return NULL != request->areas[AREA_SCRATCH];
    }
    return true;
}

static int move_to_host(direct_request_t *request)
{
    const size_t *sizes = request->plan.sizes;
    char **areas = request->areas;

    if (buffer_on_device(request->input)) {
        if (NULL == (areas[AREA_INPUT] = request->host_input = malloc(sizes[AREA_INPUT]))) {
            return OMPI_ERR_OUT_OF_RESOURCE;
        }
        mca_coll_cuda_memcpy(request->host_input, request->input, sizes[AREA_INPUT]);
    }
    if (request->plan.in_place) {
        areas[AREA_OUTPUT] = areas[AREA_INPUT];
    } else if (0 < sizes[AREA_OUTPUT] && buffer_on_device(request->output)
               && NULL == (areas[AREA_OUTPUT] = request->host_output = malloc(sizes[AREA_OUTPUT]))) {
        return OMPI_ERR_OUT_OF_RESOURCE;
    }
    if (0 < sizes[AREA_SCRATCH] && NULL == (areas[AREA_SCRATCH] = malloc(sizes[AREA_SCRATCH]))) {
        return OMPI_ERR_OUT_OF_RESOURCE;
    }
    return OMPI_SUCCESS;
}

static int run_begin(direct_request_t *request)
{
    request->areas[AREA_INPUT] = (char *) request->input;
    request->areas[AREA_OUTPUT] = request->output;
    request->areas[AREA_SCRATCH] = request->host_input = request->host_output = NULL;
    request->position = request->message_count = 0;
    request->on_device = buffer_on_device(request->input) && stay_on_device(request);
    return request->on_device ? OMPI_SUCCESS : move_to_host(request);
}

static int run_end(direct_request_t *request, int status)
{
    const size_t size = request->plan.sizes[AREA_OUTPUT];

    if (OMPI_SUCCESS == status && 0 < size && request->areas[AREA_OUTPUT] != request->output) {
        mca_coll_cuda_memcpy(request->output, request->areas[AREA_OUTPUT], size);
    }
    /* After an error, messages may still be on their way into this memory. */
    if (0 == request->message_count) {
        opal_scratch_free(request->areas[AREA_SCRATCH]);
        free(request->host_input);
        free(request->host_output);
    }
    return status;
}

/* Also serves device memory, slowly, if a kernel could not be launched. */
static void combine_on_host(direct_request_t *request, const void *const *operands, int count,
                            char *result, size_t size)
{
    ompi_op_base_op_fns_t *functions = &request->op->o_func.intrinsic;
    const int type = ompi_op_ddt_map[request->dtype->id];
    _Alignas(64) char buffer[COMBINE_CHUNK_BYTES];
    bool buffered = request->on_device;

    for (int i = 1; i < count; i++) {
        buffered |= operands[i] == result;
    }
    for (size_t done = 0; done < size; done += sizeof(buffer)) {
        const size_t now = size - done < sizeof(buffer) ? size - done : sizeof(buffer);
        char *partial = buffered ? buffer : result + done;
        const char *first = (const char *) operands[0] + done;

        if (partial != first) {
            (request->on_device ? mca_coll_cuda_memcpy : memcpy)(partial, first, now);
        }
        for (int i = 1; i < count; i++) {
            char *operand = (char *) operands[i] + done;
            int numbers = now / request->dtype->super.size;

            if (request->on_device) {
                ompi_op_reduce(request->op, operand, partial, numbers, request->dtype);
            } else {
                functions->fns[type](operand, partial, &numbers, &request->dtype,
                                     functions->modules[type]);
            }
        }
        if (buffered) {
            (request->on_device ? mca_coll_cuda_memcpy : memcpy)(result + done, partial, now);
        }
    }
}

static inline char *address_of(const direct_request_t *request, place_t place)
{
    return request->areas[place.area] + place.offset;
}

static int run_combine(direct_request_t *request, const step_t *step)
{
    const void *operands[OPAL_REDUCTION_MAX_OPERANDS];
    char *result = address_of(request, step->place);
    opal_reduction_t kernel;

    for (int i = 0; i < step->operand_count; i++) {
        operands[i] = address_of(request, step->operands[i]);
    }
    /* The host is quickest where the result is the first operand. The order shows only in which
     * zero or NaN a maximum or minimum picks. */
    if (2 == step->operand_count && operands[1] == result
        && (OMPI_OP_SUM == request->op->op_type || OMPI_OP_PROD == request->op->op_type)) {
        operands[1] = operands[0];
        operands[0] = result;
    }
    if (request->on_device && ompi_op_kernel(request->op, request->dtype, &kernel)) {
        const int status = opal_accelerator_compute->reduce(kernel, operands, step->operand_count,
                                                            result, step->size);
        if (OPAL_ERR_NOT_SUPPORTED != status) {
            return status;
        }
    }
    combine_on_host(request, operands, step->operand_count, result, step->size);
    return OMPI_SUCCESS;
}

static int run_message(direct_request_t *request, const step_t *step)
{
    ompi_request_t **message = &request->messages[request->message_count];
    const size_t count = step->size / request->dtype->super.size;
    char *buffer = address_of(request, step->place);
    const int status = STEP_SEND == step->kind
                           ? MCA_PML_CALL(isend(buffer, count, request->dtype, step->peer,
                                                request->tag, MCA_PML_BASE_SEND_STANDARD,
                                                request->comm, message))
                           : MCA_PML_CALL(irecv(buffer, count, request->dtype, step->peer,
                                                request->tag, request->comm, message));

    request->message_count += OMPI_SUCCESS == status;
    return status;
}

/* For the newest messages, until only `left` are pending. */
static int run_wait(direct_request_t *request, int left, bool block)
{
    while (left < request->message_count) {
        ompi_request_t **message = &request->messages[request->message_count - 1];
        int status;

        if (!block && !REQUEST_COMPLETE(*message)) {
            return OMPI_ERR_WOULD_BLOCK;
        }
        if (OMPI_SUCCESS != (status = ompi_request_wait(message, MPI_STATUS_IGNORE))) {
            return status;
        }
        request->message_count--;
    }
    return OMPI_SUCCESS;
}

/* Runs steps until the plan ends or fails, or would have to wait. */
static int run_steps(direct_request_t *request, bool block)
{
    for (; request->position < request->plan.count; request->position++) {
        const step_t *step = &request->plan.steps[request->position];
        const int paced = request->message_count - !request->on_device;
        const int status = STEP_WAIT == step->kind      ? run_wait(request, 0, block)
                           : STEP_PACE == step->kind    ? run_wait(request, paced, block)
                           : STEP_COMBINE == step->kind ? run_combine(request, step)
                                                        : run_message(request, step);
        if (OMPI_SUCCESS != status) {
            return status;
        }
    }
    return OMPI_SUCCESS;
}

static int run_blocking(direct_request_t *request)
{
    int status = run_begin(request);

    if (request->on_device) {
        opal_accelerator_compute->wait_for_default_stream(request->input);
    }
    return run_end(request, OMPI_SUCCESS == status ? run_steps(request, true) : status);
}

/* Requests that wait for messages. Whoever takes one out may run it. */
static opal_mutex_t direct_lock = OPAL_MUTEX_STATIC_INIT;
static direct_request_t *direct_waiting = NULL;
static int direct_unfinished = 0;

static int direct_progress(void);

/* Returns 1 if that completed it. */
static int direct_advance(direct_request_t *request)
{
    const int status = run_steps(request, false);

    OPAL_THREAD_LOCK(&direct_lock);
    if (OMPI_ERR_WOULD_BLOCK == status) {
        request->next = direct_waiting;
        direct_waiting = request;
    } else if (0 == --direct_unfinished) {
        opal_progress_unregister(direct_progress);
    }
    OPAL_THREAD_UNLOCK(&direct_lock);
    if (OMPI_ERR_WOULD_BLOCK == status) {
        return 0;
    }
    request->super.super.req_status.MPI_ERROR = run_end(request, status);
    ompi_request_complete(&request->super.super, true);
    return 1;
}

static int direct_progress(void)
{
    direct_request_t *request, *next;
    int completed = 0;

    OPAL_THREAD_LOCK(&direct_lock);
    request = direct_waiting;
    direct_waiting = NULL;
    OPAL_THREAD_UNLOCK(&direct_lock);

    for (; NULL != request; request = next) {
        next = request->next;
        completed += direct_advance(request);
    }
    return completed;
}

static int direct_request_start(size_t count, ompi_request_t **handles)
{
    for (size_t i = 0; i < count; i++) {
        direct_request_t *request = (direct_request_t *) handles[i];
        const int status = run_begin(request);

        if (OMPI_SUCCESS != status) {
            return run_end(request, status);
        }
        handles[i]->req_state = OMPI_REQUEST_ACTIVE;
        handles[i]->req_complete = REQUEST_PENDING;

        OPAL_THREAD_LOCK(&direct_lock);
        if (0 == direct_unfinished++) {
            opal_progress_register(direct_progress);
        }
        OPAL_THREAD_UNLOCK(&direct_lock);
        direct_advance(request);
    }
    return OMPI_SUCCESS;
}

static void direct_request_release(direct_request_t *request)
{
    OMPI_REQUEST_FINI(&request->super.super);
    OBJ_RELEASE(request->comm);
    free(request->plan.steps);
    free(request->messages);
    OBJ_RELEASE(request);
}

static int direct_request_free(ompi_request_t **handle)
{
    if (!REQUEST_COMPLETE(*handle)) {
        return MPI_ERR_REQUEST;
    }
    direct_request_release((direct_request_t *) *handle);
    *handle = MPI_REQUEST_NULL;
    return OMPI_SUCCESS;
}

static int direct_request_cancel(ompi_request_t *handle, int complete)
{
    return MPI_ERR_REQUEST; /* MPI forbids it for collectives */
}

/* Takes over the plan, also where it returns NULL. */
static direct_request_t *direct_request_new(plan_t *plan, const void *input, void *output,
                                            ompi_datatype_t *dtype, ompi_op_t *op,
                                            ompi_communicator_t *comm, bool persistent)
{
    ompi_request_t **messages = malloc((plan->most_pending + 1) * sizeof(*messages));
    direct_request_t *request = plan->failed || NULL == messages ? NULL : OBJ_NEW(direct_request_t);
    ompi_request_t *handle;

    if (NULL == request) {
        free(messages);
        free(plan->steps);
        return NULL;
    }
    handle = &request->super.super;
    OMPI_REQUEST_INIT(handle, persistent);
    handle->req_type = OMPI_REQUEST_COLL;
    handle->req_status = ompi_status_empty;
    handle->req_mpi_object.comm = comm;
    handle->req_start = direct_request_start;
    handle->req_free = direct_request_free;
    handle->req_cancel = direct_request_cancel;

    OBJ_RETAIN(comm);
    request->comm = comm;
    request->plan = *plan;
    request->input = input;
    request->output = output;
    request->dtype = dtype;
    request->op = op;
    request->messages = messages;
    return request;
}
