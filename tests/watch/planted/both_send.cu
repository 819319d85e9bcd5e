// Both ranks send first, and the messages are too large to be buffered.
#include "planted.h"

static void job() {
    char *sent = on_gpu(MIB), *received = on_gpu(MIB);
    if (mended) {
        MPI_Sendrecv(sent, MIB, MPI_CHAR, peer, 0, received, MIB, MPI_CHAR, peer, 0, WORLD, MPI_STATUS_IGNORE);
    } else {
        MPI_Send(sent, MIB, MPI_CHAR, peer, 0, WORLD);  // FAULT
        MPI_Recv(received, MIB, MPI_CHAR, peer, 0, WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(WORLD);
}
