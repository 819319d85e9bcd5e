/* Messages, a reduction and a window. With a number, also two shared windows of that many MiB. */
#include "check.h"

/* More messages than a transport has buffers for arrive before anyone asks for them. */
static void check_flood(MPI_Comm comm)
{
    enum { MESSAGES = 1500, COUNT = 1000 };
    static int numbers[MESSAGES][COUNT];
    static MPI_Request requests[MESSAGES];
    int rank = rank_in(comm), size = size_of(comm), got[COUNT];
    for (int i = 0; i < MESSAGES; i++) {
        numbers[i][COUNT - 1] = i;
        MPI_Isend(numbers[i], COUNT, MPI_INT, (rank + 1) % size, 1, comm, &requests[i]);
    }
    MPI_Barrier(comm);
    for (int i = 0; i < MESSAGES; i++) {
        MPI_Recv(got, COUNT, MPI_INT, (rank + size - 1) % size, 1, comm, MPI_STATUS_IGNORE);
        CHECK(got[COUNT - 1] == i);
    }
    MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
}

static void check_shared_windows(MPI_Comm comm, MPI_Aint bytes)
{
    MPI_Win windows[2];
    char *memory[2];
    int unit, first = rank_in(comm) == 0;
    for (int i = 0; i < 2; i++) {
        MPI_Win_allocate_shared(first ? bytes : 0, 1, MPI_INFO_NULL, comm, &memory[i], &windows[i]);
        MPI_Win_shared_query(windows[i], 0, &bytes, &unit, &memory[i]);
    }
    for (int i = 0; i < 2; i++) {
        MPI_Win_fence(0, windows[i]);
        if (first) memset(memory[i], 1 + i, bytes);
        MPI_Win_fence(0, windows[i]);
        CHECK(memory[i][0] == 1 + i && memory[i][bytes - 1] == 1 + i);
    }
    for (int i = 0; i < 2; i++) MPI_Win_free(&windows[i]);
}

int main(int argc, char **argv)
{
    MPI_Init(NULL, NULL);
    check_ring(MPI_COMM_WORLD);
    check_sum(MPI_COMM_WORLD);
    check_window(MPI_COMM_WORLD);
    check_flood(MPI_COMM_WORLD);
    if (argc > 1) check_shared_windows(MPI_COMM_WORLD, (MPI_Aint) atoi(argv[1]) << 20);
    say_right(MPI_COMM_WORLD);
    return MPI_Finalize();
}
