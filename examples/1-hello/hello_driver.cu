// Hello through CUDA's driver API, which Open MPI itself uses. These functions are in the
// driver's libcuda.so.1, so the program links with -lcuda.
#include <cuda.h>

#include "ranks.h"

#define DRIVER_CHECK(call) check_driver((call), #call)

static void check_driver(CUresult status, const char *call) {
    if (status == CUDA_SUCCESS) return;
    // A stub fails every call, even the one that names an error.
    const char *name = "CUDA_ERROR_STUB_LIBRARY";
    if (status != CUDA_ERROR_STUB_LIBRARY && cuGetErrorName(status, &name) != CUDA_SUCCESS)
        name = "an unknown error";
    fprintf(stderr, "%s failed with %s (%d)\n", call, name, (int)status);
    exit(1);
}

int main(int argc, char **argv) {
    int version, count;
    DRIVER_CHECK(cuInit(0));
    DRIVER_CHECK(cuDriverGetVersion(&version));
    DRIVER_CHECK(cuDeviceGetCount(&count));

    MPI_Init(&argc, &argv);
    printf("rank %d of %d sees %d GPU(s) through a driver for CUDA %d.%d\n", my_rank(),
           count_ranks(), count, version / 1000, version % 1000 / 10);
    MPI_Finalize();
    return 0;
}
