// The kernel that overlaps a halo exchange is one column too wide. Neither form waits for it.
#include "planted.h"

static void job() {
    const int side = 4 * KIB;
    char *grid = on_gpu(side * side);
    MPI_Datatype column;
    MPI_Type_vector(side, 1, side, MPI_CHAR, &column);
    MPI_Type_commit(&column);
    for (int step = 1; step < 3; step++) {
        int first = mended ? 2 : 1;
        fill_rows(grid + first, side - first, side, side, step, 100, stream);
        MPI_Sendrecv(grid + 1, 1, column, peer, 0, grid, 1, column, peer, 0, WORLD, MPI_STATUS_IGNORE);  // FAULT
        cudaStreamSynchronize(stream);
    }
}
