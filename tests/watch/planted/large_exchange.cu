// Large messages, which a setting of the launch line sends through the host.
#include "planted.h"

static void job() {
    char *sent = on_gpu(32 * MIB), *received = on_gpu(32 * MIB);
    for (int step = 0; step < 40; step++)
        MPI_Sendrecv(sent, 32 * MIB, MPI_CHAR, peer, 0, received, 32 * MIB, MPI_CHAR, peer, 0, WORLD, MPI_STATUS_IGNORE);  // FAULT
}
