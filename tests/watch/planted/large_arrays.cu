// Slices of arrays that together exceed the IPC cache.
#include "planted.h"

static void job() {
    char *arrays[4], *sent = on_gpu(MIB);
    for (auto &array : arrays) array = on_gpu(mended ? MIB : 1024L * MIB);
    for (int step = 0; step < 200; step++)
        MPI_Sendrecv(sent, MIB, MPI_CHAR, peer, 0, arrays[step % 4], MIB, MPI_CHAR, peer, 0, WORLD, MPI_STATUS_IGNORE);  // FAULT
}
