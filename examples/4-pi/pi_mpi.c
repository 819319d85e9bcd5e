// pi with a master and workers. The master hands out pieces of the interval, one at a time, to
// whichever worker is free. Needs no GPU.    usage: pi_mpi [STRIPS]
#include "pi.h"
#include "ranks.h"

enum { MASTER = 0, PIECES = 64, STOP = -1 };

static double master(void) {
    double total = 0;
    int next_piece = 0, workers = count_ranks() - 1;
    while (workers > 0) {
        double sum;
        MPI_Status status;
        MPI_Recv(&sum, 1, MPI_DOUBLE, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
        total += sum;

        int piece = next_piece < PIECES ? next_piece++ : STOP;
        MPI_Send(&piece, 1, MPI_INT, status.MPI_SOURCE, 0, MPI_COMM_WORLD);
        if (piece == STOP) workers--;
    }
    return total;
}

// Handing in a sum asks for the next piece, so a worker begins by handing in 0.
static void worker(long n) {
    double sum = 0;
    for (;;) {
        int piece;
        MPI_Send(&sum, 1, MPI_DOUBLE, MASTER, 0, MPI_COMM_WORLD);
        MPI_Recv(&piece, 1, MPI_INT, MASTER, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (piece == STOP) return;
        sum = add_heights(n * piece / PIECES, n * (piece + 1) / PIECES, n);
    }
}

int main(int argc, char **argv) {
    long n = count_strips(argc, argv);
    MPI_Init(&argc, &argv);
    require(count_ranks() >= 2, "a master needs a worker: ompibuild run -n 2 -- PROGRAM");

    int status = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    if (my_rank() == MASTER) {
        double start = now();
        double pi = master() / n;
        status = report(pi, n, now() - start);
    } else {
        worker(n);
    }

    MPI_Finalize();
    return status;
}
