"""Stand-ins for the driver, CuPy and a CUDA-aware install, and a library that spoils MPI."""

from pathlib import Path

import pytest

from tests.standin.hosts import write_program

STANDIN = Path(__file__).parent


@pytest.fixture(scope="session")
def pretend_gpu(library, tmp_path_factory):
    """The variables that bring in the stand-in driver and CuPy."""
    driver = tmp_path_factory.mktemp("driver") / "libcuda.so.1"
    parts = (STANDIN / f"libcuda_{name}.c" for name in ("ptx", "streams"))
    library(driver, "-O1", "-Wl,-Bsymbolic", *parts, source=STANDIN / "libcuda.c")
    # Ranks that wait yield, so that a busy machine does not slow them a hundredfold.
    yielding = {"OMPI_MCA_mpi_yield_when_idle": "1"}
    return {"LD_LIBRARY_PATH": str(driver.parent), "PYTHONPATH": str(STANDIN), **yielding}


@pytest.fixture(scope="session")
def pretend_hardware(pretend_gpu, library, tmp_path_factory):
    """The stand-in driver with its NVML and a libibverbs. nvml.py has machines for them."""
    folder = tmp_path_factory.mktemp("hardware")
    for name in ("libnvidia-ml", "libibverbs"):
        library(folder / f"{name}.so.1", source=STANDIN / f"{name}.c")
    return {"LD_LIBRARY_PATH": f"{folder}:{pretend_gpu['LD_LIBRARY_PATH']}"}


@pytest.fixture(scope="session")
def faults(library, tmp_path_factory):
    path = tmp_path_factory.mktemp("faults") / "libfaults.so"
    return {"LD_PRELOAD": str(library(path, "-ldl", source=STANDIN / "faults.c"))}


@pytest.fixture(scope="session")
def pretend_prefix(distro_prefix, library, tmp_path_factory):
    """The distribution's Open MPI, made to claim CUDA. Its ranks and messages are real."""
    prefix = tmp_path_factory.mktemp("pretend")
    real = next(distro_prefix.glob("lib/**/libmpi.so.40")).read_bytes()
    (prefix / "lib").mkdir()
    renamed = prefix / "lib/libold.so.40"
    renamed.write_bytes(real.replace(b"libmpi.so.40\0", b"libold.so.40\0"))
    claim = "int MPIX_Query_cuda_support(void) { return 1; }"
    library(prefix / "lib/libmpi.so.40", renamed, f"-Wl,-rpath,{prefix}/lib", source=claim)
    facts = [
        f"path:prefix:{prefix}",
        f"path:pkglibdir:{prefix}/lib/openmpi",
        "ompi:version:full:4.1.4",
        "mca:mpi:base:param:mpi_built_with_cuda_support:value:true",
        "mca:opal:base:param:opal_cuda_support:value:true",
        *(f"mca:{name}:version:1" for name in ("btl:smcuda", "rcache:gpusm", "rcache:rgpusm")),
    ]
    write_program(prefix / "bin/ompi_info", "\n".join(f"echo {fact}" for fact in facts))
    write_program(prefix / "bin/mpirun", f'exec {distro_prefix}/bin/mpirun "$@"')
    return prefix


@pytest.fixture
def pretend_env(env, pretend_gpu):
    """For `pretend_prefix`, whose MPI copies with the CPU and so must reach the GPU's memory."""
    no_probing = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "^openib,ofi,uct,usnic"}
    return env | pretend_gpu | no_probing | {"STANDIN_OPEN": "1", "OMPI_MCA_osc": "^ucx"}
