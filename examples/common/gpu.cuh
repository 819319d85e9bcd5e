// What every CUDA program of the lab needs: a check for each call, and a GPU to work on.
#pragma once
#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>

// A CUDA call reports failure only through its return value, so wrap every one in this.
// A kernel launch returns nothing: follow it with CUDA_CHECK(cudaGetLastError()).
#define CUDA_CHECK(call) check_cuda((call), #call, __FILE__, __LINE__)

inline void check_cuda(cudaError_t status, const char *call, const char *file, int line) {
    if (status != cudaSuccess) {
        fprintf(stderr, "%s:%d: %s failed: %s\n", file, line, call, cudaGetErrorString(status));
        exit(1);
    }
}

// How many GPUs this node has. With none, ends the program with status 3.
inline int count_gpus() {
    int count = 0;
    cudaError_t status = cudaGetDeviceCount(&count);
    if (status != cudaSuccess) {
        fprintf(stderr, "error: %s\nThis program needs an NVIDIA GPU and its driver.\n",
                cudaGetErrorString(status));
        exit(3);
    }
    return count;
}

// Gives each rank of a node its own GPU, as far as they go round, and starts CUDA on it.
// Call this before MPI_Init (lesson 3 shows why), which is why the rank comes from the launcher.
inline int start_gpu() {
    const char *local_rank = getenv("OMPI_COMM_WORLD_LOCAL_RANK");  // mpirun
    if (!local_rank) local_rank = getenv("SLURM_LOCALID");          // srun
    int device = (local_rank ? atoi(local_rank) : 0) % count_gpus();
    CUDA_CHECK(cudaSetDevice(device));
    CUDA_CHECK(cudaFree(NULL));  // frees nothing, but makes the CUDA context now
    return device;
}
