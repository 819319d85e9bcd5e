/*
 * $COPYRIGHT$
 *
 * Additional copyrights may follow
 *
 * $HEADER$
 */

/*
 * Containers that share System V IPC, and not their process ids. Included by common_ucx.c.
 *
 * UCX's sysv transport takes such a peer for reachable, and then fails to connect, because it
 * looks for the peer's process in /proc. The other transports check for this. Within one
 * container sysv is worth keeping, since it needs no room in /dev/shm.
 */

#include "common_ucx_containers.h"
#include "opal/util/proc.h"

#include <sys/stat.h>

#define PID_NAMESPACE_KEY "opal.common.ucx.pid_namespace"
/* The kernel's PROC_PID_INIT_INO: the namespace of processes that are in no container. */
#define HOST_PID_NAMESPACE UINT64_C(0xeffffffc)

static bool job_is_in_one_container = false;

static uint64_t my_pid_namespace(void)
{
    struct stat status;

    return 0 == stat("/proc/self/ns/pid", &status) ? (uint64_t) status.st_ino : HOST_PID_NAMESPACE;
}

static bool local_peers_are_in(uint64_t pid_namespace)
{
    opal_process_name_t peer = {.jobid = OPAL_PROC_MY_NAME.jobid, .vpid = OPAL_VPID_WILDCARD};
    char *list = NULL, **ranks;
    bool same = true;
    int rc;

    OPAL_MODEX_RECV_VALUE_OPTIONAL(rc, PMIX_LOCAL_PEERS, &peer, &list, PMIX_STRING);
    if (PMIX_SUCCESS != rc || NULL == list) {
        return false;
    }
    ranks = opal_argv_split(list, ',');
    for (int i = 0; same && i < opal_argv_count(ranks); ++i) {
        uint64_t theirs = 0, *where = &theirs;

        peer.vpid = (opal_vpid_t) strtoul(ranks[i], NULL, 10);
        OPAL_MODEX_RECV_VALUE(rc, PID_NAMESPACE_KEY, &peer, &where, PMIX_UINT64);
        same = PMIX_SUCCESS == rc && theirs == pid_namespace;
    }
    opal_argv_free(ranks);
    free(list);
    return same;
}

/* UCX takes a transport with too few endpoints only if no other reaches the peer. Unlike a
 * change of UCX_TLS, this holds whatever list the user or the site has given. */
static void make_sysv_the_last_resort(ucp_config_t *config)
{
    ucs_status_t status = ucp_config_modify(config, "SYSV_MAX_NUM_EPS", "0");

    MCA_COMMON_UCX_VERBOSE(1, "avoiding sysv, since peers may be in other containers: %s",
                           ucs_status_string(status));
}

void opal_common_ucx_fit_to_local_containers(ucp_config_t *config)
{
    uint64_t mine = my_pid_namespace();
    int rc;

    if (0 < opal_process_info.num_local_peers) {
        OPAL_MODEX_SEND_VALUE(rc, PMIX_LOCAL, PID_NAMESPACE_KEY, &mine, PMIX_UINT64);
        if (PMIX_SUCCESS == rc) {
            (void) PMIx_Commit();
        }
    }
    if (HOST_PID_NAMESPACE == mine) {
        return;
    }
    /* A process that is alone gets its local peers by spawning or connecting, from anywhere. */
    if (0 < opal_process_info.num_local_peers && local_peers_are_in(mine)) {
        job_is_in_one_container = opal_process_info.num_local_peers + 1
                                  == opal_process_info.num_procs;
    } else {
        make_sysv_the_last_resort(config);
    }
}

void opal_common_ucx_fit_to_all_containers(ucp_config_t *config)
{
    if (!job_is_in_one_container && HOST_PID_NAMESPACE != my_pid_namespace()) {
        make_sysv_the_last_resort(config);
    }
}
