/*
 * Copies a datatype's strips. Regular shapes are the driver's 2-D and 3-D copies, which need no
 * kernel and no scratch. Irregular ones, and very many narrow rows, take a gather or scatter kernel.
 *
 * Included by accelerator_cuda_component.c.
 */

#include "opal/datatype/opal_convertor_strips.h"

/* Past these, the kernel is quicker than the driver's copies. */
#define MOST_COPIES      16
#define MOST_NARROW_ROWS 16384
#define NARROW_ROW       256
/* Bounds the scratch that lies between the kernel and packed bytes on the host. */
#define GATHER_WINDOW ((size_t) 64 << 20)

/* The allocation that was looked up last. Most types lie in one. */
typedef struct {
    uint64_t start, end;
    CUcontext context; /* NULL if our kernels do not reach it */
} allocation_t;

/* False for host memory. */
static bool find_allocation(allocation_t *allocation, uint64_t address)
{
    CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                   CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                   CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    unsigned int type = 0;
    CUdeviceptr start = 0;
    size_t size = 0;
    void *values[] = {&type, &start, &size};

    if (allocation->start <= address && address < allocation->end) {
        return true;
    }
    if (CUDA_SUCCESS != cuPointerGetAttributes(3, names, values, address)
        || CU_MEMORYTYPE_DEVICE != type) {
        return false;
    }
    *allocation = (allocation_t){start, start + size, context_of((void *) address)};
    return true;
}

static bool in_one_allocation(allocation_t *allocation, uint64_t one_row, uint64_t other_row,
                              size_t width)
{
    const uint64_t low = one_row < other_row ? one_row : other_row;
    const uint64_t high = (one_row < other_row ? other_row : one_row) + width;

    return find_allocation(allocation, low) && high <= allocation->end;
}

static uint64_t last_row(const opal_strip_t *strip)
{
    return strip->start + (opal_strip_rows(strip) - 1) * strip->pitch;
}

static bool is_rectangle(const opal_strip_t *strip)
{
    return (int64_t) strip->width <= strip->pitch && strip->pitch <= INT32_MAX;
}

/* How many strips from this one on are the planes of one 3-D copy. */
static size_t count_planes(const opal_strip_t *strip, const opal_strip_t *end)
{
    const size_t size = strip[1].offset - strip->offset;
    const int64_t distance = strip[1].start - strip->start;
    size_t planes = 1;

    if (!is_rectangle(strip) || distance < (int64_t) opal_strip_rows(strip) * strip->pitch
        || 0 != distance % strip->pitch) {
        return 1;
    }
    for (const opal_strip_t *next = strip + 1; next < end; next++, planes++) {
        if (next->width != strip->width || next->pitch != strip->pitch
            || next[1].offset - next->offset != size || next->start != next[-1].start + distance) {
            break;
        }
    }
    return planes;
}

static bool kernel_is_quicker(const opal_strip_t *strips, size_t count)
{
    size_t copies = 0, narrow_rows = 0, planes;

    for (const opal_strip_t *strip = strips; strip < strips + count; strip += planes) {
        planes = count_planes(strip, strips + count);
        copies += is_rectangle(strip) ? 1 : opal_strip_rows(strip);
        narrow_rows += strip->width < NARROW_ROW ? planes * opal_strip_rows(strip) : 0;
        if (MOST_COPIES < copies || MOST_NARROW_ROWS < narrow_rows) {
            return true;
        }
    }
    return false;
}

static CUresult start_box(const opal_strip_t *strip, size_t planes, char *packed, bool pack,
                          CUstream stream)
{
    const size_t rows = opal_strip_rows(strip);
    const size_t height = 1 < planes ? (strip[1].start - strip->start) / strip->pitch : rows;
    const CUdeviceptr bytes = (CUdeviceptr) packed + strip->offset;
    const CUDA_MEMCPY3D copy = {
        .srcMemoryType = CU_MEMORYTYPE_UNIFIED,
        .srcDevice = pack ? strip->start : bytes,
        .srcPitch = pack ? (size_t) strip->pitch : strip->width,
        .srcHeight = pack ? height : rows,
        .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
        .dstDevice = pack ? bytes : strip->start,
        .dstPitch = pack ? strip->width : (size_t) strip->pitch,
        .dstHeight = pack ? rows : height,
        .WidthInBytes = strip->width,
        .Height = rows,
        .Depth = planes,
    };

    return cuMemcpy3DAsync(&copy, stream);
}

static CUresult start_rows(const opal_strip_t *strip, char *packed, bool pack, CUstream stream)
{
    const size_t rows = opal_strip_rows(strip);
    CUresult result = CUDA_SUCCESS;

    for (size_t row = 0; row < rows && CUDA_SUCCESS == result; row++) {
        const CUdeviceptr data = strip->start + row * strip->pitch;
        const CUdeviceptr bytes = (CUdeviceptr) packed + strip->offset + row * strip->width;

        result = cuMemcpyAsync(pack ? bytes : data, pack ? data : bytes, strip->width, stream);
    }
    return result;
}

/* The driver may refuse any shape, so each falls back on the next simpler one. */
static CUresult start_copies(const opal_strip_t *strips, size_t count, char *packed, bool pack,
                             CUstream stream)
{
    allocation_t allocation = {0};
    CUresult result = CUDA_SUCCESS;
    size_t planes;

    for (const opal_strip_t *first = strips; first < strips + count; first += planes) {
        planes = count_planes(first, strips + count);
        if (1 < planes
            && in_one_allocation(&allocation, first->start, last_row(first + planes - 1),
                                 first->width)
            && CUDA_SUCCESS == start_box(first, planes, packed, pack, stream)) {
            continue;
        }
        for (const opal_strip_t *strip = first; strip < first + planes; strip++) {
            if (is_rectangle(strip)
                && in_one_allocation(&allocation, strip->start, last_row(strip), strip->width)
                && CUDA_SUCCESS == start_box(strip, 1, packed, pack, stream)) {
                continue;
            }
            if (CUDA_SUCCESS != (result = start_rows(strip, packed, pack, stream))) {
                return result;
            }
        }
    }
    return result;
}

typedef struct {
    bool pack;
    int unit; /* bytes that each thread moves */
} gather_t;

/* Each thread finds the strip of its packed bytes by a binary search, and then the row. */
static void write_gather(char *text, const char *name, const void *gather)
{
    const gather_t *what = gather;

    snprintf(text, KERNEL_TEXT_MAX,
             KERNEL_PREAMBLE
             ".visible .entry %s(.param .u64 table, .param .u32 count, .param .u64 window,\n"
             "                   .param .u64 first, .param .u64 size) {\n"
             "  .reg .pred test;\n"
             "  .reg .u32 block, thread, low, high, middle;\n"
             "  .reg .u64 at, strips, strip, field, row, data, packed, value;\n"
             "  mov.u32 block, %%ctaid.x;\n"
             "  mov.u32 thread, %%tid.x;\n"
             "  mul.wide.u32 at, thread, %d;\n"
             "  mad.wide.u32 at, block, %d, at;\n"
             "  ld.param.u64 field, [size];\n"
             "  setp.ge.u64 test, at, field;\n"
             "  @test ret;\n"
             "  ld.param.u64 packed, [window];\n"
             "  add.u64 packed, packed, at;\n"
             "  ld.param.u64 field, [first];\n"
             "  add.u64 at, at, field;\n"
             "  ld.param.u64 strips, [table];\n"
             "  mov.u32 low, 0;\n"
             "  ld.param.u32 high, [count];\n"
             "SEARCH:\n"
             "  add.u32 middle, low, high;\n"
             "  shr.u32 middle, middle, 1;\n"
             "  mad.wide.u32 strip, middle, 32, strips;\n"
             "  ld.global.u64 field, [strip+8];\n"
             "  setp.eq.u32 test, middle, low;\n"
             "  @test bra FOUND;\n"
             "  setp.le.u64 test, field, at;\n"
             "  selp.u32 low, middle, low, test;\n"
             "  selp.u32 high, high, middle, test;\n"
             "  bra SEARCH;\n"
             "FOUND:\n"
             "  sub.u64 at, at, field;\n"
             "  ld.global.u64 field, [strip+16];\n"
             "  div.u64 row, at, field;\n"
             "  mul.lo.u64 field, row, field;\n"
             "  sub.u64 at, at, field;\n"
             "  ld.global.u64 field, [strip+24];\n"
             "  mad.lo.u64 at, row, field, at;\n"
             "  ld.global.u64 data, [strip];\n"
             "  add.u64 data, data, at;\n"
             "  ld.global.u%d value, [%s];\n"
             "  st.global.u%d [%s], value;\n"
             "  ret;\n"
             "}\n",
             name, what->unit, KERNEL_THREADS * what->unit, 8 * what->unit,
             what->pack ? "data" : "packed", 8 * what->unit, what->pack ? "packed" : "data");
}

/* The widest aligned access that serves every row, or 0 if a kernel cannot reach them all. */
static int gather_unit(const opal_strip_t *strips, size_t count, CUcontext context, uint64_t bits)
{
    allocation_t allocation = {0};

    for (const opal_strip_t *strip = strips; strip < strips + count; strip++) {
        const bool together = in_one_allocation(&allocation, strip->start, last_row(strip),
                                                strip->width);

        for (size_t row = 0; row < (together ? 1 : opal_strip_rows(strip)); row++) {
            const uint64_t start = strip->start + row * strip->pitch;

            if (!in_one_allocation(&allocation, start, start, strip->width)
                || allocation.context != context) {
                return 0;
            }
        }
        bits |= strip->start | strip->width | strip->pitch;
    }
    bits |= sizeof(uint64_t);
    return bits & -bits;
}

static CUresult run_gather(CUfunction function, gather_t what, CUdeviceptr table, uint32_t count,
                           CUdeviceptr packed, size_t size, CUdeviceptr scratch, CUstream stream)
{
    CUresult result = CUDA_SUCCESS;

    for (uint64_t first = 0; first < size && CUDA_SUCCESS == result; first += GATHER_WINDOW) {
        uint64_t now = size - first < GATHER_WINDOW ? size - first : GATHER_WINDOW;
        CUdeviceptr window = 0 != scratch ? scratch : packed + first;
        void *arguments[] = {&table, &count, &window, &first, &now};

        if (0 != scratch && !what.pack) {
            result = cuMemcpyAsync(scratch, packed + first, now, stream);
        }
        if (CUDA_SUCCESS == result) {
            result = kernel_launch(function, now / what.unit, stream, arguments);
        }
        if (CUDA_SUCCESS == result && 0 != scratch && what.pack) {
            result = cuMemcpyAsync(packed + first, scratch, now, stream);
        }
    }
    return result;
}

/* If this fails, the copies can simply do all of it again. */
static bool copy_by_kernel(cuda_workspace_t *workspace, const opal_strip_t *strips, size_t count,
                           char *packed, bool pack)
{
    const size_t size = strips[count].offset, table_size = count * sizeof(opal_strip_t);
    const bool direct = context_of(packed) == workspace->context;
    const size_t window_size = direct ? 0 : size < GATHER_WINDOW ? size : GATHER_WINDOW;
    const gather_t what = {pack, gather_unit(strips, count, workspace->context,
                                             direct ? (uintptr_t) packed : 0)};
    char name[KERNEL_NAME_MAX];
    CUfunction function;
    CUdeviceptr table;
    CUresult result;

    snprintf(name, sizeof(name), "ompi_%s_u%d", pack ? "gather" : "scatter", 8 * what.unit);
    if (0 == what.unit || NULL == (function = kernel_get(workspace, name, write_gather, &what))
        || 0 == (table = (CUdeviceptr) scratch_take_in(workspace, table_size + window_size))) {
        return false;
    }
    result = cuMemcpyAsync(table, (CUdeviceptr) strips, table_size, workspace->ordered);
    if (CUDA_SUCCESS == result) {
        result = run_gather(function, what, table, count, (CUdeviceptr) packed, size,
                            direct ? 0 : table + table_size, workspace->ordered);
    }
    const CUresult waited = cuStreamSynchronize(workspace->ordered);
    scratch_give_back((void *) table);
    return CUDA_SUCCESS == result && CUDA_SUCCESS == waited;
}

static int copy_strips(const opal_strip_t *strips, size_t count, char *packed, bool pack)
{
    /* There is none if the strips start on the host, or if the device is full. */
    cuda_workspace_t *workspace = workspace_enter(context_of((void *) strips->start));
    bool done = NULL != workspace && kernel_is_quicker(strips, count)
                && copy_by_kernel(workspace, strips, count, packed, pack);

    if (!done && OPAL_SUCCESS == opal_accelerator_cuda_delayed_init()) {
        const CUstream stream = NULL != workspace ? workspace->ordered
                                                  : opal_accelerator_cuda_memcpy_stream;

        done = CUDA_SUCCESS == start_copies(strips, count, packed, pack, stream)
               && CUDA_SUCCESS == cuStreamSynchronize(stream);
    }
    if (NULL != workspace) {
        workspace_leave();
    }
    return done ? OPAL_SUCCESS : OPAL_ERROR;
}
