/*
 * Hands large reductions, in all their forms, to the direct algorithms, and the rest to whatever
 * had them before. All ranks must choose alike, so only the arguments that they share decide.
 *
 * Included by coll_cuda_module.c.
 */

typedef enum { KIND_ALLREDUCE, KIND_REDUCE, KIND_REDUCE_SCATTER, KIND_SCAN, KIND_EXSCAN } reduction_kind_t;
typedef enum { BLOCKING, NONBLOCKING, PERSISTENT } call_form_t;

typedef struct {
    reduction_kind_t kind;
    int count;         /* or of each block */
    const int *counts; /* of each block, if they differ */
    int root;
} reduction_shape_t;

static inline size_t block_count(const reduction_shape_t *shape, int rank)
{
    return NULL != shape->counts ? shape->counts[rank] : shape->count;
}

static inline bool goes_direct(const reduction_shape_t *shape, ompi_datatype_t *dtype,
                               ompi_op_t *op, ompi_communicator_t *comm)
{
    const int blocks = KIND_REDUCE_SCATTER == shape->kind ? ompi_comm_size(comm) : 1;
    size_t count = 0;

    for (int rank = 0; rank < blocks; rank++) {
        count += block_count(shape, rank);
    }
    /* Plans cut messages by bytes, so a type must have no padding, and fit the pieces. */
    return mca_coll_cuda_component.direct_min * ompi_comm_size(comm) <= count * dtype->super.size
           && ompi_op_is_intrinsic(op) && ompi_datatype_is_predefined(dtype)
           && (ptrdiff_t) dtype->super.size == dtype->super.ub - dtype->super.lb
           && 0 == PIECE_ALIGNMENT % dtype->super.size;
}

static void plan_blocks(plan_t *plan, const reduction_shape_t *shape, size_t width)
{
    range_t *blocks = malloc(plan->ranks * sizeof(*blocks));
    size_t start = 0;

    if (NULL == blocks) {
        plan->failed = true;
        return;
    }
    for (int rank = 0; rank < plan->ranks; start += blocks[rank++].size) {
        blocks[rank] = (range_t){start, block_count(shape, rank) * width};
    }
    plan_reduce_scatter(plan, blocks);
    free(blocks);
}

static int direct_call(const reduction_shape_t *shape, call_form_t form, const void *sbuf,
                       void *rbuf, ompi_datatype_t *dtype, ompi_op_t *op, ompi_communicator_t *comm,
                       ompi_request_t **handle)
{
    plan_t plan = {ompi_comm_rank(comm), ompi_comm_size(comm), MPI_IN_PLACE == sbuf};
    const size_t size = shape->count * dtype->super.size;
    direct_request_t *request;
    int status;

    if (KIND_REDUCE_SCATTER == shape->kind) {
        plan_blocks(&plan, shape, dtype->super.size);
    } else if (KIND_SCAN == shape->kind || KIND_EXSCAN == shape->kind) {
        plan_scan(&plan, size, KIND_EXSCAN == shape->kind);
    } else {
        plan_reduce(&plan, size, KIND_REDUCE == shape->kind ? shape->root : EVERY_RANK);
    }
    request = direct_request_new(&plan, plan.in_place ? rbuf : sbuf, rbuf, dtype, op, comm,
                                 PERSISTENT == form);
    if (NULL == request) {
        return OMPI_ERR_OUT_OF_RESOURCE;
    }
    if (BLOCKING == form) {
        request->tag = MCA_COLL_BASE_TAG_REDUCE;
        status = run_blocking(request);
    } else {
        request->tag = ompi_coll_base_nbc_reserve_tags(comm, 1);
        *handle = &request->super.super;
        status = PERSISTENT == form ? OMPI_SUCCESS : direct_request_start(1, handle);
    }
    if (BLOCKING == form || OMPI_SUCCESS != status) {
        direct_request_release(request);
    }
    return status;
}

#define UNWRAP(...) __VA_ARGS__

#define DIRECT_FUNCTION(name, form, handle, shape_fields, parameters, arguments)          \
    static int direct_##name(UNWRAP parameters, mca_coll_base_module_t *module)           \
    {                                                                                     \
        mca_coll_base_comm_coll_t *other = &((mca_coll_cuda_module_t *) module)->fallback; \
        const reduction_shape_t shape = {UNWRAP shape_fields};                            \
                                                                                          \
        return goes_direct(&shape, dtype, op, comm)                                       \
                   ? direct_call(&shape, form, sbuf, rbuf, dtype, op, comm, handle)       \
                   : other->coll_##name(UNWRAP arguments, other->coll_##name##_module);   \
    }

/* Defines direct_NAME, direct_iNAME and direct_NAME_init. */
#define DIRECT_FUNCTIONS(name, shape_fields, parameters, arguments)                       \
    DIRECT_FUNCTION(name, BLOCKING, NULL, shape_fields, parameters, arguments)            \
    DIRECT_FUNCTION(i##name, NONBLOCKING, request, shape_fields,                          \
                    (UNWRAP parameters, ompi_request_t **request),                        \
                    (UNWRAP arguments, request))                                          \
    DIRECT_FUNCTION(name##_init, PERSISTENT, request, shape_fields,                       \
                    (UNWRAP parameters, struct ompi_info_t *info, ompi_request_t **request), \
                    (UNWRAP arguments, info, request))

#define USUAL_PARAMETERS                                                               \
    (const void *sbuf, void *rbuf, int count, ompi_datatype_t *dtype, ompi_op_t *op, \
     ompi_communicator_t *comm)
#define USUAL_ARGUMENTS (sbuf, rbuf, count, dtype, op, comm)

DIRECT_FUNCTIONS(allreduce, (KIND_ALLREDUCE, count), USUAL_PARAMETERS, USUAL_ARGUMENTS)
DIRECT_FUNCTIONS(scan, (KIND_SCAN, count), USUAL_PARAMETERS, USUAL_ARGUMENTS)
DIRECT_FUNCTIONS(exscan, (KIND_EXSCAN, count), USUAL_PARAMETERS, USUAL_ARGUMENTS)
DIRECT_FUNCTIONS(reduce_scatter_block, (KIND_REDUCE_SCATTER, count), USUAL_PARAMETERS, USUAL_ARGUMENTS)
DIRECT_FUNCTIONS(reduce_scatter, (KIND_REDUCE_SCATTER, .counts = counts),
                 (const void *sbuf, void *rbuf, const int *counts, ompi_datatype_t *dtype,
                  ompi_op_t *op, ompi_communicator_t *comm),
                 (sbuf, rbuf, counts, dtype, op, comm))
DIRECT_FUNCTIONS(reduce, (KIND_REDUCE, count, .root = root),
                 (const void *sbuf, void *rbuf, int count, ompi_datatype_t *dtype, ompi_op_t *op,
                  int root, ompi_communicator_t *comm),
                 (sbuf, rbuf, count, dtype, op, root, comm))

/* The fallback is this module's own function or a lower one's, which the communicator holds. */
#define TAKE_OVER(name)                                                     \
    if (NULL != module->super.coll_##name) {                                \
        module->fallback.coll_##name = module->super.coll_##name;           \
        module->fallback.coll_##name##_module = &module->super;             \
    }                                                                       \
    if (NULL != module->fallback.coll_##name) {                             \
        module->super.coll_##name = direct_##name;                          \
    }

#define TAKE_OVER_ALL_FORMS(name) TAKE_OVER(name) TAKE_OVER(i##name) TAKE_OVER(name##_init)

static void direct_enable(mca_coll_cuda_module_t *module, ompi_communicator_t *comm)
{
    if (0 == mca_coll_cuda_component.direct_min || OMPI_COMM_IS_INTER(comm)
        || 1 == ompi_comm_size(comm)) {
        return;
    }
    module->fallback = *comm->c_coll;
    TAKE_OVER_ALL_FORMS(allreduce)
    TAKE_OVER_ALL_FORMS(reduce)
    TAKE_OVER_ALL_FORMS(reduce_scatter)
    TAKE_OVER_ALL_FORMS(reduce_scatter_block)
    TAKE_OVER_ALL_FORMS(scan)
    TAKE_OVER_ALL_FORMS(exscan)
}
