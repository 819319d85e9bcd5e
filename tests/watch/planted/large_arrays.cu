// Slices of arrays that together exceed the IPC cache.
#include "planted.h"

static void job() {
    char *arrays[4], *received = on_gpu(MIB);
    for (auto &array : arrays) array = on_gpu(mended ? MIB : 1024L * MIB);
    for (int step = 0; step < 200; step++)
        MPI_Sendrecv(arrays[step % 4], MIB, MPI_CHAR, peer, 0, received, MIB, MPI_CHAR, peer, 0, WORLD, MPI_STATUS_IGNORE);  // FAULT
}
