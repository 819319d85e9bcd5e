/* A stand-in for the NVIDIA driver, good enough for Open MPI's CUDA plug-ins and for UCX's
 * cuda_copy and cuda_ipc. It proves nothing about a GPU's speed. Its "device" memory is shared
 * memory that the CPU may not touch, so a path that is not CUDA-aware crashes as it does on real
 * hardware. Each copy is held against its allocation, and counted. libcuda_ptx.c runs kernels.
 *
 *   STANDIN_OPEN=1      the CPU may touch device memory
 *   STANDIN_NO_BOXES=1  2-D and 3-D copies are refused
 *   standin_full = 1    every allocation fails, from then on
 *
 * libcuda_streams.c has the work that is still pending. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { OK = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, INVALID_CONTEXT = 201, NOT_SUPPORTED = 801 };
enum { CONTEXT = 1, MEMORY_TYPE = 2, BUFFER_ID = 7, IS_MANAGED = 8, DEVICE_ORDINAL = 9,
       IPC_CAPABLE = 10, RANGE_START = 11, RANGE_SIZE = 12, POOL = 17 };
enum { COMPUTE_MODE = 20, UNIFIED_ADDRESSING = 41, GENERATION = 75, HAS_VMM = 102, HAS_POOLS = 115,
       HAS_RDMA = 116, HAS_DMA_BUF = 124, UNDER_MPS = 133 };
enum { HOST_MEMORY = 1, DEVICE_MEMORY = 2, MOST_BLOCKS = 8192, MOST_CONTEXTS = 16 };

typedef struct { char *device, *real; size_t size; int fd; long id; void *context; int pooled; } Block;
typedef union { struct { int pid, fd; size_t size; long id; }; char bytes[64]; } Handle;
typedef struct { size_t x, y, z, lod; int type; void *host; char *device; void *array, *reserved;
                 size_t pitch, height; } BoxSide;
typedef struct { BoxSide from, to; size_t width, rows, planes; } Box;

long standin_copies, standin_lookups, standin_slow_lookups, standin_host_bytes;
long standin_allocated, standin_full;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Block blocks[MOST_BLOCKS], pinned;
static int used, active;
static long ids;
static size_t held;
static __thread void *contexts[MOST_CONTEXTS];
static __thread int top;

static int setting(const char *name, int usual) { return getenv(name) ? atoi(getenv(name)) : usual; }

static Block *find(const char *at)
{
    for (Block *block = blocks; block < blocks + used; block++)
        if (block->device <= at && at < block->device + block->size)
            return block;
    return NULL;
}

/* A page is left after each block, and no address is used twice. */
static char *map(int fd, size_t size)
{
    int all = PROT_READ | PROT_WRITE, device = setting("STANDIN_OPEN", 0) ? all : PROT_NONE;
    char *at = mmap(NULL, size + 4096, device, MAP_SHARED, fd, 0);
    char *real = mmap(NULL, size, all, MAP_SHARED, fd, 0);
    Block *block = blocks;
    pthread_mutex_lock(&lock);
    while (block < blocks + used && block->size)
        block++;
    *block = (Block){at, real, size, fd, ++ids, contexts[top]};
    used += block == blocks + used;
    pthread_mutex_unlock(&lock);
    return at;
}

static void unmap(Block *block)
{
    munmap(block->real, block->size);
    mmap(block->device, block->size, PROT_NONE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    close(block->fd);
    block->size = 0;
}

/* Where the CPU finds these device bytes, or NULL if they are the host's. */
char *standin_device_bytes(char *at, size_t size)
{
    Block *block = find(at);
    if (block && at + size > block->device + block->size) {
        fprintf(stderr, "stand-in driver: %zu bytes at %p leave their allocation\n", size, at);
        abort();
    }
    return block ? block->real + (at - block->device) : NULL;
}

static char *real(char *at, size_t size) { return standin_device_bytes(at, size) ?: at; }

int cuInit(unsigned flags) { return setting("STANDIN_INIT_RESULT", OK); }
int cuDriverGetVersion(int *version) { *version = setting("STANDIN_CUDA", 13000); return OK; }
int cuDeviceGetCount(int *count) { *count = setting("STANDIN_GPUS", 1); return OK; }
int cuDeviceGet(int *device, int index) { *device = index; return OK; }
int cuDeviceGetName(char *name, int size, int device) { strcpy(name, "Stand-in"); return OK; }
int cuDeviceGetPCIBusId(char *bus, int size, int device) { sprintf(bus, "0000:%02d:00.0", device); return OK; }
int cuDeviceGetUuid(char *uuid, int device) { memset(uuid, device + 1, 16); return OK; }
int cuDeviceCanAccessPeer(int *can, int one, int other) { *can = setting("STANDIN_PEER_ACCESS", 1); return OK; }
int cuDeviceTotalMem_v2(size_t *total) { *total = (size_t)setting("STANDIN_GPU_MIB", 4096) << 20; return OK; }
int cuGetErrorString(int error, const char **text) { *text = "an error of the stand-in"; return OK; }

/* A context is its device's number plus one. */
int cuDevicePrimaryCtxRetain(void **context, int device)
{
    *context = (void *)(device + 1L);
    active |= 1 << device;
    return OK;
}

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *on) { *flags = 0; *on = active >> device & 1; return OK; }
int cuCtxSetCurrent(void *context) { contexts[top] = context; return OK; }
int cuCtxGetCurrent(void **context) { *context = contexts[top]; return OK; }
int cuCtxPushCurrent_v2(void *context) { contexts[++top] = context; return OK; }
int cuCtxGetDevice(int *device) { *device = (long)contexts[top] - 1; return contexts[top] ? OK : INVALID_CONTEXT; }
int cuCtxGetId(void *context, long *id) { *id = (long)(context ?: contexts[top]); return OK; }

int cuCtxPopCurrent_v2(void **context)
{
    if (context)
        *context = contexts[top];
    top -= top > 0;
    return OK;
}

int cuMemAlloc_v2(char **at, size_t size)
{
    if (standin_full)
        return OUT_OF_MEMORY;
    int fd = memfd_create("stand-in", 0);
    if (!contexts[top] || ftruncate(fd, size))
        return INVALID_CONTEXT;
    *at = map(fd, size);
    __sync_add_and_fetch(&standin_allocated, size);
    return OK;
}

/* Pools and VMM give ordinary blocks, so that their callers' logic runs. */
int cuMemAllocAsync(char **at, size_t size, void *stream)
{
    int result = cuMemAlloc_v2(at, size);
    if (result == OK)
        find(*at)->pooled = 1;
    return result;
}

int cuMemAddressReserve(char **at, size_t size) { return cuMemAlloc_v2(at, size); }
int cuMemGetAllocationGranularity(size_t *size) { *size = 2 << 20; return OK; }

/* STANDIN_HOLDS_MIB of freed memory stay taken, as they do in a peer's IPC cache. */
int cuMemFree_v2(char *at)
{
    size_t most = (size_t)setting("STANDIN_HOLDS_MIB", 0) << 20;
    Block *block = find(at);
    if (!block)
        return INVALID_VALUE;
    held = held + block->size < most ? held + block->size : most;
    __sync_sub_and_fetch(&standin_allocated, block->size);
    unmap(block);
    return OK;
}

int cuMemGetInfo_v2(size_t *free, size_t *total)
{
    cuDeviceTotalMem_v2(total);
    *free = *total - held;
    return OK;
}

int cuDeviceGetAttribute(int *value, int attribute, int device)
{
    switch (attribute) {
    case COMPUTE_MODE: *value = setting("STANDIN_COMPUTE_MODE", 0); break;
    case HAS_VMM: case HAS_POOLS: *value = setting("STANDIN_POOLS", 1); break;
    case GENERATION: *value = 9; break; /* UCX guesses the speed of IPC from it */
    case HAS_RDMA: *value = setting("STANDIN_RDMA", 1); break;
    case HAS_DMA_BUF: *value = setting("STANDIN_DMA_BUF", 0); break;
    case UNDER_MPS: *value = setting("STANDIN_UNDER_MPS", 0); break;
    default: *value = attribute == UNIFIED_ADDRESSING;
    }
    return OK;
}

static void count_copy(char *to, char *from, size_t size)
{
    standin_copies++;
    standin_host_bytes += !find(to) != !find(from) ? size : 0;
}

int cuMemcpyAsync(char *to, char *from, size_t size, void *stream)
{
    count_copy(to, from, size);
    memmove(real(to, size), real(from, size), size);
    return OK;
}

int cuMemcpyDtoDAsync_v2(char *to, char *from, size_t size) { return cuMemcpyAsync(to, from, size, NULL); }
int cuMemcpyHtoD_v2(char *to, char *from, size_t size) { return cuMemcpyAsync(to, from, size, NULL); }

static char *box_row(const Box *box, const BoxSide *side, size_t plane, size_t row)
{
    size_t last = ((box->planes - 1) * side->height + box->rows - 1) * side->pitch;
    if (side->pitch < box->width || side->height < box->rows)
        abort();
    return real(side->device, last + box->width) + (plane * side->height + row) * side->pitch;
}

int cuMemcpy3DAsync_v2(const Box *box, void *stream)
{
    if (setting("STANDIN_NO_BOXES", 0))
        return INVALID_VALUE;
    count_copy(box->to.device, box->from.device, box->width * box->rows * box->planes);
    for (size_t plane = 0; plane < box->planes; plane++)
        for (size_t row = 0; row < box->rows; row++)
            memcpy(box_row(box, &box->to, plane, row), box_row(box, &box->from, plane, row), box->width);
    return OK;
}

int cuMemGetAddressRange_v2(char **base, size_t *size, char *at)
{
    Block *block = find(at);
    if (block && base)
        *base = block->device;
    if (block && size)
        *size = block->size;
    return block ? OK : INVALID_VALUE;
}

/* As the driver does for several attributes, it writes zeros for host memory. */
static int attribute_of(void *value, int attribute, const Block *block)
{
    switch (attribute) {
    case CONTEXT: *(void **)value = block->context; break;
    case MEMORY_TYPE: *(int *)value = block == &pinned ? HOST_MEMORY : block->size ? DEVICE_MEMORY : 0; break;
    case BUFFER_ID: *(long *)value = block->id; break;
    case IS_MANAGED: *(char *)value = 0; break;
    case DEVICE_ORDINAL: *(int *)value = (long)block->context - 1; break;
    case IPC_CAPABLE: *(int *)value = block->size && !block->pooled; break;
    case POOL: *(void **)value = block->pooled ? blocks : NULL; break;
    case RANGE_START: *(char **)value = block->device; break;
    case RANGE_SIZE: *(size_t *)value = block->size; break;
    default: return INVALID_VALUE;
    }
    return OK;
}

int cuPointerGetAttribute(void *value, int attribute, char *at)
{
    Block *block = find(at);
    standin_slow_lookups += !block;
    return block ? attribute_of(value, attribute, block) : INVALID_VALUE;
}

int cuPointerGetAttributes(unsigned count, int *attributes, void **values, char *at)
{
    const Block *block = find(at) ?: (at >= pinned.device && at < pinned.device + pinned.size ? &pinned : &(Block){0});
    standin_lookups++;
    for (unsigned i = 0; i < count; i++)
        attribute_of(values[i], attributes[i], block);
    return OK;
}

int cuMemRetainAllocationHandle(void) { standin_slow_lookups++; return INVALID_VALUE; }

int cuIpcGetMemHandle(Handle *handle, char *at)
{
    Block *block = find(at);
    *handle = (Handle){.bytes = {0}};
    handle->pid = getpid();
    handle->fd = block->fd;
    handle->size = block->size;
    handle->id = block->id;
    return OK;
}

int cuIpcOpenMemHandle_v2(char **at, Handle handle, unsigned flags)
{
    char name[64];
    sprintf(name, "/proc/%d/fd/%d", handle.pid, handle.fd);
    int fd = open(name, O_RDWR);
    if (fd < 0)
        return INVALID_VALUE;
    usleep(handle.size >> 30 ? 1000 : 0); /* A large mapping takes the real driver long too. */
    *at = map(fd, handle.size);
    return OK;
}

int cuIpcCloseMemHandle(char *at)
{
    if (find(at))
        unmap(find(at));
    return OK;
}

/* Only the last of these counts as pinned. */
int cuMemAllocHost_v2(char **at, size_t size)
{
    pinned = (Block){*at = calloc(size, 1), .size = size, .context = contexts[top]};
    return OK;
}

int cuMemHostRegister_v2(void *at, size_t size, unsigned flags) { return setting("STANDIN_PIN_RESULT", OK); }

#define SUCCEEDS(name) int name() { return OK; }
SUCCEEDS(cuEventDestroy_v2) SUCCEEDS(cuEventRecord)
SUCCEEDS(cuIpcGetEventHandle) SUCCEEDS(cuIpcOpenEventHandle) SUCCEEDS(cuMemHostUnregister)
SUCCEEDS(cuStreamWaitEvent) SUCCEEDS(cuStreamAddCallback)
SUCCEEDS(cuPointerSetAttribute) SUCCEEDS(cuDevicePrimaryCtxRelease_v2)
SUCCEEDS(cuMemCreate) SUCCEEDS(cuMemMap) SUCCEEDS(cuMemSetAccess)

#define REFUSES(name) int name() { return NOT_SUPPORTED; }
REFUSES(cuMemAddressFree) REFUSES(cuMemAllocManaged)
REFUSES(cuMemExportToShareableHandle) REFUSES(cuMemGetAccess)
REFUSES(cuMemGetAllocationPropertiesFromHandle) REFUSES(cuMemImportFromShareableHandle)
REFUSES(cuMemPoolDestroy) REFUSES(cuMemPoolExportPointer) REFUSES(cuMemPoolExportToShareableHandle)
REFUSES(cuMemPoolGetAccess) REFUSES(cuMemPoolImportFromShareableHandle)
REFUSES(cuMemPoolImportPointer) REFUSES(cuMemPoolSetAccess) REFUSES(cuMemRangeGetAttribute)
REFUSES(cuMemRelease) REFUSES(cuMemUnmap)
