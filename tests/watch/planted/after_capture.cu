// A message during a graph's capture must not spoil it, and a later race must still be found.
#include "planted.h"

static void job() {
    char *data = on_gpu(KIB), *pinned;
    cudaGraph_t graph;
    cudaMallocHost((void **)&pinned, (size_t)KIB);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    MPI_Bcast(pinned, 1, MPI_CHAR, 0, WORLD);
    if (cudaStreamEndCapture(stream, &graph)) abort();
    fill_slowly(data, KIB, 1, stream);
    if (mended) cudaStreamSynchronize(stream);
    MPI_Bcast(data, KIB, MPI_CHAR, 0, WORLD);  // FAULT
    MPI_Barrier(WORLD);
}
