// What the planted programs share. Each has one fault, on the line marked FAULT, and leaves it out
// when its argument is `mended`. Without nvcc, the CUDA runtime is the stand-in driver's.
#pragma once
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __CUDACC__
__global__ void fill_kernel(char *at, size_t width, size_t pitch, size_t rows, int value, int milliseconds) {
    for (long start = clock64(); clock64() - start < milliseconds * 1500000L;) {}
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < width * rows; i += gridDim.x * blockDim.x)
        at[i / width * pitch + i % width] = value;
}

static void fill_rows(char *at, size_t width, size_t pitch, size_t rows, int value, int milliseconds,
                      cudaStream_t stream) {
    fill_kernel<<<32, 256, 0, stream>>>(at, width, pitch, rows, value, milliseconds);
}
#else
#include "../../standin/cuda_runtime.h"
#endif

#define WORLD MPI_COMM_WORLD
const int KIB = 1 << 10, MIB = 1 << 20;
static int rank, peer, mended;
static cudaStream_t stream;

static void fill_slowly(char *at, size_t bytes, int value, cudaStream_t on, int milliseconds = 100) {
    fill_rows(at, bytes, 0, 1, value, milliseconds, on);
}

static char *on_gpu(size_t bytes) {
    char *buffer;
    if (cudaMalloc((void **)&buffer, bytes)) abort();
    fill_slowly(buffer, bytes < MIB ? bytes : MIB, 0, stream, 0);
    cudaDeviceSynchronize();
    return buffer;
}

static void job();

int main(int argc, char **argv) {
    mended = argc > 1 && !strcmp(argv[1], "mended");
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    peer = rank ^ 1;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    job();
    if (cudaDeviceSynchronize()) abort();
    return MPI_Finalize();
}
