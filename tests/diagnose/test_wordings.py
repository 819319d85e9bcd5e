"""Other releases, compilers and wordings than the catalogue's own examples."""

import pytest

from ompibuild.diagnose.matcher import explain_text

# Each is the id, then the log.
CASES = r"""
coll-cuda-pointer-types ../coll_cuda_module.c:107:42: error: incompatible function pointer types
oshmem-int-conversion base/sshmem_base_open.c:34:7: error: incompatible integer to pointer
oshmem-pmix-pointer-types error: passing argument 2 of 'PMIx_Data_buffer_unload' from incompatible
part-persist-inlining inlining failed in call to 'always_inline' 'mca_part_persist_start'
file-times-lost WARNING: 'automake-1.16' is missing on your system.
compiler-out-of-memory g++: fatal error: Killed signal terminated program cc1plus
nvcc-not-found /bin/sh: 1: nvcc: not found
nvcc-not-found make[2]: /usr/local/cuda/bin/nvcc: No such file or directory
gcc-too-new-for-nvcc #error -- unsupported GNU version! gcc 4.9 and up are not supported!
quota-exceeded tar: openmpi/NEWS: Cannot write: Disk quota exceeded
inherited-variable-clash configure: WARNING: OAC_VAR_SCOPE_PUSH called on "PMIX_RANK",
fortran-compiler-broken configure: WARNING: Could not determine size of CHARACTER
cuda-support-switched-off opal_cuda_support = 0
cuda-query-false MPIX_Query_cuda_support() returned 0
libmpi-not-found prted: libprrte.so.3: cannot open shared object
no-driver-for-plugins unable to open mca_accelerator_cuda: libcuda.so.1 ... (ignored)
mixed-open-mpi mpirun: undefined symbol: opal_libevent2022_event_base_loop
ucx-version-mixed libucp.so.0: undefined symbol: ucs_topo_get_memory_distance
all-ranks-zero Hello, World! I am process 0 of 1 on a.\nHello, World! I am process 0 of 1 on b.
all-ranks-zero 0: rank 0 out of 1 processors\n1: rank 0 out of 1 processors
all-ranks-zero rank=0 size=1\nrank=0 size=1
srun-without-pmix The application appears to have been direct launched using "srun",
host-register-failed The call to cuMemHostRegister(..., 134217728, 0) failed
cuda-ipc-open-failed cuda_ipc_cache.c:135  UCX  ERROR cuIpcOpenMemHandle() failed: invalid argument
run-as-root prterun has detected an attempt to run as root.
no-kernel-image CUDADriverError: CUDA_ERROR_NO_BINARY_FOR_GPU: no kernel image is available
cupy-wrong-wheel RuntimeError: CuPy failed to load libnvrtc.so.13: OSError: libnvrtc.so.13: cannot
slurm-step-too-large Unable to create job step: More processors requested than permitted
too-many-open-files The system limit on number of pipes a process can open was reached in file x.c
""".strip().splitlines()


@pytest.mark.parametrize("case", CASES)
def test_a_wording_gives_its_entry(case):
    expected, _, log = case.partition(" ")
    assert explain_text(log.replace("\\n", "\n"))[0].id == expected
