// Rank 1 crashes inside MPI, on a buffer that it never allocated.
#include "planted.h"

static void job() {
    char *data = rank == 0 || mended ? (char *)calloc(KIB, 1) : (char *)KIB;
    if (rank == 0)
        MPI_Recv(data, KIB, MPI_CHAR, 1, 0, WORLD, MPI_STATUS_IGNORE);
    else
        MPI_Send(data, KIB, MPI_CHAR, 0, 0, WORLD);  // FAULT
    MPI_Barrier(WORLD);
}
