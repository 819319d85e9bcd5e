/*
 * No origin can stage a target's memory, so a window that UCX cannot reach is refused when it is
 * made, and does not crash at its first use.
 *
 * Included by osc_ucx_component.c.
 */

/* In place of -1, for device memory, in the ranks' agreement on what the window holds. */
#define WINDOW_UNREACHABLE (-2)

static bool window_unreachable(const void *base, size_t size)
{
    if (0 == size || !opal_common_ucx_cannot_reach(mca_osc_ucx_component.wpool->ucp_ctx, base)) {
        return false;
    }
    opal_output(0, "A window cannot be made on GPU memory, because UCX has no CUDA transport on "
                   "this node. Add cuda to UCX_TLS if that is set; otherwise see whether "
                   "`ucx_info -d` lists cuda_copy, which needs libnvidia-ml.so.1.");
    return true;
}
