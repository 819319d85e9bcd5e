// Hello from every rank and its GPU, through CUDA's runtime API.
#include "gpu.cuh"
#include "ranks.h"

// Runs on the GPU.
__global__ void square(int number, int *answer) { *answer = number * number; }

int main(int argc, char **argv) {
    int device = start_gpu();
    MPI_Init(&argc, &argv);

    int number = my_rank() + 2, answer, *gpu_answer;
    CUDA_CHECK(cudaMalloc(&gpu_answer, sizeof answer));
    square<<<1, 1>>>(number, gpu_answer);
    CUDA_CHECK(cudaGetLastError());
    CUDA_CHECK(cudaMemcpy(&answer, gpu_answer, sizeof answer, cudaMemcpyDeviceToHost));
    CUDA_CHECK(cudaFree(gpu_answer));
    require(answer == number * number, "the GPU's answer is wrong");

    char host[MPI_MAX_PROCESSOR_NAME];
    int length;
    MPI_Get_processor_name(host, &length);
    cudaDeviceProp gpu;
    CUDA_CHECK(cudaGetDeviceProperties(&gpu, device));
    printf("rank %d of %d on %s: GPU %d (%s) says %d squared is %d\n", my_rank(), count_ranks(),
           host, device, gpu.name, number, answer);

    MPI_Finalize();
    return 0;
}
