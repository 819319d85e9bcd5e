// The GPU's part of pi, shared by pi_gpu, pi_sweep and pi_mpi_gpu.
#pragma once
#include <numeric>
#include <vector>

#include "gpu.cuh"
#include "pi.h"

const int BLOCKS = 1024, THREADS = 256, MAX_THREADS = 1024;

// Adds up strips first to last - 1, and leaves one sum for each block.
// The number of threads in a block must be a power of two.
__global__ void add_heights_kernel(long first, long last, long n, double *block_sums) {
    // The threads of the whole grid take the strips in turn, so any grid covers any n.
    long me = (long)blockIdx.x * blockDim.x + threadIdx.x, all = (long)gridDim.x * blockDim.x;
    real width = (real)1 / n;
    double sum = 0;
    for (long i = first + me; i < last; i += all) sum += height(i, width);

    // The block's threads add their sums in pairs, then those in pairs, until one is left.
    __shared__ double sums[MAX_THREADS];
    sums[threadIdx.x] = sum;
    for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    if (threadIdx.x == 0) block_sums[blockIdx.x] = sums[0];
}

// Adds up an array that is on the GPU. The copy waits for the kernel that fills it.
inline double add_on_host(const double *gpu_sums, int count) {
    std::vector<double> sums(count);
    CUDA_CHECK(cudaMemcpy(sums.data(), gpu_sums, count * sizeof(double), cudaMemcpyDeviceToHost));
    return std::accumulate(sums.begin(), sums.end(), 0.0);
}

// Works out pi on this GPU, and reports it.
inline int run_on_gpu(long n, int blocks, int threads) {
    double *block_sums, pi = 0, seconds = 0;
    CUDA_CHECK(cudaMalloc(&block_sums, blocks * sizeof(double)));
    for (int run = 0; run < 2; run++) {  // the first run also loads the kernel: keep the second
        double start = now();
        add_heights_kernel<<<blocks, threads>>>(0, n, n, block_sums);
        CUDA_CHECK(cudaGetLastError());
        pi = add_on_host(block_sums, blocks) / n;
        seconds = now() - start;
    }
    CUDA_CHECK(cudaFree(block_sums));
    printf("blocks=%d threads=%d ", blocks, threads);
    return report(pi, n, seconds);
}
