/* Spawned jobs that are still connected in MPI_Finalize: "merge", "window", "dup" or "twice".
 * The children send the last message, or with a second argument the parents do. */
#include <unistd.h>

#include "check.h"

/* The receiver looks only when the sender is long since in MPI_Finalize. */
static void last_message(MPI_Comm inter, int sending)
{
    int number = sending ? 42 : 0;
    if (sending) {
        MPI_Send(&number, 1, MPI_INT, rank_in(inter), 0, inter);
        return;
    }
    usleep(500000);
    MPI_Recv(&number, 1, MPI_INT, rank_in(inter), 0, inter, MPI_STATUS_IGNORE);
    CHECK(number == 42);
}

int main(int argc, char **argv)
{
    MPI_Comm parent, inter[2], other;
    MPI_Init(NULL, NULL);
    MPI_Comm_get_parent(&parent);
    int child = parent != MPI_COMM_NULL;
    int jobs = !child && strcmp(argv[1], "twice") == 0 ? 2 : 1;
    for (int job = 0; job < jobs; job++) {
        inter[job] = parent;
        if (!child) {
            MPI_Comm_spawn(argv[0], argv + 1, size_of(MPI_COMM_WORLD), MPI_INFO_NULL, 0,
                           MPI_COMM_WORLD, &inter[job], MPI_ERRCODES_IGNORE);
        }
    }
    if (strcmp(argv[1], "dup") == 0) MPI_Comm_dup(inter[0], &other);
    if (strcmp(argv[1], "merge") == 0 || strcmp(argv[1], "window") == 0) {
        MPI_Intercomm_merge(inter[0], child, &other);
        check_sum(other);
        if (strcmp(argv[1], "window") == 0) check_window(other);
    }
    for (int job = 0; job < jobs; job++) last_message(inter[job], child == (argc == 2));
    if (!child) say_right(MPI_COMM_WORLD);
    return MPI_Finalize();
}
