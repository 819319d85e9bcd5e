/*
 * Reduces operands in device memory where they lie.
 *
 * Included by op.c.
 */

#include "ompi/op/op_kernel.h"

static bool kernel_operation(const ompi_op_t *op, opal_reduction_op_t *operation)
{
    switch (op->op_type) {
    case OMPI_OP_MAX:  *operation = OPAL_REDUCTION_MAX;  return true;
    case OMPI_OP_MIN:  *operation = OPAL_REDUCTION_MIN;  return true;
    case OMPI_OP_SUM:  *operation = OPAL_REDUCTION_SUM;  return true;
    case OMPI_OP_PROD: *operation = OPAL_REDUCTION_PROD; return true;
    case OMPI_OP_LAND: *operation = OPAL_REDUCTION_LAND; return true;
    case OMPI_OP_LOR:  *operation = OPAL_REDUCTION_LOR;  return true;
    case OMPI_OP_LXOR: *operation = OPAL_REDUCTION_LXOR; return true;
    case OMPI_OP_BAND: *operation = OPAL_REDUCTION_BAND; return true;
    case OMPI_OP_BOR:  *operation = OPAL_REDUCTION_BOR;  return true;
    case OMPI_OP_BXOR: *operation = OPAL_REDUCTION_BXOR; return true;
    default:           return false;
    }
}

bool ompi_op_kernel(ompi_op_t *op, const ompi_datatype_t *dtype, opal_reduction_t *kernel)
{
    if (NULL == opal_accelerator_compute || !ompi_op_is_intrinsic(op)
        || !ompi_datatype_is_predefined(dtype) || !kernel_operation(op, &kernel->op)) {
        return false;
    }
    kernel->width = dtype->super.size;

    /* Fortran's LOGICAL is left out, because its compiler chooses the value of true. */
    switch (ompi_op_ddt_map[dtype->id]) {
    case OMPI_OP_BASE_TYPE_INT8_T:
    case OMPI_OP_BASE_TYPE_INT16_T:
    case OMPI_OP_BASE_TYPE_INT32_T:
    case OMPI_OP_BASE_TYPE_INT64_T:
    case OMPI_OP_BASE_TYPE_LONG:
    case OMPI_OP_BASE_TYPE_INTEGER:
        kernel->kind = OPAL_NUMBER_SIGNED;
        return kernel->width <= 8;
    case OMPI_OP_BASE_TYPE_UINT8_T:
    case OMPI_OP_BASE_TYPE_UINT16_T:
    case OMPI_OP_BASE_TYPE_UINT32_T:
    case OMPI_OP_BASE_TYPE_UINT64_T:
    case OMPI_OP_BASE_TYPE_UNSIGNED_LONG:
    case OMPI_OP_BASE_TYPE_BOOL:
        kernel->kind = OPAL_NUMBER_UNSIGNED;
        return true;
    case OMPI_OP_BASE_TYPE_FLOAT:
    case OMPI_OP_BASE_TYPE_DOUBLE:
    case OMPI_OP_BASE_TYPE_REAL:
    case OMPI_OP_BASE_TYPE_DOUBLE_PRECISION:
        kernel->kind = OPAL_NUMBER_FLOAT;
        return kernel->op <= OPAL_REDUCTION_PROD && (4 == kernel->width || 8 == kernel->width);
    case OMPI_OP_BASE_TYPE_C_FLOAT_COMPLEX:
    case OMPI_OP_BASE_TYPE_C_DOUBLE_COMPLEX:
        /* A sum is two real sums. A product follows C's rules for infinities. */
        kernel->kind = OPAL_NUMBER_FLOAT;
        kernel->width /= 2;
        return OPAL_REDUCTION_SUM == kernel->op;
    default:
        return false;
    }
}

bool ompi_op_reduce_by_kernel(ompi_op_t *op, const void *source, void *target, size_t count,
                              ompi_datatype_t *dtype)
{
    const void *operands[] = {target, source};
    const size_t size = count * dtype->super.size;
    opal_reduction_t kernel;
    int status;

    if (!ompi_op_kernel(op, dtype, &kernel) || size <= opal_accelerator_compute->stage_max()) {
        return false;
    }
    opal_accelerator_compute->wait_for_default_stream(target);
    status = opal_accelerator_compute->reduce(kernel, operands, 2, target, size);
    if (OPAL_SUCCESS != status && OPAL_ERR_NOT_SUPPORTED != status) {
        operand_failure("run its kernel");
    }
    return OPAL_SUCCESS == status;
}
