/* Communicators from groups, after MPI_Init. It needs 3 ranks or more. */
#include "check.h"
#include <pthread.h>

static MPI_Group world;

static MPI_Comm from_group(MPI_Group group, const char *tag)
{
    MPI_Comm comm;
    MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    return comm;
}

/* Every pair uses one tag, and the ranks differ in which context ids they have free. */
static void check_pairs(int rank, int size)
{
    MPI_Comm own[size], pairs[size];
    for (int i = 0; i < rank; i++) MPI_Comm_dup(MPI_COMM_SELF, &own[i]);
    for (int peer = 0; peer < size; peer++) {
        int ranks[2] = {rank > peer ? rank : peer, rank > peer ? peer : rank};
        MPI_Group pair;
        MPI_Group_incl(world, peer == rank ? 1 : 2, ranks, &pair);
        pairs[peer] = from_group(pair, "pair");
        MPI_Group_free(&pair);
    }
    for (int peer = 0; peer < size; peer++) {
        check_ring(pairs[peer]);
        MPI_Comm_free(&pairs[peer]);
    }
    for (int i = 0; i < rank; i++) MPI_Comm_free(&own[i]);
}

static void check_intercommunicator(int rank, int size)
{
    MPI_Group sides[2];
    MPI_Comm inter, merged;
    int last = size - 1, side = rank == last, one = 1, others;
    MPI_Group_excl(world, 1, &last, &sides[0]);
    MPI_Group_incl(world, 1, &last, &sides[1]);
    MPI_Intercomm_create_from_groups(sides[side], side ? 0 : 1, sides[!side], side ? 1 : 0, "inter",
                                     MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &inter);
    MPI_Allreduce(&one, &others, 1, MPI_INT, MPI_SUM, inter);
    CHECK(others == (side ? size - 1 : 1));
    MPI_Intercomm_merge(inter, side, &merged);
    CHECK(rank_in(merged) == rank);
    check_sum(merged);
    MPI_Comm_free(&merged);
    MPI_Comm_free(&inter);
}

static void *create_many(void *tag)
{
    for (int i = 0; i < 5; i++) {
        MPI_Comm comm = from_group(world, tag);
        char heard[2];
        strcpy(heard, tag);
        MPI_Bcast(heard, 2, MPI_CHAR, 0, comm);
        CHECK(strcmp(heard, tag) == 0);
        MPI_Comm_free(&comm);
    }
    return NULL;
}

int main(void)
{
    int provided;
    pthread_t other;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    check_pairs(rank_in(MPI_COMM_WORLD), size_of(MPI_COMM_WORLD));
    check_intercommunicator(rank_in(MPI_COMM_WORLD), size_of(MPI_COMM_WORLD));
    pthread_create(&other, NULL, create_many, "a");
    create_many("b");
    pthread_join(other, NULL);
    say_right(MPI_COMM_WORLD);
    return MPI_Finalize();
}
