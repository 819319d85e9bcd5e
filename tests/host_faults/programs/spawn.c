/* Spawn, merge and add up. With an argument, also a window and a communicator from the group. */
#include "check.h"

int main(int argc, char **argv)
{
    MPI_Comm parent, inter, merged;
    MPI_Init(NULL, NULL);
    MPI_Comm_get_parent(&parent);
    inter = parent;
    if (parent == MPI_COMM_NULL) {
        MPI_Comm_spawn(argv[0], argv + 1, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter,
                       MPI_ERRCODES_IGNORE);
    }
    MPI_Intercomm_merge(inter, parent != MPI_COMM_NULL, &merged);
    check_sum(merged);
    if (argc > 1 && strcmp(argv[1], "window") == 0) check_window(merged);
    if (argc > 1 && strcmp(argv[1], "group") == 0) {
        MPI_Group group;
        MPI_Comm comm;
        MPI_Comm_group(merged, &group);
        MPI_Comm_create_from_group(group, "both", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
        check_sum(comm);
        MPI_Comm_free(&comm);
        MPI_Group_free(&group);
    }
    say_right(merged);
    MPI_Comm_free(&merged);
    MPI_Comm_disconnect(&inter);
    return MPI_Finalize();
}
