// The data is staged by hand, and sent before it has reached the pinned buffer.
#include "planted.h"

static void job() {
    char *pinned;
    cudaMallocHost((void **)&pinned, (size_t)KIB);
    memset(pinned, 0, KIB);
    if (rank == 0) fill_slowly(pinned, KIB, 1, stream);
    if (mended) cudaStreamSynchronize(stream);
    MPI_Bcast(pinned, KIB, MPI_CHAR, 0, WORLD);  // FAULT
    MPI_Barrier(WORLD);
}
