// Nothing is wrong in this file. The fault is in how it is built.
#include "gpu.cuh"

__global__ void answer(int *out) { *out = 42; }

int main() {
    start_gpu();
    int out, *gpu_out;
    CUDA_CHECK(cudaMalloc(&gpu_out, sizeof out));
    answer<<<1, 1>>>(gpu_out);
    CUDA_CHECK(cudaGetLastError());
    CUDA_CHECK(cudaMemcpy(&out, gpu_out, sizeof out, cudaMemcpyDeviceToHost));
    CUDA_CHECK(cudaFree(gpu_out));
    printf("the kernel ran and gave %d\n", out);
    return out == 42 ? 0 : 1;
}
