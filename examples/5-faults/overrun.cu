// BROKEN ON PURPOSE, although its answer is right. It fills an array with n, n - 1, ... 1.
#include "gpu.cuh"

const int COUNT = 30, THREADS = 32;

__global__ void count_down(int *numbers, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    numbers[i] = n - i;
}

int main() {
    start_gpu();
    int numbers[COUNT], *gpu_numbers, blocks = (COUNT + THREADS - 1) / THREADS;
    CUDA_CHECK(cudaMalloc(&gpu_numbers, sizeof numbers));
    count_down<<<blocks, THREADS>>>(gpu_numbers, COUNT);
    CUDA_CHECK(cudaGetLastError());
    CUDA_CHECK(cudaMemcpy(numbers, gpu_numbers, sizeof numbers, cudaMemcpyDeviceToHost));
    CUDA_CHECK(cudaFree(gpu_numbers));

    int wrong = 0;
    for (int i = 0; i < COUNT; i++) wrong += numbers[i] != COUNT - i;
    printf("%d of %d numbers are wrong\n", wrong, COUNT);
    return wrong ? 1 : 0;
}
