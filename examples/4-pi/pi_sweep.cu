// pi on one GPU, with many sizes of grid and block.    usage: pi_sweep [STRIPS]
#include "pi_gpu.cuh"

int main(int argc, char **argv) {
    long n = count_strips(argc, argv);
    start_gpu();
    int status = 0;
    for (int threads : {32, 128, 256, 1024})
        for (int blocks : {1, 8, 64, 512, 4096, 32768}) status |= run_on_gpu(n, blocks, threads);
    return status;
}
