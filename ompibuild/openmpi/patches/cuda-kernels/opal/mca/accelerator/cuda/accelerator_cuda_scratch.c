/*
 * A bounded cache of device scratch. cuMemAlloc is slow, and cuMemFree waits for the whole device,
 * so blocks are kept for the next call, up to scratch_kept bytes, and freed when MPI ends.
 *
 * Included by accelerator_cuda_component.c.
 */

#define SCRATCH_MIN_STEP ((size_t) 16 << 10)

typedef struct scratch_block {
    struct scratch_block *next; /* the most recently used comes first */
    cuda_workspace_t *workspace;
    CUdeviceptr start;
    size_t size;
    bool in_use;
} scratch_block_t;

static scratch_block_t *scratch_blocks = NULL;
static size_t scratch_total = 0;
static size_t scratch_max = (size_t) 1 << 30;
static size_t scratch_kept = (size_t) 320 << 20; /* holds the largest that a reduction takes */

/* Frees idle blocks, the oldest first, until those left fit in `room`. Needs the lock. */
static void scratch_trim(size_t room)
{
    scratch_block_t **link = &scratch_blocks, *block;

    while (NULL != (block = *link)) {
        if (block->in_use || block->size <= room) {
            room -= block->in_use ? 0 : block->size;
            link = &block->next;
            continue;
        }
        /* If it went with its context, the address may be someone else's by now. */
        if (workspace_alive(block->workspace)
            && CUDA_SUCCESS == cuCtxPushCurrent(block->workspace->context)) {
            cuMemFree(block->start);
            workspace_leave();
        }
        scratch_total -= block->size;
        *link = block->next;
        free(block);
    }
}

/* Few sizes, so that blocks are used again, and at most an eighth is wasted. */
static size_t scratch_rounded(size_t size)
{
    size_t step = SCRATCH_MIN_STEP;

    while (16 * step <= size) {
        step *= 2;
    }
    return (size + step - 1) / step * step;
}

static scratch_block_t *scratch_find_idle(const cuda_workspace_t *workspace, size_t size)
{
    scratch_block_t *best = NULL;

    for (scratch_block_t *block = scratch_blocks; NULL != block; block = block->next) {
        if (!block->in_use && block->workspace == workspace && size <= block->size
            && block->size <= 4 * size && (NULL == best || block->size < best->size)) {
            best = block;
        }
    }
    return best;
}

static scratch_block_t *scratch_allocate(cuda_workspace_t *workspace, size_t size)
{
    scratch_block_t *block;

    if (scratch_max < scratch_total + size || NULL == (block = malloc(sizeof(*block)))) {
        return NULL;
    }
    *block = (scratch_block_t){.next = scratch_blocks, .workspace = workspace, .size = size};
    if (CUDA_SUCCESS != cuMemAlloc(&block->start, size)) {
        free(block);
        return NULL;
    }
    scratch_total += size;
    return scratch_blocks = block;
}

/* NULL past the bound, or if the device is full. The workspace must have been entered. */
static void *scratch_take_in(cuda_workspace_t *workspace, size_t size)
{
    scratch_block_t *block;

    size = scratch_rounded(size);
    if (scratch_max < size) {
        return NULL;
    }
    OPAL_THREAD_LOCK(&compute_lock);
    if (NULL == (block = scratch_find_idle(workspace, size))
        && NULL == (block = scratch_allocate(workspace, size))) {
        scratch_trim(0);
        block = scratch_allocate(workspace, size);
    }
    if (NULL != block) {
        block->in_use = true;
    }
    OPAL_THREAD_UNLOCK(&compute_lock);
    return NULL == block ? NULL : (void *) block->start;
}

static void *scratch_take(const void *beside, size_t size)
{
    cuda_workspace_t *workspace = workspace_enter(context_of(beside));
    void *scratch = NULL;

    if (NULL != workspace) {
        scratch = scratch_take_in(workspace, size);
        workspace_leave();
    }
    return scratch;
}

static bool scratch_give_back(void *scratch)
{
    scratch_block_t **link = &scratch_blocks, *block;

    OPAL_THREAD_LOCK(&compute_lock);
    while (NULL != (block = *link) && !(block->in_use && block->start == (CUdeviceptr) scratch)) {
        link = &block->next;
    }
    if (NULL != block) {
        *link = block->next;
        block->next = scratch_blocks;
        block->in_use = false;
        scratch_blocks = block;
        scratch_trim(scratch_kept);
    }
    OPAL_THREAD_UNLOCK(&compute_lock);
    return NULL != block;
}

static void scratch_finalize(void)
{
    /* Requests that the program never completed still hold theirs. */
    for (scratch_block_t *block = scratch_blocks; NULL != block; block = block->next) {
        block->in_use = false;
    }
    scratch_trim(0);
}
