// The ranks of watch_cost.py: `calls` or `solver SIDE`. Prints NAME, a tab, and microseconds.
#include <algorithm>
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vector>

static double median(std::vector<double> times) {
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
}

// Long enough for a launch, so that each GPU call has to ask for pending work.
static void work(bool between_gpu_calls) {
    if (between_gpu_calls)
        for (double end = MPI_Wtime() + 3e-6; MPI_Wtime() < end;) {}
}

// Calls go in turn through the wrapper and straight to libmpi, so that noise hits both alike.
#define PLAIN(name) (decltype(&name))dlsym(dlopen("libmpi.so.40", RTLD_LAZY), #name)
#define ADDED(label, name, repeats, ...)                                                     \
    {                                                                                        \
        auto plain = PLAIN(name);                                                            \
        std::vector<double> added;                                                           \
        for (int round = 0; round < 301; round++) {                                          \
            double start = MPI_Wtime();                                                      \
            for (int i = 0; i < repeats; i++) plain(__VA_ARGS__), work(data != host);        \
            double middle = MPI_Wtime();                                                     \
            for (int i = 0; i < repeats; i++) name(__VA_ARGS__), work(data != host);         \
            added.push_back((MPI_Wtime() - 2 * middle + start) / repeats * 1e6);             \
        }                                                                                    \
        printf("%s\t%.2f\n", label, median(added));                                          \
    }

static void calls() {
    float *host = (float *)calloc(4, sizeof(float)), *gpu;
    cudaMalloc(&gpu, 4 * sizeof(float));
    MPI_Comm self = MPI_COMM_WORLD;
    for (float *data : {host, gpu}) {
        int repeats = data == host ? 1000 : 20;
        ADDED(data == host ? "host Sendrecv" : "GPU Sendrecv", MPI_Sendrecv, repeats, data, 1, MPI_FLOAT, 0, 0,
              data + 2, 1, MPI_FLOAT, 0, 0, self, MPI_STATUS_IGNORE)
        ADDED(data == host ? "host Allreduce" : "GPU Allreduce", MPI_Allreduce, repeats, data, data + 2, 1,
              MPI_FLOAT, MPI_SUM, self)
    }
}

__global__ void relax(const float *from, float *to, int n, int first, int last) {
    int x = first + blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y + 1, z = blockIdx.z + 1;
    long i = ((long)z * n + y) * n + x;
    if (x <= last)
        to[i] = (from[i - 1] + from[i + 1] + from[i - n] + from[i + n] + from[i - n * n] + from[i + n * n] + 1) / 6;
}

// Jacobi steps. The strided faces are exchanged while the interior's kernel runs.
static void solver(int n) {
    const int turns = 40, steps = 250;
    int rank, sizes[] = {n, n, n}, face_sizes[] = {n, n, 1}, starts[] = {0, 0, 0};
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Datatype face;
    MPI_Type_create_subarray(3, sizes, face_sizes, starts, MPI_ORDER_C, MPI_FLOAT, &face);
    MPI_Type_commit(&face);
    float *grids[2], residual = 0;
    for (auto &grid : grids) {
        cudaMalloc(&grid, sizeof(float) * n * n * n);
        cudaMemset(grid, 0, sizeof(float) * n * n * n);
    }
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaDeviceSynchronize();
    double totals[2] = {};
    for (int turn = -1; turn < turns; turn++) {  // The first one connects the ranks.
        bool watched = turn >= 0 && turn % 2;
        auto irecv = watched ? MPI_Irecv : PLAIN(MPI_Irecv);
        auto isend = watched ? MPI_Isend : PLAIN(MPI_Isend);
        auto waitall = watched ? MPI_Waitall : PLAIN(MPI_Waitall);
        auto allreduce = watched ? MPI_Allreduce : PLAIN(MPI_Allreduce);
        double start = MPI_Wtime();
        for (int step = 0; step < steps; step++) {
            float *from = grids[step % 2], *to = grids[1 - step % 2];
            MPI_Request requests[4];
            relax<<<dim3((n + 127) / 128, n - 2, n - 2), 128, 0, stream>>>(from, to, n, 2, n - 3);
            irecv(from, 1, face, rank ^ 1, 0, MPI_COMM_WORLD, requests);
            irecv(from + n - 1, 1, face, rank ^ 1, 1, MPI_COMM_WORLD, requests + 1);
            isend(from + n - 2, 1, face, rank ^ 1, 0, MPI_COMM_WORLD, requests + 2);
            isend(from + 1, 1, face, rank ^ 1, 1, MPI_COMM_WORLD, requests + 3);
            waitall(4, requests, MPI_STATUSES_IGNORE);
            for (int x : {1, n - 2}) relax<<<dim3(1, n - 2, n - 2), 1, 0, stream>>>(from, to, n, x, x);
            if (cudaStreamSynchronize(stream)) abort();
            allreduce(MPI_IN_PLACE, &residual, 1, MPI_FLOAT, MPI_MAX, MPI_COMM_WORLD);
        }
        if (turn >= 0) totals[watched] += (MPI_Wtime() - start) * 1e6 / (steps * turns / 2);
    }
    if (!rank) printf("plain\t%.1f\nwatched\t%.1f\n", totals[0], totals[1]);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    strcmp(argv[1], "calls") ? solver(atoi(argv[2])) : calls();
    return MPI_Finalize();
}
