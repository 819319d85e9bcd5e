/*
 * This component copies a buffer to the host and back as one run of bytes from its address. For a
 * type with holes that starts in the wrong place, and overwrites what the user keeps in the holes.
 * Such types go straight to the algorithms below, which handle device memory through
 * ompi_op_reduce. The messages are the same either way.
 *
 * Included by coll_cuda_module.c.
 */

#include "ompi/datatype/ompi_datatype.h"

static inline bool can_stage(const ompi_datatype_t *dtype)
{
    return ompi_datatype_is_predefined(dtype)
           || (0 == dtype->super.true_lb && (dtype->super.flags & OPAL_DATATYPE_FLAG_NO_GAPS));
}

#define STAGE_OR_PASS(name, ...)                                                    \
    mca_coll_base_comm_coll_t *below = &((mca_coll_cuda_module_t *) module)->c_coll; \
    return can_stage(dtype) ? mca_coll_cuda_##name(__VA_ARGS__, module)             \
                            : below->coll_##name(__VA_ARGS__, below->coll_##name##_module)

static int holes_allreduce(const void *sbuf, void *rbuf, int count, ompi_datatype_t *dtype,
                           struct ompi_op_t *op, ompi_communicator_t *comm,
                           mca_coll_base_module_t *module)
{
    STAGE_OR_PASS(allreduce, sbuf, rbuf, count, dtype, op, comm);
}

static int holes_reduce(const void *sbuf, void *rbuf, int count, ompi_datatype_t *dtype,
                        struct ompi_op_t *op, int root, ompi_communicator_t *comm,
                        mca_coll_base_module_t *module)
{
    STAGE_OR_PASS(reduce, sbuf, rbuf, count, dtype, op, root, comm);
}

static int holes_reduce_scatter_block(const void *sbuf, void *rbuf, int count,
                                      ompi_datatype_t *dtype, struct ompi_op_t *op,
                                      ompi_communicator_t *comm, mca_coll_base_module_t *module)
{
    STAGE_OR_PASS(reduce_scatter_block, sbuf, rbuf, count, dtype, op, comm);
}

static int holes_scan(const void *sbuf, void *rbuf, int count, ompi_datatype_t *dtype,
                      struct ompi_op_t *op, ompi_communicator_t *comm,
                      mca_coll_base_module_t *module)
{
    STAGE_OR_PASS(scan, sbuf, rbuf, count, dtype, op, comm);
}

static int holes_exscan(const void *sbuf, void *rbuf, int count, ompi_datatype_t *dtype,
                        struct ompi_op_t *op, ompi_communicator_t *comm,
                        mca_coll_base_module_t *module)
{
    STAGE_OR_PASS(exscan, sbuf, rbuf, count, dtype, op, comm);
}

static void stage_only_types_without_holes(mca_coll_base_module_t *module)
{
    module->coll_allreduce = holes_allreduce;
    module->coll_reduce = holes_reduce;
    module->coll_reduce_scatter_block = holes_reduce_scatter_block;
    module->coll_scan = holes_scan;
    module->coll_exscan = holes_exscan;
    /* That is one call of ompi_op_reduce, which needs no help. */
    module->coll_reduce_local = NULL;
}
