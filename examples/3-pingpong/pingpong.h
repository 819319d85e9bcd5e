// The ping-pong itself. Its programs differ only in where the buffer is and how it travels.
#pragma once
#include "ranks.h"

#define MAX_BYTES (256 << 20)

typedef struct {
    const char *name;
    void *buffer;                                           // MAX_BYTES, on the host or the GPU
    void (*copy)(void *to, const void *from, int bytes);    // between the buffer and the host
    void (*send)(const void *buffer, int bytes, int peer);
    void (*receive)(void *buffer, int bytes, int peer);
} Route;

static void mpi_send(const void *buffer, int bytes, int peer) {
    MPI_Send(buffer, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
}

static void mpi_receive(void *buffer, int bytes, int peer) {
    MPI_Recv(buffer, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void one_way(Route route, int bytes, int sender) {
    if (my_rank() == sender)
        route.send(route.buffer, bytes, 1 - sender);
    else
        route.receive(route.buffer, bytes, sender);
}

// Each rank fills its buffer with its own pattern; after the message both must hold the sender's.
static void check_one_way(Route route, int bytes, int sender, unsigned *words) {
    unsigned count = bytes / sizeof *words, rank = my_rank();
    for (unsigned i = 0; i < count; i++) words[i] = 2 * i + rank;
    route.copy(route.buffer, words, bytes);
    one_way(route, bytes, sender);
    route.copy(words, route.buffer, bytes);
    for (unsigned i = 0; i < count; i++)
        require(words[i] == 2 * i + sender, "a message arrived with wrong bytes");
}

static void ping_pong(Route route) {
    require(count_ranks() == 2, "ping-pong takes two ranks: ompibuild run -n 2 -- PROGRAM");
    unsigned *words = (unsigned *)malloc(MAX_BYTES);
    require(words != NULL, "out of memory");
    if (my_rank() == 0) printf("%s\n%10s %14s %10s\n", route.name, "bytes", "one way, us", "GB/s");

    const int sizes[] = {8, 64 << 10, 4 << 20, MAX_BYTES}, rounds[] = {100, 100, 20, 2};
    for (int s = 0; s < 4; s++) {
        check_one_way(route, sizes[s], 0, words);  // these two also warm the route up
        check_one_way(route, sizes[s], 1, words);

        MPI_Barrier(MPI_COMM_WORLD);
        double start = MPI_Wtime();
        for (int round = 0; round < rounds[s]; round++) {
            one_way(route, sizes[s], 0);
            one_way(route, sizes[s], 1);
        }
        double seconds = (MPI_Wtime() - start) / (2 * rounds[s]);
        if (my_rank() == 0)
            printf("%10d %14.1f %10.3f\n", sizes[s], seconds * 1e6, sizes[s] / seconds / 1e9);
    }
    if (my_rank() == 0) printf("every byte arrived right\n");
    free(words);
}
