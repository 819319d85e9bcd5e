// Rank 0 sends what a kernel on a non-blocking stream has yet to write.
#include "planted.h"

static void job() {
    char *data = on_gpu(MIB);
    if (rank == 0) {
        fill_slowly(data, MIB, 1, stream);
        if (mended) cudaStreamSynchronize(stream);
        MPI_Send(data, MIB, MPI_CHAR, 1, 0, WORLD);  // FAULT
    } else {
        MPI_Recv(data, MIB, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(WORLD);
}
