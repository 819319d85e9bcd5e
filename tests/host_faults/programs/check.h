/* What the programs share. Each prints "right" once, from rank 0, if all went well. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                                 \
    do {                                                                                 \
        if (!(condition)) {                                                              \
            fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition);    \
            exit(1);                                                                     \
        }                                                                                \
    } while (0)

static inline int rank_in(MPI_Comm comm)
{
    int rank;
    MPI_Comm_rank(comm, &rank);
    return rank;
}

static inline int size_of(MPI_Comm comm)
{
    int size;
    MPI_Comm_size(comm, &size);
    return size;
}

/* A small send is finished at once, and a large one is not. */
static inline void check_ring(MPI_Comm comm)
{
    int rank = rank_in(comm), size = size_of(comm), left = (rank + size - 1) % size;
    for (int count = 1; count <= 1 << 18; count <<= 6) {
        int *out = malloc(count * sizeof(int)), *in = calloc(count, sizeof(int));
        MPI_Request requests[2];
        for (int i = 0; i < count; i++) out[i] = rank + i;
        MPI_Irecv(in, count, MPI_INT, left, 0, comm, &requests[0]);
        MPI_Isend(out, count, MPI_INT, (rank + 1) % size, 0, comm, &requests[1]);
        CHECK(MPI_SUCCESS == MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
        for (int i = 0; i < count; i++) CHECK(in[i] == left + i);
        free(out);
        free(in);
    }
}

static inline void check_sum(MPI_Comm comm)
{
    enum { COUNT = 1100 };
    int size = size_of(comm), mine[COUNT], sum[COUNT] = {0};
    for (int i = 0; i < COUNT; i++) mine[i] = rank_in(comm) + i;
    MPI_Allreduce(mine, sum, COUNT, MPI_INT, MPI_SUM, comm);
    for (int i = 0; i < COUNT; i++) CHECK(sum[i] == size * (size - 1) / 2 + size * i);
}

/* Every rank puts a number into its own slot of every rank's window. */
static inline void check_window(MPI_Comm comm)
{
    int rank = rank_in(comm), size = size_of(comm), mine = 100 + rank;
    int *slots = calloc(size, sizeof(int));
    MPI_Win window;
    MPI_Win_create(slots, size * sizeof(int), sizeof(int), MPI_INFO_NULL, comm, &window);
    MPI_Win_fence(0, window);
    for (int peer = 0; peer < size; peer++) MPI_Put(&mine, 1, MPI_INT, peer, rank, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    for (int peer = 0; peer < size; peer++) CHECK(slots[peer] == 100 + peer);
    free(slots);
}

static inline void say_right(MPI_Comm comm)
{
    MPI_Barrier(comm);
    if (rank_in(comm) == 0) puts("right");
}
