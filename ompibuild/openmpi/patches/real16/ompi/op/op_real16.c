/*
 * $COPYRIGHT$
 *
 * Additional copyrights may follow
 *
 * $HEADER$
 */

/*
 * On x86-64, Fortran's REAL*16 is IEEE's binary128. C's long double has the same size and another
 * format, and MPI_REAL16 shares its id. So the functions for long doubles must look at the datatype.
 * Included by op.c.
 */

#include <float.h>

#if OMPI_HAVE_FORTRAN_REAL16 && defined(__SIZEOF_FLOAT128__) && 64 == LDBL_MANT_DIG

/* Fortran's compilers may align these less than C's do. */
typedef __float128 real16_t __attribute__((aligned(1)));
typedef struct {
    real16_t real, imaginary;
} complex32_t;

static bool is_made_of(ompi_datatype_t *dtype, const ompi_predefined_datatype_t *element)
{
    return &element->dt
           == (ompi_datatype_is_predefined(dtype)
                   ? dtype
                   : ompi_datatype_get_single_predefined_type_from_args(dtype));
}

/* `result` is an expression of a and b. usual_NAME keeps the function that this one replaces. */
#define QUAD_FUNCTION(name, type, element, result)                                            \
    static ompi_op_base_handler_fn_t usual_##name;                                            \
    static void quad_##name(const void *source, void *target, int *count,                     \
                            ompi_datatype_t **dtype, ompi_op_base_module_t *module)           \
    {                                                                                         \
        if (!is_made_of(*dtype, &element)) {                                                  \
            usual_##name(source, target, count, dtype, module);                               \
            return;                                                                           \
        }                                                                                     \
        for (int i = 0; i < *count; i++) {                                                    \
            const type a = ((const type *) source)[i], b = ((type *) target)[i];              \
            ((type *) target)[i] = result;                                                    \
        }                                                                                     \
    }

QUAD_FUNCTION(max, real16_t, ompi_mpi_real16, a > b ? a : b)
QUAD_FUNCTION(min, real16_t, ompi_mpi_real16, a < b ? a : b)
QUAD_FUNCTION(sum, real16_t, ompi_mpi_real16, a + b)
QUAD_FUNCTION(prod, real16_t, ompi_mpi_real16, a * b)
QUAD_FUNCTION(complex_sum, complex32_t, ompi_mpi_complex32,
              ((complex32_t){a.real + b.real, a.imaginary + b.imaginary}))
QUAD_FUNCTION(complex_prod, complex32_t, ompi_mpi_complex32,
              ((complex32_t){a.real * b.real - a.imaginary * b.imaginary,
                             a.real * b.imaginary + a.imaginary * b.real}))

#define REPLACE_FUNCTION(operation, type, name)                                               \
    usual_##name = operation.op.o_func.intrinsic.fns[OMPI_OP_BASE_TYPE_##type];               \
    operation.op.o_func.intrinsic.fns[OMPI_OP_BASE_TYPE_##type] = quad_##name

static void tell_real16_from_long_double(void)
{
    REPLACE_FUNCTION(ompi_mpi_op_max, LONG_DOUBLE, max);
    REPLACE_FUNCTION(ompi_mpi_op_min, LONG_DOUBLE, min);
    REPLACE_FUNCTION(ompi_mpi_op_sum, LONG_DOUBLE, sum);
    REPLACE_FUNCTION(ompi_mpi_op_prod, LONG_DOUBLE, prod);
    REPLACE_FUNCTION(ompi_mpi_op_sum, C_LONG_DOUBLE_COMPLEX, complex_sum);
    REPLACE_FUNCTION(ompi_mpi_op_prod, C_LONG_DOUBLE_COMPLEX, complex_prod);
}

#else

static void tell_real16_from_long_double(void)
{
}

#endif
