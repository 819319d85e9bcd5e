// The default stream still writes the end of a large sum's input.
#include "planted.h"

static void job() {
    char *data = on_gpu(32 * MIB), *sum = on_gpu(32 * MIB);
    fill_slowly(data + 31 * MIB, MIB, 1, 0);
    if (mended) cudaStreamSynchronize((cudaStream_t)0);
    MPI_Allreduce(data, sum, 8 * MIB, MPI_INT, MPI_SUM, WORLD);  // FAULT
    MPI_Barrier(WORLD);
}
