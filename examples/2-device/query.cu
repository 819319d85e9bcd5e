// What each GPU of this node is made of.
#include "gpu.cuh"

int main() {
    int count = count_gpus(), driver, runtime;
    CUDA_CHECK(cudaDriverGetVersion(&driver));
    CUDA_CHECK(cudaRuntimeGetVersion(&runtime));
    printf("driver for CUDA %d.%d, runtime %d.%d\n", driver / 1000, driver % 1000 / 10,
           runtime / 1000, runtime % 1000 / 10);

    for (int device = 0; device < count; device++) {
        cudaDeviceProp gpu;
        int memory_khz;
        CUDA_CHECK(cudaGetDeviceProperties(&gpu, device));
        CUDA_CHECK(cudaDeviceGetAttribute(&memory_khz, cudaDevAttrMemoryClockRate, device));
        // The memory moves the width of its bus twice in each clock cycle.
        double peak = 2.0 * memory_khz * 1e3 * (gpu.memoryBusWidth / 8);

        printf("GPU %d: %s\n", device, gpu.name);
        printf("  compute capability     %d.%d\n", gpu.major, gpu.minor);
        printf("  multiprocessors        %d\n", gpu.multiProcessorCount);
        printf("  threads in a warp      %d\n", gpu.warpSize);
        printf("  threads in a block     up to %d\n", gpu.maxThreadsPerBlock);
        printf("  threads on each SM     up to %d\n", gpu.maxThreadsPerMultiProcessor);
        printf("  shared memory a block  %zu KiB\n", gpu.sharedMemPerBlock >> 10);
        printf("  memory                 %zu MiB\n", gpu.totalGlobalMem >> 20);
        printf("  peak memory bandwidth  %.0f GB/s\n", peak / 1e9);
    }
    return 0;
}
