// A kernel that clears a buffer still runs when a receive is posted into it.
#include "planted.h"

static void job() {
    char *sent = on_gpu(KIB), *received = on_gpu(KIB);
    MPI_Request request;
    fill_slowly(received, KIB, -1, stream);
    if (mended) cudaStreamSynchronize(stream);
    MPI_Irecv(received, KIB, MPI_CHAR, peer, 0, WORLD, &request);  // FAULT
    MPI_Send(sent, KIB, MPI_CHAR, peer, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}
