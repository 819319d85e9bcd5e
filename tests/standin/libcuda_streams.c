/* The stand-in driver's streams, events and captures. Copies finish at once. All that is ever
 * pending is a pretend kernel: a thread that fills some bytes after a while.
 *
 *   -DBEFORE_12_5   a driver without cuCtxRecordEvent */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OK = 0, NOT_READY = 600, NOT_SUPPORTED = 801, CAPTURE_UNSUPPORTED = 900, CAPTURE_INVALIDATED = 901 };
enum { NON_BLOCKING = 1 };

typedef struct { unsigned flags; _Atomic int pending; } Stream;
typedef struct { Stream *stream; char *at; size_t width, pitch, rows; int value, milliseconds; } Kernel;

char *standin_device_bytes(char *at, size_t size);
long standin_streams, standin_waits;

static Stream legacy;
static _Atomic int pending_in_all, pending_before_legacy;
static int capturing, spoilt, event_of_context;

static Stream *stream_of(void *handle) { return (size_t)handle > 2 ? handle : &legacy; }
static int is_busy(Stream *stream) { return stream == &legacy ? pending_before_legacy : stream->pending; }

static void count(Stream *stream, int change)
{
    pending_before_legacy += stream->flags & NON_BLOCKING ? 0 : change;
    stream->pending += change;
    pending_in_all += change;
}

static void *run_kernel(void *given)
{
    Kernel *kernel = given;
    usleep(kernel->milliseconds * 1000);
    for (size_t row = 0; row < kernel->rows; row++) {
        char *at = kernel->at + row * kernel->pitch;
        memset(standin_device_bytes(at, kernel->width) ?: at, kernel->value, kernel->width);
    }
    count(kernel->stream, -1);
    free(kernel);
    return NULL;
}

void standin_launch(char *at, size_t width, size_t pitch, size_t rows, int value, int milliseconds, void *stream)
{
    Kernel *kernel = malloc(sizeof *kernel);
    pthread_t thread;
    *kernel = (Kernel){stream_of(stream), at, width, pitch, rows, value, milliseconds};
    count(kernel->stream, 1);
    pthread_create(&thread, NULL, run_kernel, kernel);
    pthread_detach(thread);
}

int cuStreamCreate(Stream **stream, unsigned flags)
{
    *stream = calloc(1, sizeof **stream);
    (*stream)->flags = flags;
    standin_streams++;
    return OK;
}

int cuStreamDestroy_v2(void *stream) { standin_streams--; return OK; }
int cuStreamQuery(void *stream) { return is_busy(stream_of(stream)) ? NOT_READY : OK; }

int cuStreamSynchronize(void *stream)
{
    standin_waits++;
    while (is_busy(stream_of(stream)))
        usleep(100);
    return OK;
}

int cuCtxSynchronize(void)
{
    while (pending_in_all)
        usleep(100);
    return OK;
}

/* An event is a number, and only one of a whole context is ever pending. */
int cuEventCreate(long *event, unsigned flags) { static _Atomic long made; *event = ++made; return OK; }
int cuEventQuery(long event) { return event == event_of_context && pending_in_all ? NOT_READY : OK; }

#ifndef BEFORE_12_5
int cuCtxRecordEvent(void *context, long event)
{
    event_of_context = event;
    spoilt |= capturing;
    return capturing ? CAPTURE_UNSUPPORTED : OK;
}
#endif

int cuStreamBeginCapture_v2(void *stream, int mode) { capturing = 1; spoilt = 0; return OK; }
int cuStreamEndCapture(void *stream, void **graph) { capturing = 0; return spoilt ? CAPTURE_INVALIDATED : OK; }
int cuStreamIsCapturing(void *stream, int *status) { *status = 0; return OK; }

/* Only the names that the stand-in for the runtime asks for. */
int cuGetProcAddress_v2(const char *name, void **function)
{
    *function = !strcmp(name, "cuStreamBeginCapture") ? (void *)cuStreamBeginCapture_v2
                : !strcmp(name, "cuStreamEndCapture") ? (void *)cuStreamEndCapture
                : !strcmp(name, "cuLaunchKernel")     ? (void *)standin_launch : NULL;
    return *function ? OK : NOT_SUPPORTED;
}
