// An operator of the program's own takes a reduction to the CPU.
#include "planted.h"

static void add(void *in, void *sum, int *count, MPI_Datatype *) {
    for (int i = 0; i < *count; i++) ((int *)sum)[i] += ((int *)in)[i];
}

static void job() {
    char *data = on_gpu(16 * MIB);
    MPI_Op op = MPI_SUM;
    if (!mended) MPI_Op_create(add, 1, &op);
    for (int step = 0; step < 10; step++)
        MPI_Allreduce(MPI_IN_PLACE, data, 4 * MIB, MPI_INT, op, WORLD);  // FAULT
}
