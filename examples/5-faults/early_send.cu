// BROKEN ON PURPOSE. Rank 0 works out a number on its GPU and sends it to rank 1.
#include "gpu.cuh"
#include "ranks.h"
#include "slow.cuh"

const int STEPS = 50000000;

__global__ void work(unsigned *result) { *result = slow_work(STEPS); }

static __forceinline__ void pass_to_rank_1(unsigned *result) {
    if (my_rank() == 0)
        MPI_Send(result, 1, MPI_UNSIGNED, 1, 0, MPI_COMM_WORLD);
    else
        MPI_Recv(result, 1, MPI_UNSIGNED, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    start_gpu();
    MPI_Init(&argc, &argv);
    require(count_ranks() == 2, "this takes two ranks: ompibuild run -n 2 -- PROGRAM");
    require_cuda_aware_mpi();

    unsigned *result;
    cudaStream_t stream;
    CUDA_CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CUDA_CHECK(cudaMalloc(&result, sizeof *result));
    CUDA_CHECK(cudaMemset(result, 0, sizeof *result));
    CUDA_CHECK(cudaDeviceSynchronize());
    // MPI sets up its GPU route during the first messages, and that could hide the fault.
    for (int i = 0; i < 3; i++) {
        pass_to_rank_1(result);
        MPI_Barrier(MPI_COMM_WORLD);
    }

    if (my_rank() == 0) {
        work<<<1, 1, 0, stream>>>(result);
        CUDA_CHECK(cudaGetLastError());
    }
    pass_to_rank_1(result);

    bool right = true;
    if (my_rank() == 1) {
        unsigned got, expected = slow_work(STEPS);
        CUDA_CHECK(cudaMemcpy(&got, result, sizeof got, cudaMemcpyDeviceToHost));
        right = got == expected;
        printf("rank 1 expected %u and got %u: %s\n", expected, got, right ? "right" : "WRONG");
    }

    CUDA_CHECK(cudaDeviceSynchronize());
    MPI_Finalize();
    CUDA_CHECK(cudaStreamDestroy(stream));
    CUDA_CHECK(cudaFree(result));
    return right ? 0 : 1;
}
