/* What the library asks the NVIDIA driver about memory and GPUs. It never starts CUDA itself. */
#include "watch.h"

enum { CONTEXT = 1, MEMORY_TYPE = 2, IS_MANAGED = 8, DEVICE_ORDINAL = 9, RANGE_START = 11,
       RANGE_SIZE = 12, POOL_HANDLE = 17 };
enum { HOST_TYPE = 1, MPS_ENABLED = 133, MOST_GPUS = 64 };

struct cuda cuda;

void *driver_symbol(const char *name)
{
    static void *library;
    if (!library)
        library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
    return library ? plain_dlsym(library, name) : NULL;
}

void load_driver(void)
{
#define FIND(name) (cuda.name = driver_symbol(#name))
    if (!(FIND(cuPointerGetAttributes) && FIND(cuCtxGetCurrent) && FIND(cuCtxPushCurrent_v2)
          && FIND(cuCtxPopCurrent_v2) && FIND(cuCtxGetDevice) && FIND(cuEventCreate) && FIND(cuEventQuery)
          && FIND(cuStreamCreate) && FIND(cuStreamQuery) && FIND(cuStreamIsCapturing)
          && FIND(cuMemHostRegister_v2) && FIND(cuMemcpyAsync) && FIND(cuDeviceGetCount) && FIND(cuDeviceGet)
          && FIND(cuDeviceGetAttribute) && FIND(cuDeviceGetUuid) && FIND(cuDeviceGetPCIBusId))) {
        cuda = (struct cuda){0};
        return;
    }
    FIND(cuDeviceGetUuid_v2); /* from CUDA 11.4; it tells MIG instances apart */
    FIND(cuCtxGetId);         /* from 12.0 */
    FIND(cuCtxRecordEvent);   /* from 12.5 */
#undef FIND
}

/* The driver is slowest to answer for host memory, so that answer holds until the next heartbeat. */
struct allocation allocation_at(const void *address)
{
    static const int asked[] = {MEMORY_TYPE, CONTEXT, IS_MANAGED, DEVICE_ORDINAL, RANGE_START, RANGE_SIZE, POOL_HANDLE};
    static PER_THREAD struct answer { const void *address; moment tick; } on_host[16];
    struct answer *last = on_host + hash_of((uintptr_t) address) % LENGTH(on_host);
    struct allocation found = {HOST};
    unsigned type = 0, managed = 0;
    void *pool = NULL, *answers[] = {&type, &found.context, &managed, &found.gpu, &found.start, &found.size, &pool};
    if (!cuda.cuPointerGetAttributes || (last->address == address && last->tick == record->header.last_seen))
        return found;
    if (cuda.cuPointerGetAttributes(LENGTH(asked), asked, answers, address) || !type) {
        *last = (struct answer){address, record->header.last_seen};
        return found;
    }
    found.memory = managed ? MANAGED : type == HOST_TYPE ? PINNED : pool ? POOL : found.context ? DEVICE : VMM;
    return found;
}

static void note_gpu(int gpu)
{
    char lines[MOST_GPUS * 80] = "";
    int count = 0, device, under_mps = 0;
    if (record->header.gpu == gpu || cuda.cuDeviceGetCount(&count))
        return;
    for (int each = 0; each < count && each < MOST_GPUS && !cuda.cuDeviceGet(&device, each); each++) {
        unsigned char uuid[16] = {0};
        char bus[32] = "";
        (cuda.cuDeviceGetUuid_v2 ?: cuda.cuDeviceGetUuid)(uuid, device);
        cuda.cuDeviceGetPCIBusId(bus, sizeof bus, device);
        for (int i = 0; i < LENGTH(uuid); i++)
            sprintf(lines + strlen(lines), "%02x", uuid[i]);
        sprintf(lines + strlen(lines), " %s\n", bus);
        if (each == gpu)
            cuda.cuDeviceGetAttribute(&under_mps, MPS_ENABLED, device);
    }
    record->header.gpus = store_text(lines);
    record->header.under_mps = under_mps;
    record->header.gpu = gpu;
}

static int gpu_is_from_buffer;

/* The GPU of the first buffer outranks that of the current context. */
void note_buffers_gpu(int gpu)
{
    if (gpu_is_from_buffer)
        return;
    gpu_is_from_buffer = record->header.uses_gpu = 1;
    note_gpu(gpu);
}

/* Returns the current context. One alone is no sign of use, since `run` makes it for any program. */
void *note_context(void)
{
    void *context = NULL;
    int gpu;
    if (!cuda.cuCtxGetCurrent || cuda.cuCtxGetCurrent(&context) || !context)
        return NULL;
    if (!gpu_is_from_buffer && !cuda.cuCtxGetDevice(&gpu))
        note_gpu(gpu);
    record->header.uses_gpu |= runtime_started;
    return context;
}
