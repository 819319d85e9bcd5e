// A kernel writes a block of an Alltoallv; in the mended form, only the gap before it.
#include "planted.h"

static void job() {
    char *sent = on_gpu(4 * KIB), *received = on_gpu(4 * KIB);
    int counts[] = {KIB, KIB}, displacements[] = {0, 3 * KIB};
    MPI_Request request;
    fill_slowly(sent + KIB, 2 * KIB + !mended, 1, stream);
    MPI_Ialltoallv(sent, counts, displacements, MPI_CHAR, received, counts, displacements, MPI_CHAR, WORLD, &request);  // FAULT
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}
