// A non-blocking reduction on GPU buffers, which an Open MPI without our patches cannot do.
#include "planted.h"

static void job() {
    char *data = mended ? (char *)calloc(KIB, 1) : on_gpu(KIB);
    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, data, 4, MPI_INT, MPI_SUM, WORLD, &request);  // FAULT
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}
