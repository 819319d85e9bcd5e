// pi on one GPU.    usage: pi_gpu [STRIPS [BLOCKS [THREADS]]]
#include "pi_gpu.cuh"

int main(int argc, char **argv) {
    long n = count_strips(argc, argv);
    int blocks = argument(argc, argv, 2, BLOCKS, 1 << 24);
    int threads = argument(argc, argv, 3, THREADS, MAX_THREADS);
    if (threads & (threads - 1)) {
        fprintf(stderr, "error: the number of threads must be a power of two\n");
        return 2;
    }
    start_gpu();
    return run_on_gpu(n, blocks, threads);
}
