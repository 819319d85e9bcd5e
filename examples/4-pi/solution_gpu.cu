// Exercise: pi with a GPU for each rank, and a kernel of your own.
#include "gpu.cuh"
#include "pi.h"
#include "ranks.h"

const int BLOCKS = 16, THREADS = 64, ALL_THREADS = BLOCKS * THREADS;

// Each thread adds up the heights of some of the strips first to last - 1, and puts its sum in
// its own element of sums. There may be more strips than threads, or fewer.
__global__ void add_my_heights(long first, long last, double width, double *sums) {
    int me = blockIdx.x * blockDim.x + threadIdx.x;
    double sum = 0;
    for (long i = first + me; i < last; i += ALL_THREADS) sum += height(i, width);
    sums[me] = sum;
}

// The area of this rank's strips.
static double my_share(long n, int rank, int ranks) {
    double sums[ALL_THREADS] = {0}, *gpu_sums;
    CUDA_CHECK(cudaMalloc(&gpu_sums, sizeof sums));
    long first = n * rank / ranks, last = n * (rank + 1) / ranks;
    add_my_heights<<<BLOCKS, THREADS>>>(first, last, 1.0 / n, gpu_sums);
    CUDA_CHECK(cudaGetLastError());
    CUDA_CHECK(cudaMemcpy(sums, gpu_sums, sizeof sums, cudaMemcpyDeviceToHost));
    CUDA_CHECK(cudaFree(gpu_sums));

    double sum = 0;
    for (int i = 0; i < ALL_THREADS; i++) sum += sums[i];
    return sum / n;
}

// check.py reads what this prints: leave it as it is.
int main(int argc, char **argv) {
    long n = count_strips(argc, argv);
    start_gpu();
    MPI_Init(&argc, &argv);
    double share = my_share(n, my_rank(), count_ranks()), pi = 0;
    MPI_Reduce(&share, &pi, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    printf("rank=%d share=%.17g\n", my_rank(), share);
    if (my_rank() == 0) printf("pi=%.17g\n", pi);
    MPI_Finalize();
    return 0;
}
