/* What the library asks of Open MPI. None of it sends a message. */
#include "watch.h"

enum { MPI_CART = 1, MPI_GRAPH = 2, MPI_DIST_GRAPH = 3 };
/* Open MPI translates ranks in quadratic time. */
enum { MOST_TRANSLATED = 4096, CACHED_COMMUNICATORS = 256, MEMBERS_BYTES = 200 };

struct mpi mpi;
static struct {
    int (*Comm_rank)(word, int *), (*Comm_size)(word, int *), (*Comm_test_inter)(word, int *);
    int (*Comm_group)(word, word *), (*Comm_remote_group)(word, word *), (*Comm_get_parent)(word *);
    int (*Group_size)(word, int *), (*Group_free)(word *);
    int (*Group_translate_ranks)(word, int, const int *, word, int *);
    int (*Topo_test)(word, int *), (*Cartdim_get)(word, int *), (*Graph_neighbors_count)(word, int, int *);
    int (*Dist_graph_neighbors_count)(word, int *, int *, int *), (*Cart_shift)(word, int, int, int *, int *);
} ask;
static struct communicator world, cached[CACHED_COMMUNICATORS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* A program that names a handle has the copy of it that counts. */
static void *variable(const char *name) { return dlsym(RTLD_DEFAULT, name) ?: next_symbol(name); }

/* False for another kind of MPI, whose handles and constants differ. */
int load_mpi(void)
{
    mpi.real16 = variable("ompi_mpi_real16");
#define FIND(table, name) (table.name = next_symbol("PMPI_" #name))
    return (mpi.world = variable("ompi_mpi_comm_world")) && (mpi.null_comm = variable("ompi_mpi_comm_null"))
           && (mpi.null_type = variable("ompi_mpi_datatype_null")) && FIND(mpi, Type_size_x)
           && FIND(mpi, Type_get_extent) && FIND(mpi, Type_get_true_extent) && FIND(mpi, Type_contiguous)
           && FIND(mpi, Type_commit) && FIND(mpi, Type_free) && FIND(mpi, Op_c2f) && FIND(mpi, Pack)
           && FIND(ask, Comm_rank) && FIND(ask, Comm_size) && FIND(ask, Comm_test_inter)
           && FIND(ask, Comm_group) && FIND(ask, Comm_remote_group) && FIND(ask, Comm_get_parent)
           && FIND(ask, Group_size) && FIND(ask, Group_free) && FIND(ask, Group_translate_ranks)
           && FIND(ask, Topo_test) && FIND(ask, Cartdim_get) && FIND(ask, Graph_neighbors_count)
           && FIND(ask, Dist_graph_neighbors_count) && FIND(ask, Cart_shift);
#undef FIND
}

/* The start of mca_base_component_2_1_0_t in opal/mca/mca.h, which 4.1 and 5.0 share. */
struct component { int mca[3]; char project[16]; int release[3]; char type[32]; int api[3]; char name[64]; };

void note_mpi_started(int has_world)
{
    const struct component *pml = variable("mca_pml_base_selected_component");
    char members[32];
    word parent;
    if (pml && pml->mca[0] == 2 && pml->mca[1] == 1)
        record->header.pml = store_text(pml->name);
    if (!has_world)
        return;
    ask.Comm_rank(mpi.world, &world.rank);
    ask.Comm_size(mpi.world, &world.size);
    ask.Comm_get_parent(&parent);
    snprintf(members, sizeof members, "0:%d:1", world.size - 1);
    world.members = store_text(members);
    world.handle = mpi.world;
    record->header.rank = world.rank;
    record->header.size = world.size;
    record->header.spawned = parent != mpi.null_comm;
}

/* A session may follow, whose communicators can get the old addresses. */
void note_mpi_ended(int had_world)
{
    if (had_world)
        world = (struct communicator){0};
    pthread_mutex_lock(&lock);
    for (int i = 0; i < CACHED_COMMUNICATORS; i++)
        cached[i].handle = NULL;
    pthread_mutex_unlock(&lock);
}

static int ascending(const void *one, const void *other) { return *(const int *) one - *(const int *) other; }

/* Sorts `ranks`. Empty if one is of another job, or if the list would be long. */
static text store_members(int *ranks, int count)
{
    char list[MEMBERS_BYTES + 40] = "";
    qsort(ranks, count, sizeof *ranks, ascending);
    for (int first = 0, last; first < count; first = last + 1) {
        int step = first + 1 < count ? ranks[first + 1] - ranks[first] : 1;
        for (last = first; last + 1 < count && ranks[last + 1] - ranks[last] == step;)
            last++;
        if (ranks[first] < 0 || strlen(list) > MEMBERS_BYTES)
            return 0;
        sprintf(list + strlen(list), ",%d:%d:%d", ranks[first], ranks[last], step);
    }
    return store_text(list + 1);
}

/* `size` and `world_ranks` are of the group that its messages go to. */
static struct communicator examine(word handle)
{
    struct communicator comm = {handle};
    word group, everyone;
    ask.Comm_rank(handle, &comm.rank);
    ask.Comm_test_inter(handle, &comm.is_inter);
    if ((comm.is_inter ? ask.Comm_remote_group : ask.Comm_group)(handle, &group))
        return (struct communicator){0};
    ask.Group_size(group, &comm.size);
    if (world.handle && comm.size <= MOST_TRANSLATED
        && (comm.world_ranks = malloc(comm.size * sizeof(int)))) {
        int ranks[comm.size];
        for (int rank = 0; rank < comm.size; rank++)
            ranks[rank] = rank;
        ask.Comm_group(mpi.world, &everyone);
        ask.Group_translate_ranks(group, comm.size, ranks, everyone, comm.world_ranks);
        ask.Group_free(&everyone);
        memcpy(ranks, comm.world_ranks, sizeof ranks);
        comm.members = comm.is_inter ? 0 : store_members(ranks, comm.size);
    }
    ask.Group_free(&group);
    return comm;
}

static struct communicator *slot_of(word handle)
{
    return cached + hash_of((uintptr_t) handle) % CACHED_COMMUNICATORS;
}

/* Under the lock. A communicator takes the slot of another that hashes alike. */
static struct communicator *cached_communicator(word handle)
{
    struct communicator *slot = slot_of(handle);
    if (slot->handle != handle) {
        free(slot->world_ranks);
        *slot = examine(handle);
    }
    return slot;
}

/* All zeros for a null handle, of which MPI itself is to complain. */
struct communicator communicator_of(word handle)
{
    if (!handle || handle == mpi.null_comm)
        return (struct communicator){0};
    if (handle == mpi.world)
        return world;
    pthread_mutex_lock(&lock);
    struct communicator comm = *cached_communicator(handle);
    pthread_mutex_unlock(&lock);
    comm.world_ranks = NULL; /* Another thread may free them. */
    return comm;
}

void forget_communicator(word handle)
{
    pthread_mutex_lock(&lock);
    if (slot_of(handle)->handle == handle)
        slot_of(handle)->handle = NULL;
    pthread_mutex_unlock(&lock);
}

int world_rank(const struct communicator *comm, int rank)
{
    if (rank == MPI_ANY_SOURCE || rank == MPI_PROC_NULL)
        return rank == MPI_ANY_SOURCE ? ANY_RANK : NO_RANK;
    if (rank < 0 || rank >= comm->size)
        return UNKNOWN_RANK;
    if (comm->handle == mpi.world)
        return rank;
    pthread_mutex_lock(&lock);
    const int *ranks = cached_communicator(comm->handle)->world_ranks;
    int found = ranks && ranks[rank] >= 0 ? ranks[rank] : UNKNOWN_RANK;
    pthread_mutex_unlock(&lock);
    return found;
}

int count_neighbours(word comm, enum blocks which, int *has_null)
{
    int topology = 0, sources = 0, targets = 0, other;
    ask.Topo_test(comm, &topology);
    if (topology == MPI_CART && !ask.Cartdim_get(comm, &other))
        sources = targets = 2 * other;
    for (int axis = 0, before, after; axis < sources / 2 && !ask.Cart_shift(comm, axis, 1, &before, &after); axis++)
        *has_null |= before == MPI_PROC_NULL || after == MPI_PROC_NULL;
    if (topology == MPI_GRAPH && !ask.Comm_rank(comm, &other) && !ask.Graph_neighbors_count(comm, other, &sources))
        targets = sources;
    if (topology == MPI_DIST_GRAPH)
        ask.Dist_graph_neighbors_count(comm, &sources, &targets, &other);
    return which == SOURCES ? sources : targets;
}
