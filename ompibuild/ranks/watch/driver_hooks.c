/* The driver's functions that the library stands in front of.
 *
 * Captures are counted because the driver cannot be asked whether any stream captures a graph, and
 * asking it for pending work would spoil that graph. Copies and IPC mappings are counted while a
 * thread is in MPI: they show which way a message went.
 */
#include "watch.h"

enum { NOT_FOUND = 500, CAPTURE_INVALIDATED = 901, CAPTURE_UNJOINED = 904 };
enum { SMALLEST_STAGED = 4096, REMEMBERED_MAPPINGS = 1024 };
typedef struct { uintptr_t words[8]; } ipc_handle;

int runtime_started;
static void *hook_for(const char *name, void *function);

static int began_capture(int status)
{
    if (status)
        count_capture(-1);
    return status;
}

/* After any other error the capture may go on. */
static int ended_capture(int status)
{
    if (!status || status == CAPTURE_INVALIDATED || status == CAPTURE_UNJOINED)
        count_capture(-1);
    return status;
}

static int looked_up(int status, const char *name, void **function)
{
    if (status || !*function)
        return status;
    void *hook = hook_for(name, *function);
    if (hook == *function && !strncmp(name, "cuStreamBeginCapture", strlen("cuStreamBeginCapture")))
        captures_can_hide = 1; /* a form that is newer than this file */
    runtime_started |= !current_entry && !strcmp(name, "cuLaunchKernel");
    *function = hook;
    return status;
}

static int copied(int status, const void *to, const void *from, size_t bytes)
{
    if (current_entry) {
        ADD(current_entry->copies, 1);
        if (bytes >= SMALLEST_STAGED && (allocation_at(to).memory < DEVICE) != (allocation_at(from).memory < DEVICE))
            ADD(current_entry->staged_bytes, bytes);
    }
    return status;
}

static int timed_mapping(int status, moment start, const ipc_handle *opened)
{
    static uintptr_t seen[REMEMBERED_MAPPINGS];
    if (!current_entry)
        return status;
    ADD(current_entry->mapping_time, now() - start);
    if (opened && !status) {
        uintptr_t key = 1;
        for (int i = 0; i < LENGTH(opened->words); i++)
            key = (key ^ key >> 29) * 0x9E3779B97F4A7C15u + opened->words[i];
        ADD(current_entry->mappings, 1);
        ADD(current_entry->mapped_again, seen[hash_of(key) % LENGTH(seen)] == key);
        seen[hash_of(key) % LENGTH(seen)] = key;
    }
    return status;
}

/* Each row: the name, its parameters, and a body in which `next` is the function to go on to. */
#define BEGIN(X, name) X(name, (word a, word b, word c, word d, word e, word f), \
                         count_capture(1); return began_capture(next(a, b, c, d, e, f)))
#define END(X, name) X(name, (word a, word b), return ended_capture(next(a, b)))
#define LOOK_UP(X, name) X(name, (const char *a, void **b, word c, word d, word e), \
                           return looked_up(next(a, b, c, d, e), a, b))
#define COPY(X, name) X(name, (word a, word b, size_t c, word d), return copied(next(a, b, c, d), a, b, c))
#define OPEN(X, name) X(name, (word a, ipc_handle b, unsigned c), \
                        moment start = now(); return timed_mapping(next(a, b, c), start, &b))
#define HOOKS(X)                                                                                  \
    BEGIN(X, cuStreamBeginCapture) BEGIN(X, cuStreamBeginCapture_ptsz)                            \
    BEGIN(X, cuStreamBeginCapture_v2) BEGIN(X, cuStreamBeginCapture_v2_ptsz)                      \
    BEGIN(X, cuStreamBeginCaptureToGraph) BEGIN(X, cuStreamBeginCaptureToGraph_ptsz)              \
    END(X, cuStreamEndCapture) END(X, cuStreamEndCapture_ptsz)                                    \
    LOOK_UP(X, cuGetProcAddress) LOOK_UP(X, cuGetProcAddress_v2)                                  \
    COPY(X, cuMemcpy) COPY(X, cuMemcpyAsync) COPY(X, cuMemcpyDtoDAsync_v2)                        \
    COPY(X, cuMemcpyDtoHAsync_v2) COPY(X, cuMemcpyHtoDAsync_v2)                                   \
    OPEN(X, cuIpcOpenMemHandle) OPEN(X, cuIpcOpenMemHandle_v2)                                    \
    X(cuIpcCloseMemHandle, (word a), moment start = now(); return timed_mapping(next(a), start, NULL))

/* Who links to the name goes on to the next library that has it. Who asked the driver itself for
 * it goes to the driver: that may be such a library, which would otherwise call itself. */
#define DEFINE(name, parameters, body)                                                            \
    static void *in_driver_##name;                                                                \
    static int handed_out_##name parameters                                                       \
    {                                                                                             \
        int(*next) parameters = in_driver_##name;                                                 \
        body;                                                                                     \
    }                                                                                             \
    EXPORTED int name parameters                                                                  \
    {                                                                                             \
        static int(*next) parameters;                                                             \
        if (!next && !(next = plain_dlsym(RTLD_NEXT, #name) ?: driver_symbol(#name)))             \
            return NOT_FOUND;                                                                     \
        body;                                                                                     \
    }
HOOKS(DEFINE)

/* `name` may lack the ending for the version, so the address tells which one it is. */
static void *hook_for(const char *name, void *function)
{
#define ROW(name, parameters, body) {#name, &in_driver_##name, handed_out_##name},
    static const struct { const char *name; void **in_driver, *hook; } hooks[] = {HOOKS(ROW)};
    for (int i = 0; function && i < LENGTH(hooks); i++)
        if (!strncmp(hooks[i].name, name, strlen(name)) && function == driver_symbol(hooks[i].name)) {
            *hooks[i].in_driver = function;
            return hooks[i].hook;
        }
    return function;
}

#if defined __x86_64__ || defined __aarch64__
int captures_can_hide;
static void *(*libc_dlsym)(void *, const char *);

__attribute__((noinline)) static void find_libc_dlsym(void)
{
    static const char *const versions[] = {"GLIBC_2.34", "GLIBC_2.2.5", "GLIBC_2.17"};
    for (int i = 0; !libc_dlsym; i++)
        libc_dlsym = dlvsym(RTLD_NEXT, "dlsym", versions[i]);
}

void *plain_dlsym(void *library, const char *name)
{
    find_libc_dlsym();
    void *volatile symbol = libc_dlsym(library, name); /* no tail call: we are the caller */
    return symbol;
}

__attribute__((noinline)) static void *hooked_symbol(void *library, const char *name)
{
    void *symbol = libc_dlsym(library, name);
    Dl_info info;
    /* Only then does hook_for ask the loader anything, which would change what dlerror says. */
    if (!symbol || !dladdr(symbol, &info) || !strstr(info.dli_fname, "libcuda.so"))
        return symbol;
    symbol = hook_for(name, symbol);
    dlerror();
    return symbol;
}

/* The CUDA runtime is linked to no driver, and finds its functions by dlsym. The last line must be
 * a tail call, which -O2 makes it: RTLD_NEXT and RTLD_DEFAULT go by who called. */
EXPORTED void *dlsym(void *library, const char *name)
{
    find_libc_dlsym();
    if (library != RTLD_NEXT && library != RTLD_DEFAULT && name[0] == 'c' && name[1] == 'u')
        return hooked_symbol(library, name);
    return libc_dlsym(library, name);
}
#else /* No tail call is certain here, so the runtime's captures stay unseen. */
int captures_can_hide = 1;
void *plain_dlsym(void *library, const char *name) { return dlsym(library, name); }
#endif
