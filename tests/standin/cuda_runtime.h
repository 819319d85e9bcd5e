// As much of the CUDA runtime as tests/watch/planted needs, on the stand-in driver. Like the real
// one, it is linked to no driver, and finds its functions by dlsym and cuGetProcAddress.
#pragma once
#include <dlfcn.h>

typedef void *cudaStream_t, *cudaGraph_t;
enum { cudaStreamNonBlocking = 1, cudaStreamCaptureModeGlobal = 0 };

template <typename... Arguments> static int driver(const char *name, Arguments... arguments) {
    void *library = dlopen("libcuda.so.1", RTLD_LAZY), *function = NULL;
    ((int (*)(const char *, void **))dlsym(library, "cuGetProcAddress_v2"))(name, &function);
    return ((int (*)(Arguments...))(function ?: dlsym(library, name)))(arguments...);
}

static int cudaSetDevice(int device) {
    void *context;
    return driver("cuDevicePrimaryCtxRetain", &context, device) ?: driver("cuCtxSetCurrent", context);
}

#define cudaMalloc(...) driver("cuMemAlloc_v2", __VA_ARGS__)
#define cudaMallocAsync(...) driver("cuMemAllocAsync", __VA_ARGS__)
#define cudaMallocHost(...) driver("cuMemAllocHost_v2", __VA_ARGS__)
#define cudaFree(...) driver("cuMemFree_v2", __VA_ARGS__)
#define cudaDeviceSynchronize() driver("cuCtxSynchronize")
#define cudaStreamCreateWithFlags(...) driver("cuStreamCreate", __VA_ARGS__)
#define cudaStreamSynchronize(...) driver("cuStreamSynchronize", __VA_ARGS__)
#define cudaStreamBeginCapture(...) driver("cuStreamBeginCapture", __VA_ARGS__)
#define cudaStreamEndCapture(...) driver("cuStreamEndCapture", __VA_ARGS__)

static void fill_rows(char *at, size_t width, size_t pitch, size_t rows, int value, int milliseconds,
                      cudaStream_t stream) {
    driver("cuLaunchKernel", at, width, pitch, rows, value, milliseconds, stream);
}
