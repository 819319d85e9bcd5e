/*
 * Which of the accelerator's kernels does a predefined operation on a predefined type.
 */

#ifndef OMPI_OP_KERNEL_H
#define OMPI_OP_KERNEL_H

#include "ompi/op/op.h"
#include "opal/mca/accelerator/accelerator_compute.h"

BEGIN_C_DECLS

/* False if there is no accelerator, or if no kernel gives what the host's function would. */
OMPI_DECLSPEC bool ompi_op_kernel(ompi_op_t *op, const ompi_datatype_t *dtype,
                                  opal_reduction_t *kernel);

END_C_DECLS

#endif /* OMPI_OP_KERNEL_H */
