/* The argument says who uses windows: single, multiple (one thread, as in mpi4py) or threads. */
#include "check.h"
#include <pthread.h>

static void *use_windows(void *comm)
{
    for (int i = 0; i < 10; i++) check_window(*(MPI_Comm *) comm);
    return NULL;
}

static void *add_one(void *window)
{
    int one = 1, peer = (rank_in(MPI_COMM_WORLD) + 1) % size_of(MPI_COMM_WORLD);
    MPI_Accumulate(&one, 1, MPI_INT, peer, 0, 1, MPI_INT, MPI_SUM, *(MPI_Win *) window);
    MPI_Win_flush(peer, *(MPI_Win *) window);
    return NULL;
}

/* Threads share a window, and end before it is freed. */
static void check_shared_by_threads(void)
{
    int total = 0;
    pthread_t threads[2];
    MPI_Win window;
    MPI_Win_create(&total, sizeof total, sizeof total, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_lock_all(0, window);
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, add_one, &window);
        for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
    }
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    CHECK(total == 6);
}

/* Rank 0 is only a target of rank 1, which then has no window while rank 0 uses another. */
static void check_peer_without_window(int rank)
{
    int slot = 0, seven = 7;
    MPI_Comm others;
    MPI_Win window;
    MPI_Comm_split(MPI_COMM_WORLD, rank == 1, 0, &others);
    MPI_Win_create(&slot, sizeof slot, sizeof slot, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    if (rank == 1) MPI_Put(&seven, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    CHECK(slot == (rank == 0 ? 7 : 0));
    if (rank != 1) check_window(others);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Comm_free(&others);
}

int main(int argc, char **argv)
{
    const char *who = argv[argc - 1];
    int provided, level = strcmp(who, "single") == 0 ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE;
    MPI_Comm comms[2];
    MPI_Init_thread(NULL, NULL, level, &provided);
    for (int i = 0; i < 2; i++) MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    check_peer_without_window(rank_in(MPI_COMM_WORLD));
    use_windows(&comms[0]);
    if (strcmp(who, "threads") == 0) {
        pthread_t other;
        pthread_create(&other, NULL, use_windows, &comms[1]);
        use_windows(&comms[0]);
        pthread_join(other, NULL);
        check_shared_by_threads();
    }
    say_right(MPI_COMM_WORLD);
    return MPI_Finalize();
}
