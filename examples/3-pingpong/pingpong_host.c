// Ping-pong with buffers in ordinary memory. Needs no GPU.
#include <string.h>

#include "pingpong.h"

static void copy(void *to, const void *from, int bytes) { memcpy(to, from, bytes); }

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    void *buffer = malloc(MAX_BYTES);
    require(buffer != NULL, "out of memory");

    Route route = {"host buffers", buffer, copy, mpi_send, mpi_receive};
    ping_pong(route);

    free(buffer);
    MPI_Finalize();
    return 0;
}
