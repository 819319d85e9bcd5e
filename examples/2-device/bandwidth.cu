// How fast bytes move to the GPU, from it, and inside it.
#include <string.h>

#include "gpu.cuh"

const size_t WORDS = 64 << 20, BYTES = WORDS * sizeof(unsigned);  // 256 MiB
const int COPIES = 5;

// Times copies between any two buffers: with cudaMemcpyDefault, CUDA works out where they are.
static void time_copy(const char *name, void *to, const void *from) {
    cudaEvent_t start, stop;
    CUDA_CHECK(cudaEventCreate(&start));
    CUDA_CHECK(cudaEventCreate(&stop));
    CUDA_CHECK(cudaMemcpy(to, from, BYTES, cudaMemcpyDefault));  // the first is slower: not timed

    CUDA_CHECK(cudaEventRecord(start));
    for (int i = 0; i < COPIES; i++) CUDA_CHECK(cudaMemcpy(to, from, BYTES, cudaMemcpyDefault));
    CUDA_CHECK(cudaEventRecord(stop));
    CUDA_CHECK(cudaEventSynchronize(stop));

    float milliseconds;
    CUDA_CHECK(cudaEventElapsedTime(&milliseconds, start, stop));
    printf("%-26s %8.1f GB/s\n", name, COPIES * BYTES / (milliseconds * 1e6));
    CUDA_CHECK(cudaEventDestroy(start));
    CUDA_CHECK(cudaEventDestroy(stop));
}

static void fill(unsigned *words, unsigned seed) {
    for (size_t i = 0; i < WORDS; i++) words[i] = seed + i;
}

static void check(const unsigned *words, unsigned seed) {
    for (size_t i = 0; i < WORDS; i++) {
        if (words[i] != seed + i) {
            fprintf(stderr, "error: word %zu came back wrong\n", i);
            exit(1);
        }
    }
}

int main() {
    start_gpu();
    unsigned *pageable = new unsigned[WORDS], *pinned, *gpu, *gpu_copy;
    CUDA_CHECK(cudaMallocHost(&pinned, BYTES));
    CUDA_CHECK(cudaMalloc(&gpu, BYTES));
    CUDA_CHECK(cudaMalloc(&gpu_copy, BYTES));

    fill(pageable, 1);
    time_copy("host to device, pageable", gpu, pageable);
    memset(pageable, 0, BYTES);
    time_copy("device to host, pageable", pageable, gpu);
    check(pageable, 1);

    fill(pinned, 2);
    time_copy("host to device, pinned", gpu, pinned);
    memset(pinned, 0, BYTES);
    time_copy("device to device", gpu_copy, gpu);
    time_copy("device to host, pinned", pinned, gpu_copy);
    check(pinned, 2);
    printf("every byte came back right\n");

    delete[] pageable;
    CUDA_CHECK(cudaFreeHost(pinned));
    CUDA_CHECK(cudaFree(gpu));
    CUDA_CHECK(cudaFree(gpu_copy));
    return 0;
}
