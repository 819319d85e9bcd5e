/*
 * The reduction kernels. One launch combines up to eight operands, because ranks that share a GPU
 * wait their turn for each launch.
 *
 * The arithmetic is that of op/base: integers wrap, floats round to nearest and keep subnormals,
 * and the maximum is a > b ? a : b.
 *
 * Included by accelerator_cuda_component.c.
 */

/* Enough loads in flight to keep the memory busy, with no demand on alignment. */
#define NUMBERS_PER_THREAD 4

static const char *const reduction_names[] = {"max",  "min", "sum",  "prod", "land",
                                              "lor",  "lxor", "band", "bor",  "bxor"};
static const char number_letters[] = {'s', 'u', 'f'};

static void __opal_attribute_format__(__printf__, 2, 3) ptx_add(char *text, const char *format, ...)
{
    const size_t used = strlen(text);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text + used, KERNEL_TEXT_MAX - used, format, arguments);
    va_end(arguments);
}

/* a<n> = a<n> op b<n>, in registers of `type`. */
static void ptx_add_operation(char *text, opal_reduction_op_t op, const char *type, int n)
{
    static const char *const logic[] = {"and", "or", "xor"};
    const bool floating = 'f' == type[0];

    switch (op) {
    case OPAL_REDUCTION_MAX:
    case OPAL_REDUCTION_MIN:
        ptx_add(text, "  setp.%s.%s test, a%d, b%d;\n", OPAL_REDUCTION_MAX == op ? "gt" : "lt", type,
                n, n);
        ptx_add(text, "  selp.%s a%d, a%d, b%d, test;\n", type, n, n, n);
        break;
    case OPAL_REDUCTION_SUM:
        ptx_add(text, "  add%s.%s a%d, a%d, b%d;\n", floating ? ".rn" : "", type, n, n, n);
        break;
    case OPAL_REDUCTION_PROD:
        ptx_add(text, "  mul%s.%s a%d, a%d, b%d;\n", floating ? ".rn" : ".lo", type, n, n, n);
        break;
    case OPAL_REDUCTION_LAND:
    case OPAL_REDUCTION_LOR:
    case OPAL_REDUCTION_LXOR:
        ptx_add(text, "  setp.ne.%s test, a%d, 0;\n", type, n);
        ptx_add(text, "  setp.ne.%s.%s test, b%d, 0, test;\n", logic[op - OPAL_REDUCTION_LAND], type,
                n);
        ptx_add(text, "  selp.%s a%d, 1, 0, test;\n", type, n);
        break;
    default:
        ptx_add(text, "  %s.b%s a%d, a%d, b%d;\n", logic[op - OPAL_REDUCTION_BAND], type + 1, n, n,
                n);
    }
}

static void ptx_add_loads(char *text, char name, const opal_reduction_t *what)
{
    ptx_add(text, "  ld.param.u64 address, [slot];\n  add.u64 address, address, offset;\n");
    for (int n = 0; n < NUMBERS_PER_THREAD; n++) {
        ptx_add(text, "  @inside%d ld.global.%c%d %c%d, [address+%d];\n", n,
                number_letters[what->kind], 8 * what->width, name, n,
                n * KERNEL_THREADS * what->width);
    }
}

static void write_reduction(char *text, const char *name, const void *reduction)
{
    const opal_reduction_t *what = reduction;
    const int stride = KERNEL_THREADS * what->width;
    char type[8]; /* small integers are widened as they are loaded */

    snprintf(type, sizeof(type), "%c%d", number_letters[what->kind], 8 == what->width ? 64 : 32);
    text[0] = '\0';
    ptx_add(text,
            KERNEL_PREAMBLE
            ".visible .entry %s(.param .align 8 .b8 operands[%d], .param .u32 count,\n"
            "                   .param .u64 result, .param .u64 size) {\n"
            "  .reg .pred test, inside<%d>;\n"
            "  .reg .u32 block, thread, left;\n"
            "  .reg .u64 offset, end, slot, address;\n"
            "  .reg .%s a<%d>, b<%d>;\n"
            "  mov.u32 block, %%ctaid.x;\n"
            "  mov.u32 thread, %%tid.x;\n"
            "  mul.wide.u32 offset, thread, %d;\n"
            "  mad.wide.u32 offset, block, %d, offset;\n"
            "  ld.param.u64 end, [size];\n"
            "  ld.param.u32 left, [count];\n"
            "  mov.u64 slot, operands;\n",
            name, 8 * OPAL_REDUCTION_MAX_OPERANDS, NUMBERS_PER_THREAD, type, NUMBERS_PER_THREAD,
            NUMBERS_PER_THREAD, what->width, NUMBERS_PER_THREAD * stride);
    for (int n = 0; n < NUMBERS_PER_THREAD; n++) {
        ptx_add(text, "  add.u64 address, offset, %d;\n  setp.lt.u64 inside%d, address, end;\n",
                n * stride, n);
    }
    ptx_add_loads(text, 'a', what);
    ptx_add(text, "NEXT_OPERAND:\n"
                  "  sub.u32 left, left, 1;\n"
                  "  setp.eq.u32 test, left, 0;\n"
                  "  @test bra STORE;\n"
                  "  add.u64 slot, slot, 8;\n");
    ptx_add_loads(text, 'b', what);
    for (int n = 0; n < NUMBERS_PER_THREAD; n++) {
        ptx_add_operation(text, what->op, type, n);
    }
    ptx_add(text, "  bra NEXT_OPERAND;\n"
                  "STORE:\n"
                  "  ld.param.u64 address, [result];\n"
                  "  add.u64 address, address, offset;\n");
    for (int n = 0; n < NUMBERS_PER_THREAD; n++) {
        ptx_add(text, "  @inside%d st.global.%c%d [address+%d], a%d;\n", n,
                number_letters[what->kind], 8 * what->width, n * stride, n);
    }
    ptx_add(text, "  ret;\n}\n");
}

/* Unless this returns NULL, the buffers' workspace has been entered. */
static CUfunction reduction_enter(opal_reduction_t what, const void *const *operands, int count,
                                  const void *result, cuda_workspace_t **workspace)
{
    const CUcontext context = context_of(result);
    char name[KERNEL_NAME_MAX];
    CUfunction function;

    if (NULL == context || 0 != (uintptr_t) result % what.width) {
        return NULL;
    }
    for (int i = 0; i < count; i++) {
        if (operands[i] != result
            && (0 != (uintptr_t) operands[i] % what.width || context_of(operands[i]) != context)) {
            return NULL;
        }
    }
    if (NULL == (*workspace = workspace_enter(context))) {
        return NULL;
    }
    snprintf(name, sizeof(name), "ompi_%s_%c%d", reduction_names[what.op],
             number_letters[what.kind], 8 * what.width);
    if (NULL == (function = kernel_get(*workspace, name, write_reduction, &what))) {
        workspace_leave();
    }
    return function;
}

static bool reduction_possible(opal_reduction_t what, const void *one, const void *other)
{
    cuda_workspace_t *workspace;

    if (NULL == reduction_enter(what, &one, 1, other, &workspace)) {
        return false;
    }
    workspace_leave();
    return true;
}

static int reduction_run(opal_reduction_t what, const void *const *operands, int count,
                         void *result, size_t size)
{
    const size_t per_block = KERNEL_THREADS * NUMBERS_PER_THREAD * what.width;
    const void *slots[OPAL_REDUCTION_MAX_OPERANDS] = {NULL};
    uint64_t bytes = size;
    void *arguments[] = {slots, &count, &result, &bytes};
    cuda_workspace_t *workspace;
    CUfunction function = reduction_enter(what, operands, count, result, &workspace);
    int status = OPAL_ERR_NOT_SUPPORTED;

    if (NULL == function) {
        return status;
    }
    memcpy(slots, operands, count * sizeof(*slots));
    if (CUDA_SUCCESS
        == kernel_launch(function, (size + per_block - 1) / per_block * KERNEL_THREADS,
                         workspace->independent, arguments)) {
        status = CUDA_SUCCESS == cuStreamSynchronize(workspace->independent) ? OPAL_SUCCESS
                                                                             : OPAL_ERROR;
    }
    workspace_leave();
    return status;
}
