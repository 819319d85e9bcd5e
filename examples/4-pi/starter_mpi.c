// Exercise: pi with no master. Every rank adds up its own strips, and MPI adds up the ranks.
#include "pi.h"
#include "ranks.h"

// The area of this rank's strips. Each of the strips 0 to n - 1 belongs to exactly one rank.
static double my_share(long n, int rank, int ranks) {
    // TODO 1: choose this rank's strips, and return their area. pi.h has add_heights(),
    // and each strip is 1 / n wide.
    return 0;
}

// The sum of all ranks' shares. Only rank 0 needs it.
static double add_shares(double share) {
    double total = 0;
    // TODO 2: one call to MPI_Reduce does it.
    return total;
}

// check.py reads what this prints: leave it as it is.
int main(int argc, char **argv) {
    long n = count_strips(argc, argv);
    MPI_Init(&argc, &argv);
    double share = my_share(n, my_rank(), count_ranks());
    double pi = add_shares(share);
    printf("rank=%d share=%.17g\n", my_rank(), share);
    if (my_rank() == 0) printf("pi=%.17g\n", pi);
    MPI_Finalize();
    return 0;
}
