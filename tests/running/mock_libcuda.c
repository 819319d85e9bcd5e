/* A libcuda.so.1 that prints the calls that change its state. MOCK_* variables steer it. */
#include <stdio.h>
#include <stdlib.h>

static int initialised;
static long current; /* a context is its device plus 1 */

static int setting(const char *name, int otherwise)
{
    return getenv(name) ? atoi(getenv(name)) : otherwise;
}

static void record(const char *call, long device)
{
    const char *rank = getenv("OMPI_COMM_WORLD_RANK");
    printf("%s%s%s %ld\n", rank ? rank : "", rank ? ": " : "", call, device);
    fflush(stdout);
}

int cuInit(unsigned flags)
{
    record("cuInit", flags);
    initialised = !setting("MOCK_INIT_STATUS", 0);
    return setting("MOCK_INIT_STATUS", 0);
}

int cuCtxGetCurrent(long *context)
{
    *context = current ? current : setting("MOCK_CURRENT", -1) + 1;
    return initialised ? 0 : 3;
}

int cuCtxSetCurrent(long context)
{
    record("cuCtxSetCurrent", context - 1);
    current = context;
    return 0;
}

int cuDeviceGetCount(int *count)
{
    *count = setting("MOCK_GPUS", 2);
    return 0;
}

int cuDeviceGet(int *device, int ordinal)
{
    *device = ordinal;
    return ordinal < setting("MOCK_GPUS", 2) ? 0 : 101;
}

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active)
{
    *flags = 0;
    *active = device == setting("MOCK_ACTIVE", -1);
    return 0;
}

int cuDevicePrimaryCtxRetain(long *context, int device)
{
    record("cuDevicePrimaryCtxRetain", device);
    *context = device + 1;
    return setting("MOCK_RETAIN_STATUS", 0);
}
