// Hello from every rank. Needs no GPU.
#include "ranks.h"

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);

    char host[MPI_MAX_PROCESSOR_NAME];
    int length;
    MPI_Get_processor_name(host, &length);
    printf("rank %d of %d on %s\n", my_rank(), count_ranks(), host);

    MPI_Finalize();
    return 0;
}
