/*
 * Atomic operations whose operands or target lie in device memory.
 *
 * Where no adapter does them, UCX's atomics run on the target's CPU, which cannot touch device
 * memory. There they become a get and a put under the accumulate lock. Every origin decides
 * alike for one address, so the two kinds never meet, and host memory keeps UCX's atomics.
 *
 * Included by osc_ucx_comm.c.
 */

#include "opal/mca/threads/thread_usage.h"
#include "osc_ucx_device.h"

static inline int ompi_osc_ucx_acc_lock(ompi_osc_ucx_module_t *module, int target,
                                        bool *lock_acquired);
static inline int ompi_osc_ucx_acc_unlock(ompi_osc_ucx_module_t *module, int target,
                                          bool lock_acquired, void *free_ptr);

/* Of the attached region that this thread looked up last, as each operation does first. */
static opal_thread_local bool region_on_device;

/* UCX's atomics are 4 or 8 bytes wide. */
typedef union {
    uint32_t narrow;
    uint64_t wide;
} atomic_word_t;

static inline bool target_on_device(const ompi_osc_ucx_module_t *module)
{
    return MPI_WIN_FLAVOR_DYNAMIC == module->flavor ? region_on_device : module->on_device;
}

static inline void copy_operand(void *to, const void *from, size_t size)
{
    ompi_datatype_copy_content_same_ddt(MPI_BYTE, size, to, (char *) from);
}

static inline uint64_t load_operand(const void *operand, size_t size)
{
    atomic_word_t word;

    copy_operand(&word, operand, size);
    return opal_common_ucx_load_uint64(&word, size);
}

static bool operands_equal(const void *one, const void *other, size_t size)
{
    char host_one[size], host_other[size];

    copy_operand(host_one, one, size);
    copy_operand(host_other, other, size);
    return 0 == memcmp(host_one, host_other, size);
}

/* Device copies take another lane than the lock does, so a fence would not order the two. */
static int transfer_now(ompi_osc_ucx_module_t *module, opal_common_ucx_op_t direction, int target,
                        void *buffer, size_t size, uint64_t remote_addr, ucp_ep_h *ep)
{
    int ret = opal_common_ucx_wpmem_putget(module->mem, direction, target, buffer, size,
                                           remote_addr, ep);

    return OPAL_SUCCESS != ret
               ? ret
               : opal_common_ucx_ctx_flush(module->ctx, OPAL_COMMON_UCX_SCOPE_EP, target);
}

static int emulate_atomic(ompi_osc_ucx_module_t *module, ucp_atomic_fetch_op_t opcode,
                          uint64_t compare, uint64_t value, int target, atomic_word_t *old,
                          size_t size, uint64_t remote_addr, ucp_ep_h *ep)
{
    /* The accumulate lock is not taken in an exclusive epoch, which threads may still share. */
    static opal_mutex_t one_thread = OPAL_MUTEX_STATIC_INIT;
    bool locked_here = false;
    int ret;

    /* The callers take the lock, unless the user has said that atomics need none. */
    if (module->acc_single_intrinsic
        && OMPI_SUCCESS != (ret = ompi_osc_ucx_acc_lock(module, target, &locked_here))) {
        return ret;
    }
    OPAL_THREAD_LOCK(&one_thread);
    ret = transfer_now(module, OPAL_COMMON_UCX_GET, target, old, size, remote_addr, ep);
    if (OPAL_SUCCESS == ret) {
        const uint64_t before = opal_common_ucx_load_uint64(old, size);
        atomic_word_t after;

        if (UCP_ATOMIC_FETCH_OP_FADD == opcode) {
            value += before;
        } else if (UCP_ATOMIC_FETCH_OP_CSWAP == opcode && before != compare) {
            value = before;
        }
        if (value != before) {
            opal_common_ucx_store_uint64(value, &after, size);
            ret = transfer_now(module, OPAL_COMMON_UCX_PUT, target, &after, size, remote_addr, ep);
        }
    }
    OPAL_THREAD_UNLOCK(&one_thread);
    const int unlocked = ompi_osc_ucx_acc_unlock(module, target, locked_here, NULL);
    return OPAL_SUCCESS != ret ? ret : unlocked;
}

/* Complete on return, with the old value in `result`. */
static int atomic_through_host(ompi_osc_ucx_module_t *module, ucp_atomic_fetch_op_t opcode,
                               uint64_t compare, uint64_t value, int target, void *result,
                               size_t size, uint64_t remote_addr, ucp_ep_h *ep)
{
    atomic_word_t old;
    int ret;

    if (target_on_device(module)) {
        ret = emulate_atomic(module, opcode, compare, value, target, &old, size, remote_addr, ep);
    } else {
        ret = UCP_ATOMIC_FETCH_OP_CSWAP == opcode
                  ? opal_common_ucx_wpmem_cmpswp_nb(module->mem, compare, value, target, &old, size,
                                                    remote_addr, NULL, NULL, ep)
                  : opal_common_ucx_wpmem_fetch_nb(module->mem, opcode, value, target, &old, size,
                                                   remote_addr, NULL, NULL, ep);
        if (OPAL_SUCCESS == ret) {
            ret = opal_common_ucx_ctx_flush(module->ctx, OPAL_COMMON_UCX_SCOPE_EP, target);
        }
    }
    if (OPAL_SUCCESS == ret) {
        copy_operand(result, &old, size);
    }
    return ret;
}

static int atomic_fetch_anywhere(ompi_osc_ucx_module_t *module, opal_common_ucx_wpmem_t *mem,
                                 ucp_atomic_fetch_op_t opcode, uint64_t value, int target,
                                 void *result, size_t size, uint64_t remote_addr,
                                 opal_common_ucx_user_req_handler_t when_done, void *request,
                                 ucp_ep_h *ep)
{
    int ret;

    if (!target_on_device(module) && !osc_ucx_on_device(result)) {
        return opal_common_ucx_wpmem_fetch_nb(mem, opcode, value, target, result, size, remote_addr,
                                              when_done, request, ep);
    }
    ret = atomic_through_host(module, opcode, 0, value, target, result, size, remote_addr, ep);
    if (NULL != when_done) {
        when_done(request);
    }
    return ret;
}

static int atomic_swap_if_equal_anywhere(ompi_osc_ucx_module_t *module,
                                         opal_common_ucx_wpmem_t *mem, uint64_t compare,
                                         uint64_t value, int target, void *result, size_t size,
                                         uint64_t remote_addr, ucp_ep_h *ep)
{
    if (!target_on_device(module) && !osc_ucx_on_device(result)) {
        return opal_common_ucx_wpmem_cmpswp_nb(mem, compare, value, target, result, size,
                                               remote_addr, NULL, NULL, ep);
    }
    return atomic_through_host(module, UCP_ATOMIC_FETCH_OP_CSWAP, compare, value, target, result,
                               size, remote_addr, ep);
}
