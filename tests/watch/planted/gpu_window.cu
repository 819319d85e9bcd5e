// A window on GPU memory, which needs UCX.
#include "planted.h"

static void job() {
    char *data = mended ? (char *)calloc(2, KIB) : on_gpu(2 * KIB);
    MPI_Win window;
    MPI_Win_create(data, KIB, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(data + KIB, KIB, MPI_CHAR, peer, 0, KIB, MPI_CHAR, window);  // FAULT
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
}
