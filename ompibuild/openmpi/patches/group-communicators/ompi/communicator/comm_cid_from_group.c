/*
 * $COPYRIGHT$
 *
 * Additional copyrights may follow
 *
 * $HEADER$
 */

/*
 * An ordinary CID for a communicator that is made from groups, and so has no parent.
 * Included by comm_cid.c.
 *
 * pml/ucx has no extended CIDs. But it keeps no state for a communicator, so the members can
 * talk on a stand-in parent, whose CID is one that is never handed out, and run the algorithm
 * of MPI_Comm_create_group there. That needs nothing of the launcher.
 */

#include "ompi/instance/instance.h"

static bool ompi_comm_can_agree_without_parent(void)
{
    return !mca_pml_base_supports_extended_cid()
           && 0 == strcmp("ucx", mca_pml_base_selected_component.pmlm_version.mca_component_name);
}

/* FNV-1a */
static uint64_t ompi_comm_hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; ++i) {
        hash = (hash ^ ((const unsigned char *) bytes)[i]) * UINT64_C(0x100000001b3);
    }
    return hash;
}

/* All stand-in parents have one CID, so the tag keeps apart what threads create at once. */
static int ompi_comm_agreement_tag(ompi_group_t *members, const char *string_tag)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);

    if (NULL != string_tag) {
        hash = ompi_comm_hash_bytes(hash, string_tag, strlen(string_tag));
    }
    for (int rank = 0; rank < ompi_group_size(members); ++rank) {
        opal_process_name_t name = ompi_group_get_proc_name(members, rank);
        hash = ompi_comm_hash_bytes(hash, &name.vpid, sizeof(name.vpid));
    }
    return (int) (hash % (uint64_t) mca_pml.pml_max_tag);
}

/* Every process of comm, in an order that both sides of an intercommunicator agree on. */
static int ompi_comm_all_members(ompi_communicator_t *comm, ompi_group_t **members)
{
    ompi_group_t *local = comm->c_local_group, *remote = comm->c_remote_group;

    if (OMPI_COMM_IS_INTRA(comm)) {
        OBJ_RETAIN(local);
        *members = local;
        return OMPI_SUCCESS;
    }
    if (0 < opal_compare_proc(ompi_group_get_proc_name(local, 0),
                              ompi_group_get_proc_name(remote, 0))) {
        return ompi_group_union(remote, local, members);
    }
    return ompi_group_union(local, remote, members);
}

/* The whole job, if that holds all members: a rank then names one sender in every agreement. */
static int ompi_comm_parent_group(ompi_group_t *members, ompi_group_t **parent)
{
    for (int rank = 0; rank < ompi_group_size(members); ++rank) {
        if (OMPI_PROC_MY_NAME->jobid != ompi_group_get_proc_name(members, rank).jobid) {
            OBJ_RETAIN(members);
            *parent = members;
            return OMPI_SUCCESS;
        }
    }
    return ompi_group_from_pset(members->grp_instance, "mpi://WORLD", parent);
}

/* A communicator with no CID and no collectives. It takes over the reference to the group. */
static ompi_communicator_t *ompi_comm_stand_in(ompi_group_t *group)
{
    /* The constructor leaves fields unset that the destructor reads. */
    ompi_communicator_t *comm = calloc(1, sizeof(*comm));

    if (NULL == comm) {
        OBJ_RELEASE(group);
        return NULL;
    }
    OBJ_CONSTRUCT(comm, ompi_communicator_t);
    OBJ_RETAIN(group);
    comm->c_local_group = comm->c_remote_group = group;
    comm->c_my_rank = ompi_group_rank(group);
    comm->error_handler = NULL; /* the constructor took no reference to it */
    return comm;
}

static void ompi_comm_release_stand_in(ompi_communicator_t *comm)
{
    if (NULL != comm) {
        /* It owns no CID, so its destructor must not give one back. */
        comm->c_index = MPI_UNDEFINED;
        OBJ_RELEASE(comm);
    }
}

static void ompi_comm_take_cid(ompi_communicator_t *comm, const ompi_communicator_t *from)
{
    comm->c_flags |= OMPI_COMM_GLOBAL_INDEX;
    comm->c_index = from->c_index;
    comm->c_contextid = from->c_contextid;
    /* MPI_Intercomm_create_from_groups derives a string tag from the block. */
    ompi_comm_extended_cid_block_initialize(&comm->c_contextidb, 0, 0, 0);
#if OPAL_ENABLE_FT_MPI
    comm->c_epoch = from->c_epoch;
#endif
    opal_pointer_array_set_item(&ompi_mpi_communicators, comm->c_index, comm);
}

static int ompi_comm_agree_without_parent(ompi_communicator_t *newcomm, const char *string_tag)
{
    ompi_communicator_t *child, *parent;
    ompi_group_t *members, *parent_group;
    int rc, tag;

    rc = ompi_comm_all_members(newcomm, &members);
    if (OMPI_SUCCESS != rc) {
        return rc;
    }
    rc = ompi_comm_parent_group(members, &parent_group);
    if (OMPI_SUCCESS != rc) {
        OBJ_RELEASE(members);
        return rc;
    }

    tag = ompi_comm_agreement_tag(members, string_tag);
    child = ompi_comm_stand_in(members);
    parent = ompi_comm_stand_in(parent_group);
    if (NULL == child || NULL == parent) {
        rc = OMPI_ERR_OUT_OF_RESOURCE;
    } else {
        parent->c_flags |= OMPI_COMM_GLOBAL_INDEX;
        parent->c_index = mca_pml.pml_max_contextid;
        rc = ompi_comm_nextcid(child, parent, NULL, &tag, NULL, false, OMPI_COMM_CID_GROUP);
    }
    if (OMPI_SUCCESS == rc) {
        ompi_comm_take_cid(newcomm, child);
    }

    ompi_comm_release_stand_in(child);
    ompi_comm_release_stand_in(parent);
    return rc;
}
