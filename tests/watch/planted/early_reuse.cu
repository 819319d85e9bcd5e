// The next step's kernel overwrites a buffer before the wait for its send.
#include "planted.h"

static void job() {
    char *sent = on_gpu(MIB), *received = on_gpu(MIB);
    MPI_Request requests[2];
    MPI_Irecv(received, MIB, MPI_CHAR, peer, 0, WORLD, requests);
    MPI_Isend(sent, MIB, MPI_CHAR, peer, 0, WORLD, requests + 1);  // FAULT
    if (!mended) fill_slowly(sent, MIB, 1, stream);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    if (mended) fill_slowly(sent, MIB, 1, stream);
}
