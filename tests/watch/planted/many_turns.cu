// Many short messages, which wait for turns where ranks share a GPU without MPS.
#include "planted.h"

static void job() {
    char *sent = on_gpu(MIB), *received = on_gpu(MIB);
    for (int step = 0; step < 3000; step++)
        MPI_Sendrecv(sent, MIB, MPI_CHAR, peer, 0, received, MIB, MPI_CHAR, peer, 0, WORLD, MPI_STATUS_IGNORE);  // FAULT
}
