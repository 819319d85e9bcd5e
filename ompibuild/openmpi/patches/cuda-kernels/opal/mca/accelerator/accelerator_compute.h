/*
 * What an accelerator offers so that data can stay in its memory: reductions and scratch.
 *
 * It may decline anything, and the caller then works in host memory. That choice is each rank's
 * own, so it must never change which messages the rank sends.
 */

#ifndef OPAL_ACCELERATOR_COMPUTE_H
#define OPAL_ACCELERATOR_COMPUTE_H

#include "opal_config.h"

#include <stdlib.h>

BEGIN_C_DECLS

#define OPAL_REDUCTION_MAX_OPERANDS 8

typedef enum {
    OPAL_REDUCTION_MAX,
    OPAL_REDUCTION_MIN,
    OPAL_REDUCTION_SUM,
    OPAL_REDUCTION_PROD,
    OPAL_REDUCTION_LAND,
    OPAL_REDUCTION_LOR,
    OPAL_REDUCTION_LXOR,
    OPAL_REDUCTION_BAND,
    OPAL_REDUCTION_BOR,
    OPAL_REDUCTION_BXOR
} opal_reduction_op_t;

typedef enum { OPAL_NUMBER_SIGNED, OPAL_NUMBER_UNSIGNED, OPAL_NUMBER_FLOAT } opal_number_kind_t;

typedef struct {
    opal_reduction_op_t op;
    opal_number_kind_t kind;
    int width; /* bytes in one number: 1, 2, 4 or 8 */
} opal_reduction_t;

typedef struct {
    /* Up to this size, a copy through the host is quicker than work on the device. */
    size_t (*stage_max)(void);

    /* Whether there is a kernel that reaches both buffers. */
    bool (*can_reduce)(opal_reduction_t what, const void *one, const void *other);

    /*
     * result = operands[0] op operands[1] op ..., complete on return. The result may be exactly
     * one of the operands. OPAL_ERR_NOT_SUPPORTED means that nothing was written.
     */
    int (*reduce)(opal_reduction_t what, const void *const *operands, int count, void *result,
                  size_t size);

    /* Copies to the host wait for the default stream, and programs have come to lean on that. */
    void (*wait_for_default_stream)(const void *buffer);

    /* Whether this is device memory that peers cannot map, where they could map scratch. */
    bool (*hidden_from_peers)(const void *buffer);

    /* A copy that does not wait for the default stream. False if it could not be made. */
    bool (*copy_beside_kernels)(void *to, const void *from, size_t size);

    /* Memory on the device that holds `beside`, or NULL. */
    void *(*take_scratch)(const void *beside, size_t size);

    /* False if the memory did not come from take_scratch. */
    bool (*give_back)(void *scratch);
} opal_accelerator_compute_t;

/* NULL unless the selected accelerator sets it. */
OPAL_DECLSPEC extern const opal_accelerator_compute_t *opal_accelerator_compute;

/* Device memory beside a buffer where that is quicker and can be had, else host memory. */
static inline void *opal_scratch_alloc(const void *beside, size_t size)
{
    void *memory = NULL;

    if (NULL != opal_accelerator_compute && opal_accelerator_compute->stage_max() < size) {
        memory = opal_accelerator_compute->take_scratch(beside, size);
    }
    return NULL != memory ? memory : malloc(size);
}

static inline void opal_scratch_free(void *memory)
{
    if (NULL != memory
        && (NULL == opal_accelerator_compute || !opal_accelerator_compute->give_back(memory))) {
        free(memory);
    }
}

END_C_DECLS

#endif /* OPAL_ACCELERATOR_COMPUTE_H */
