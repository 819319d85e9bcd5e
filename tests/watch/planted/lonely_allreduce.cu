// Only rank 0 makes a collective call.
#include "planted.h"

static void job() {
    char *data = on_gpu(KIB);
    if (rank == 0 || mended)
        MPI_Allreduce(MPI_IN_PLACE, data, 1, MPI_INT, MPI_SUM, WORLD);  // FAULT
    MPI_Barrier(WORLD);
}
