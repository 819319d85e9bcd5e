// Rank 1 has all the work.
#include "planted.h"

static void job() {
    char *data = on_gpu(KIB);
    for (int step = 0; step < 4; step++) {
        usleep(mended ? 50000 : rank * 400000);
        MPI_Allreduce(MPI_IN_PLACE, data, 1, MPI_INT, MPI_SUM, WORLD);  // FAULT
    }
}
