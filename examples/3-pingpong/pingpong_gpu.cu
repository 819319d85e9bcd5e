// Ping-pong with buffers on the GPU.
//   staged     copy to the host by hand and send from there, which any MPI can do
//   direct     give MPI the GPU's address
//   mpi-first  the same as direct, but MPI starts before CUDA
#include <string.h>

#include "gpu.cuh"
#include "pingpong.h"

static void *pinned;  // the staged route's stop on the host

static void copy(void *to, const void *from, int bytes) {
    CUDA_CHECK(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
    CUDA_CHECK(cudaDeviceSynchronize());  // a copy to the GPU can return before it has landed
}

static void staged_send(const void *buffer, int bytes, int peer) {
    copy(pinned, buffer, bytes);
    mpi_send(pinned, bytes, peer);
}

static void staged_receive(void *buffer, int bytes, int peer) {
    mpi_receive(pinned, bytes, peer);
    copy(buffer, pinned, bytes);
}

int main(int argc, char **argv) {
    const char *mode = argc == 2 ? argv[1] : "";
    bool staged = !strcmp(mode, "staged"), mpi_first = !strcmp(mode, "mpi-first");
    if (!staged && !mpi_first && strcmp(mode, "direct")) {
        fprintf(stderr, "usage: %s staged|direct|mpi-first\n", argv[0]);
        return 2;
    }

    if (!mpi_first) start_gpu();
    MPI_Init(&argc, &argv);
    if (mpi_first) start_gpu();

    void *buffer;
    CUDA_CHECK(cudaMalloc(&buffer, MAX_BYTES));
    if (staged) {
        CUDA_CHECK(cudaMallocHost(&pinned, MAX_BYTES));
        ping_pong({"GPU buffers, staged by hand", buffer, copy, staged_send, staged_receive});
        CUDA_CHECK(cudaFreeHost(pinned));
    } else {
        require_cuda_aware_mpi();
        const char *name = mpi_first ? "GPU buffers, MPI started first" : "GPU buffers";
        ping_pong({name, buffer, copy, mpi_send, mpi_receive});
    }

    MPI_Finalize();
    CUDA_CHECK(cudaFree(buffer));  // only now: until MPI ends, the other rank may have it mapped
    return 0;
}
