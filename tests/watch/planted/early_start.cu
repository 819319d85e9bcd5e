// A persistent send of a column is started too soon, after its type was freed.
#include "planted.h"

static void job() {
    char *grid = on_gpu(KIB * KIB), *column = on_gpu(KIB);
    MPI_Datatype type;
    MPI_Request requests[2];
    MPI_Type_vector(KIB, 1, KIB, MPI_CHAR, &type);
    MPI_Type_commit(&type);
    MPI_Recv_init(column, KIB, MPI_CHAR, peer, 0, WORLD, requests);
    MPI_Send_init(grid, 1, type, peer, 0, WORLD, requests + 1);
    MPI_Type_free(&type);
    for (int step = 1; step < 3; step++) {
        fill_slowly(grid, KIB * KIB, step, stream);
        if (mended) cudaStreamSynchronize(stream);
        MPI_Startall(2, requests);  // FAULT
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Request_free(requests);
    MPI_Request_free(requests + 1);
}
