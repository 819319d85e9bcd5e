"""The ways that a message can take, and the cases of ranks/ that hold on them."""

UCX = {}
OB1 = {"OMPI_MCA_pml": "ob1"}
OB1_OVER_TCP = OB1 | {"OMPI_MCA_btl": "tcp,self", "OMPI_MCA_btl_tcp_if_include": "lo"}
UCX_WITHOUT_CUDA = {"UCX_TLS": "sm,self"}
ROUTES = {
    "ucx": UCX,
    "ob1": OB1,
    "ob1 over tcp": OB1_OVER_TCP,
    "ucx without cuda": UCX_WITHOUT_CUDA,
}

# Small enough that the stand-in's slow kernels get used.
EARLY_KERNELS = {"OMPI_MCA_accelerator_cuda_stage_max": "4096"}

FAULTS = [
    *("unaligned_stride", "small_integer_sums", "bsend_restart", "device_bottom", "ob1_device_get"),
    *("device_bsend_buffer", "device_pack", "files_in_external32", "device_operands"),
    *("in_place_reduce_scatter", "staging_holes", "ucx_without_cuda"),
    "device_buffers_and_host_windows",
]
DATATYPES = ["random_datatypes", "fields_of_many_allocations", "a_truncated_message_is_an_error"]
REDUCTIONS = ["random_reductions", "reductions_at_once"]
COUNTS = ["cuda_kernels", "strided_copies", "ucx_pack_once", "device_reductions"]
COUNTS += ["pool_memory_stays_on_the_gpu", "ucx_full_gpu"]
