/*
 * $COPYRIGHT$
 *
 * Additional copyrights may follow
 *
 * $HEADER$
 */

/*
 * The thread level of a session under pml/ucx. Included by instance.c.
 *
 * UCX's workers are made once, by whatever starts MPI, and keep their thread mode. If that is a
 * session, they are safe for threads. If it is MPI_Init, they have the level that it asked for.
 */

/* A session may get less than it asks for, and MPI_Session_get_info must then say so. */
static void ompi_instance_record_thread_level(ompi_instance_t *instance, int asked)
{
    static bool workers_are_safe;

    if (1 == ompi_instance_count) {
        workers_are_safe = ompi_mpi_thread_multiple
                           || OMPI_MPI_STATE_NOT_INITIALIZED == ompi_mpi_state;
    } else if (MPI_THREAD_MULTIPLE == asked && !workers_are_safe && NULL != instance->super.s_info
               && 0 == strcmp("ucx",
                              mca_pml_base_selected_component.pmlm_version.mca_component_name)) {
        opal_info_set(instance->super.s_info, "thread_level",
                      MPI_THREAD_SERIALIZED == ompi_mpi_thread_provided ? "MPI_THREAD_SERIALIZED"
                      : MPI_THREAD_FUNNELED == ompi_mpi_thread_provided ? "MPI_THREAD_FUNNELED"
                                                                        : "MPI_THREAD_SINGLE");
    }
}
