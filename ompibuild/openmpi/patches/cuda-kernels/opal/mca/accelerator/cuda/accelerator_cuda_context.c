/*
 * The streams and kernels that we keep in each of the user's CUDA contexts. We make no context of
 * our own. Kernels are PTX text that the driver compiles at first use, so the build needs no nvcc.
 *
 * Included by accelerator_cuda_component.c.
 */

#include "opal/mca/accelerator/accelerator_compute.h"

#define KERNEL_THREADS  256
#define KERNEL_NAME_MAX 32
#define KERNEL_TEXT_MAX 4096

/* Every driver since CUDA 6 reads this, and compiles it for its own GPUs. */
#define KERNEL_PREAMBLE ".version 4.0\n.target sm_50\n.address_size 64\n"

typedef struct cuda_kernel {
    struct cuda_kernel *next;
    char name[KERNEL_NAME_MAX];
    CUmodule module;
    CUfunction function; /* NULL if the driver cannot compile it */
} cuda_kernel_t;

typedef struct cuda_workspace {
    struct cuda_workspace *next;
    CUcontext context;
    /* A context that is reset keeps its handle. The id of an allocation is never used again. */
    CUdeviceptr anchor;
    unsigned long long anchor_id;
    CUstream ordered;     /* waits for the default stream, as this component's copies do */
    CUstream independent; /* runs beside the user's kernels */
    cuda_kernel_t *kernels;
} cuda_workspace_t;

/* Guards the lists of workspaces, kernels and scratch. Entries stay until MPI ends. */
static opal_mutex_t compute_lock = OPAL_MUTEX_STATIC_INIT;
static cuda_workspace_t *workspaces = NULL;
static bool use_kernels = true;

static CUcontext context_of_device(int ordinal)
{
    CUcontext context = NULL;
    CUdevice device, current;
    unsigned int flags;
    int active = 0;

    if (CUDA_SUCCESS != cuDeviceGet(&device, ordinal)) {
        return NULL;
    }
    if (CUDA_SUCCESS == cuCtxGetDevice(&current) && current == device) {
        cuCtxGetCurrent(&context);
    } else if (CUDA_SUCCESS == cuDevicePrimaryCtxGetState(device, &flags, &active) && active
               && CUDA_SUCCESS == cuDevicePrimaryCtxRetain(&context, device)) {
        cuDevicePrimaryCtxRelease(device); /* the user holds it */
    }
    return context;
}

/* The context whose kernels reach a buffer. NULL for host memory, and for managed memory too. */
static CUcontext context_of(const void *buffer)
{
    CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                   CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                   CU_POINTER_ATTRIBUTE_CONTEXT};
    unsigned int type = 0, managed = 0;
    int ordinal = 0;
    CUcontext context = NULL;
    void *values[] = {&type, &managed, &ordinal, &context};

    if (CUDA_SUCCESS != cuPointerGetAttributes(4, names, values, (CUdeviceptr) buffer)
        || CU_MEMORYTYPE_DEVICE != type || managed) {
        return NULL;
    }
    /* Pools and mapped memory belong to a device, and to no context. */
    return NULL != context ? context : context_of_device(ordinal);
}

static unsigned long long allocation_id(CUdeviceptr address)
{
    CUpointer_attribute name = CU_POINTER_ATTRIBUTE_BUFFER_ID;
    unsigned long long id = 0;
    void *value = &id;

    cuPointerGetAttributes(1, &name, &value, address);
    return id;
}

static bool workspace_alive(const cuda_workspace_t *workspace)
{
    return workspace->anchor_id == allocation_id(workspace->anchor);
}

static void workspace_leave(void)
{
    CUcontext left;

    cuCtxPopCurrent(&left);
}

/* Its context must be current. */
static void workspace_release(cuda_workspace_t *workspace)
{
    for (cuda_kernel_t *kernel = workspace->kernels; NULL != kernel; kernel = kernel->next) {
        if (NULL != kernel->module) {
            cuModuleUnload(kernel->module);
        }
    }
    if (NULL != workspace->ordered) {
        cuStreamDestroy(workspace->ordered);
    }
    if (NULL != workspace->independent) {
        cuStreamDestroy(workspace->independent);
    }
    if (0 != workspace->anchor) {
        cuMemFree(workspace->anchor);
    }
}

static cuda_workspace_t *workspace_new(CUcontext context)
{
    cuda_workspace_t *workspace = calloc(1, sizeof(*workspace));

    if (NULL == workspace) {
        return NULL;
    }
    if (CUDA_SUCCESS != cuMemAlloc(&workspace->anchor, 1)
        || CUDA_SUCCESS != cuStreamCreate(&workspace->ordered, CU_STREAM_DEFAULT)
        || CUDA_SUCCESS != cuStreamCreate(&workspace->independent, CU_STREAM_NON_BLOCKING)) {
        workspace_release(workspace);
        free(workspace);
        return NULL;
    }
    workspace->context = context;
    workspace->anchor_id = allocation_id(workspace->anchor);
    workspace->next = workspaces;
    return workspaces = workspace;
}

/* Unless this returns NULL, the context is current until workspace_leave. */
static cuda_workspace_t *workspace_enter(CUcontext context)
{
    cuda_workspace_t *workspace;

    if (NULL == context || CUDA_SUCCESS != cuCtxPushCurrent(context)) {
        return NULL;
    }
    OPAL_THREAD_LOCK(&compute_lock);
    workspace = workspaces;
    while (NULL != workspace && !(workspace->context == context && workspace_alive(workspace))) {
        workspace = workspace->next;
    }
    if (NULL == workspace) {
        workspace = workspace_new(context);
    }
    OPAL_THREAD_UNLOCK(&compute_lock);
    if (NULL == workspace) {
        workspace_leave();
    }
    return workspace;
}

static void workspaces_finalize(void)
{
    while (NULL != workspaces) {
        cuda_workspace_t *workspace = workspaces;

        if (workspace_alive(workspace) && CUDA_SUCCESS == cuCtxPushCurrent(workspace->context)) {
            workspace_release(workspace);
            workspace_leave();
        }
        while (NULL != workspace->kernels) {
            cuda_kernel_t *kernel = workspace->kernels;

            workspace->kernels = kernel->next;
            free(kernel);
        }
        workspaces = workspace->next;
        free(workspace);
    }
}

/* Writes at most KERNEL_TEXT_MAX bytes of PTX, with one entry of that name. */
typedef void (*kernel_writer_t)(char *text, const char *name, const void *what);

static cuda_kernel_t *kernel_compile(cuda_workspace_t *workspace, const char *name,
                                     kernel_writer_t writer, const void *what)
{
    cuda_kernel_t *kernel = calloc(1, sizeof(*kernel));
    char text[KERNEL_TEXT_MAX];
    CUmodule module;
    CUresult result;

    if (NULL == kernel) {
        return NULL;
    }
    writer(text, name, what);
    result = cuModuleLoadData(&module, text);
    opal_output_verbose(10, opal_accelerator_base_framework.framework_output,
                        "CUDA: compiling %s gave result %d", name, result);
    if (CUDA_ERROR_OUT_OF_MEMORY == result) { /* worth another try later */
        free(kernel);
        return NULL;
    }
    if (CUDA_SUCCESS == result) {
        kernel->module = module;
        if (CUDA_SUCCESS != cuModuleGetFunction(&kernel->function, module, name)) {
            kernel->function = NULL;
        }
    }
    snprintf(kernel->name, sizeof(kernel->name), "%s", name);
    kernel->next = workspace->kernels;
    return workspace->kernels = kernel;
}

/* NULL if it cannot be had. The workspace must have been entered. */
static CUfunction kernel_get(cuda_workspace_t *workspace, const char *name, kernel_writer_t writer,
                             const void *what)
{
    cuda_kernel_t *kernel;

    if (!use_kernels) {
        return NULL;
    }
    OPAL_THREAD_LOCK(&compute_lock);
    kernel = workspace->kernels;
    while (NULL != kernel && 0 != strcmp(kernel->name, name)) {
        kernel = kernel->next;
    }
    if (NULL == kernel) {
        kernel = kernel_compile(workspace, name, writer, what);
    }
    OPAL_THREAD_UNLOCK(&compute_lock);
    return NULL == kernel ? NULL : kernel->function;
}

static CUresult kernel_launch(CUfunction function, size_t threads, CUstream stream,
                              void **arguments)
{
    return cuLaunchKernel(function, (threads + KERNEL_THREADS - 1) / KERNEL_THREADS, 1, 1,
                          KERNEL_THREADS, 1, 1, 0, stream, arguments, NULL);
}

static void wait_for_default_stream(const void *buffer)
{
    cuda_workspace_t *workspace = workspace_enter(context_of(buffer));
    CUevent event;

    if (NULL == workspace) {
        return;
    }
    /* To synchronise the default stream itself would also wait for the user's other streams. */
    if (CUDA_ERROR_NOT_READY == cuStreamQuery(CU_STREAM_LEGACY)
        && CUDA_SUCCESS == cuEventCreate(&event, CU_EVENT_DISABLE_TIMING)) {
        cuEventRecord(event, workspace->ordered);
        cuStreamSynchronize(workspace->ordered);
        cuEventDestroy(event);
    }
    workspace_leave();
}
