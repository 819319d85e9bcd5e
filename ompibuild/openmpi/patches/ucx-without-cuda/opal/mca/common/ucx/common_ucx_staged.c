/*
 * A put or get whose local buffer UCX cannot reach goes through the host, and completes at once.
 *
 * Included by common_ucx_wpool.c.
 */

static int copy_staged(void *to, const void *from, size_t size)
{
    return opal_accelerator.mem_copy(MCA_ACCELERATOR_NO_DEVICE_ID, MCA_ACCELERATOR_NO_DEVICE_ID, to,
                                     from, size, MCA_ACCELERATOR_TRANSFER_UNSPEC);
}

int opal_common_ucx_wpmem_putget_staged(opal_common_ucx_wpmem_t *mem, opal_common_ucx_op_t op,
                                        int target, void *buffer, size_t len, uint64_t rem_addr,
                                        ucp_ep_h *dflt_ep)
{
    void *host = malloc(len + 1);
    int rc = NULL == host ? OPAL_ERR_OUT_OF_RESOURCE : OPAL_SUCCESS;

    if (OPAL_SUCCESS == rc && OPAL_COMMON_UCX_PUT == op) {
        rc = copy_staged(host, buffer, len);
    }
    if (OPAL_SUCCESS == rc) {
        rc = opal_common_ucx_wpmem_putget(mem, op, target, host, len, rem_addr, dflt_ep);
    }
    if (OPAL_SUCCESS == rc) {
        rc = opal_common_ucx_ctx_flush(mem->ctx, OPAL_COMMON_UCX_SCOPE_EP, target);
    }
    if (OPAL_SUCCESS == rc && OPAL_COMMON_UCX_GET == op) {
        rc = copy_staged(buffer, host, len);
    }
    free(host);
    return rc;
}
