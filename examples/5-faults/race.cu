// BROKEN ON PURPOSE. Each thread works out a number, and the block hands them back in reverse.
#include "gpu.cuh"
#include "slow.cuh"

const int THREADS = 64, STEPS = 1000;

__global__ void reverse(unsigned *out) {
    __shared__ unsigned numbers[THREADS];
    int me = threadIdx.x;
    numbers[me] = 0;
    __syncthreads();

    numbers[me] = slow_work(me * STEPS);
    out[me] = numbers[THREADS - 1 - me];
}

int main() {
    start_gpu();
    unsigned out[THREADS], *gpu_out;
    CUDA_CHECK(cudaMalloc(&gpu_out, sizeof out));
    reverse<<<1, THREADS>>>(gpu_out);
    CUDA_CHECK(cudaGetLastError());
    CUDA_CHECK(cudaMemcpy(out, gpu_out, sizeof out, cudaMemcpyDeviceToHost));
    CUDA_CHECK(cudaFree(gpu_out));

    int wrong = 0;
    for (int i = 0; i < THREADS; i++) wrong += out[i] != slow_work((THREADS - 1 - i) * STEPS);
    printf("%d of %d numbers are wrong\n", wrong, THREADS);
    return wrong ? 1 : 0;
}
