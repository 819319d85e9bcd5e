/*
 * $COPYRIGHT$
 *
 * Additional copyrights may follow
 *
 * $HEADER$
 */

/*
 * Giving up a worker without stalling its peers. Included by common_ucx_wpool.c.
 *
 * Over TCP, flushing or closing an endpoint waits for an answer from the worker at its other
 * end. So no worker may go unattended: not while we wait for such an answer ourselves, and not
 * once it is idle.
 */

/* ucp_ep_destroy would wait too, but progress only this worker while it does. */
static void _winfo_close_endpoints(opal_common_ucx_winfo_t *winfo)
{
    /* Without threads the endpoints belong to the component, and outlive the window. */
    if (!opal_common_ucx_thread_enabled) {
        return;
    }

    for (size_t i = 0; i < winfo->comm_size; i++) {
        ucs_status_ptr_t request;

        if (NULL == winfo->endpoints[i]) {
            continue;
        }
        opal_mutex_lock(&winfo->mutex);
        request = ucp_disconnect_nb(winfo->endpoints[i]);
        winfo->endpoints[i] = NULL;
        if (UCS_PTR_IS_PTR(request)) {
            ((opal_common_ucx_request_t *) request)->winfo = winfo;
        }
        opal_mutex_unlock(&winfo->mutex);

        (void) opal_common_ucx_wait_request_mt(request, "ucp_disconnect_nb");
        OPAL_COMMON_UCX_DEBUG_ATOMIC_ADD(opal_common_ucx_ep_counts, -1);
    }
}

/* They take turns, so that the cost does not grow with their number. Hold the pool's mutex. */
static int _wpool_progress_an_idle_worker(opal_common_ucx_wpool_t *wpool)
{
    opal_common_ucx_winfo_t *winfo;
    int completed = 0;

    if (!opal_common_ucx_thread_enabled || opal_list_is_empty(&wpool->idle_workers)) {
        return 0;
    }

    winfo = (opal_common_ucx_winfo_t *) opal_list_remove_first(&wpool->idle_workers);
    opal_list_append(&wpool->idle_workers, &winfo->super);
    /* The caller sees to the default worker. */
    if (winfo != wpool->dflt_winfo && 0 == opal_mutex_trylock(&winfo->mutex)) {
        completed = ucp_worker_progress(winfo->worker);
        opal_mutex_unlock(&winfo->mutex);
    }
    return completed;
}
