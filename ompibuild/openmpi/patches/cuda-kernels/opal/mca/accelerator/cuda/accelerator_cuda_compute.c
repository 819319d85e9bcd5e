/*
 * Offers the kernels and the scratch to the rest of Open MPI, and holds their parameters.
 *
 * Included by accelerator_cuda_component.c.
 */

/* Ranks that share a GPU without MPS wait about 150 us for each turn on it. */
#define STAGE_MAX_TAKING_TURNS ((size_t) 256 << 10)
#define STAGE_MAX_OTHERWISE    ((size_t) 16 << 10)
/* CU_DEVICE_ATTRIBUTE_MPS_ENABLED, which cuda.h has from 12.3 on */
#define ATTRIBUTE_MPS_ENABLED ((CUdevice_attribute) 133)

static size_t stage_max_parameter = 0;

static size_t stage_max(void)
{
    static size_t chosen = 0;
    int devices = 0, under_mps = 0;
    CUdevice device;

    if (0 != stage_max_parameter) {
        return stage_max_parameter;
    }
    /* Not decided at MPI_Init, since the program may start CUDA later. */
    if (0 == chosen && CUDA_SUCCESS == cuDeviceGetCount(&devices)
        && CUDA_SUCCESS == cuDeviceGet(&device, 0)) {
        cuDeviceGetAttribute(&under_mps, ATTRIBUTE_MPS_ENABLED, device);
        chosen = !under_mps && devices <= (int) opal_process_info.num_local_peers
                     ? STAGE_MAX_TAKING_TURNS
                     : STAGE_MAX_OTHERWISE;
    }
    return chosen;
}

/* That of pools, and what the program has mapped itself. */
static bool hidden_from_peers(const void *buffer)
{
    CUpointer_attribute name = CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE;
    int capable = 0;
    void *value = &capable;

    return 0 < scratch_max && NULL != context_of(buffer)
           && CUDA_SUCCESS == cuPointerGetAttributes(1, &name, &value, (CUdeviceptr) buffer)
           && !capable;
}

static bool copy_beside_kernels(void *to, const void *from, size_t size)
{
    const CUcontext context = context_of(from);
    cuda_workspace_t *workspace = workspace_enter(NULL != context ? context : context_of(to));
    bool done;

    if (NULL == workspace) {
        return false;
    }
    done = CUDA_SUCCESS
               == cuMemcpyAsync((CUdeviceptr) to, (CUdeviceptr) from, size, workspace->independent)
           && CUDA_SUCCESS == cuStreamSynchronize(workspace->independent);
    workspace_leave();
    return done;
}

static const opal_accelerator_compute_t cuda_compute = {
    .stage_max = stage_max,
    .can_reduce = reduction_possible,
    .reduce = reduction_run,
    .wait_for_default_stream = wait_for_default_stream,
    .hidden_from_peers = hidden_from_peers,
    .copy_beside_kernels = copy_beside_kernels,
    .take_scratch = scratch_take,
    .give_back = scratch_give_back,
};

static void compute_parameter(const char *name, mca_base_var_type_t type, void *value,
                              const char *help)
{
    (void) mca_base_component_var_register(&mca_accelerator_cuda_component.super.base_version, name,
                                           help, type, NULL, 0, 0, OPAL_INFO_LVL_5,
                                           MCA_BASE_VAR_SCOPE_READONLY, value);
}

static void compute_register(void)
{
    compute_parameter("stage_max", MCA_BASE_VAR_TYPE_SIZE_T, &stage_max_parameter,
                      "Reductions and packed messages of up to this many bytes go through the "
                      "host; 0 means 256 KiB where ranks share a GPU without MPS, else 16 KiB");
    compute_parameter("scratch_max", MCA_BASE_VAR_TYPE_SIZE_T, &scratch_max,
                      "Bytes of device scratch that a rank may hold; past that it uses the host's");
    compute_parameter("scratch_kept", MCA_BASE_VAR_TYPE_SIZE_T, &scratch_kept,
                      "Bytes of idle device scratch that a rank keeps for later calls");
    compute_parameter("kernels", MCA_BASE_VAR_TYPE_BOOL, &use_kernels,
                      "Whether to reduce and pack with kernels that the driver compiles");
}

static void compute_init(void)
{
    opal_accelerator_compute = &cuda_compute;
}

static void compute_finalize(void)
{
    opal_accelerator_compute = NULL;
    scratch_finalize();
    workspaces_finalize();
}
