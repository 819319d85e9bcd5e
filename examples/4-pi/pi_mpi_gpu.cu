// pi with a GPU for each rank. MPI adds the ranks' sums straight from GPU memory.
// usage: pi_mpi_gpu [STRIPS]
#include "pi_gpu.cuh"
#include "ranks.h"

int main(int argc, char **argv) {
    long n = count_strips(argc, argv);
    start_gpu();
    MPI_Init(&argc, &argv);
    require_cuda_aware_mpi();

    int rank = my_rank(), ranks = count_ranks();
    double *my_sums, *all_sums, pi = 0, seconds = 0;
    CUDA_CHECK(cudaMalloc(&my_sums, BLOCKS * sizeof(double)));
    CUDA_CHECK(cudaMalloc(&all_sums, BLOCKS * sizeof(double)));

    for (int run = 0; run < 2; run++) {  // the first run also loads the kernel: keep the second
        MPI_Barrier(MPI_COMM_WORLD);
        double start = now();
        long first = n * rank / ranks, last = n * (rank + 1) / ranks;
        add_heights_kernel<<<BLOCKS, THREADS>>>(first, last, n, my_sums);
        CUDA_CHECK(cudaGetLastError());
        CUDA_CHECK(cudaDeviceSynchronize());  // MPI does not wait for a kernel
        MPI_Allreduce(my_sums, all_sums, BLOCKS, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        pi = add_on_host(all_sums, BLOCKS) / n;
        seconds = now() - start;
    }
    int status = rank == 0 ? report(pi, n, seconds) : 0;

    MPI_Finalize();
    CUDA_CHECK(cudaFree(my_sums));
    CUDA_CHECK(cudaFree(all_sums));
    return status;
}
