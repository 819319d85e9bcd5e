"""Jobs where /dev/shm is as small as Docker makes it, or smaller."""

import pytest

pytestmark = [pytest.mark.cluster, pytest.mark.usefixtures("can_make_hosts")]

OB1 = ("--mca", "pml", "ob1")


def with_sizes(*folders):
    """A command after which each (folder, size) is a new file system. It lists what is left."""
    mounts = "".join(f"mount -t tmpfs -o size={size} new {path} && " for path, size in folders)
    return ["unshare", "--mount", "--ipc", "sh", "-c", mounts + '"$@" && ls -A /dev/shm', "sh"]


DOCKER = with_sizes(("/dev/shm", "64m"))
MAKE_CONTEXT = """
int cuCtxSetCurrent(long);
__attribute__((constructor)) static void start(void) { cuCtxSetCurrent(1); }
"""


@pytest.fixture
def gpu_in_use(pretend_gpu, library, tmp_path):
    """smcuda starts only in a process that has a context."""
    driver = f"{pretend_gpu['LD_LIBRARY_PATH']}/libcuda.so.1"
    preload = library(tmp_path / "libcontext.so", "-Wl,--no-as-needed", driver, source=MAKE_CONTEXT)
    return pretend_gpu | {"LD_PRELOAD": str(preload)}


@pytest.mark.parametrize("ranks", [8, 16])
def test_dockers_size_is_enough(right, program, ranks):
    right("-n", ranks, program("everyday"), around=DOCKER)


def test_it_is_enough_for_ob1(right, program):
    right("-n", 8, *OB1, program("everyday"), around=DOCKER)


@pytest.mark.parametrize("pml", [(), OB1], ids=["ucx", "ob1"])
def test_it_is_enough_on_a_node_with_a_gpu(right, program, gpu_in_use, pml):
    right("-n", 4, *pml, program("everyday"), around=DOCKER, **gpu_in_use)


def test_a_full_one_is_no_obstacle(right, program):
    right("-n", 3, program("everyday"), around=with_sizes(("/dev/shm", "4k")))


@pytest.mark.parametrize("mib", [40, 100])
def test_shared_windows_may_outgrow_it(right, program, mib):
    right("-n", 2, program("everyday"), mib, around=DOCKER)


def test_a_window_that_fits_nowhere_is_refused_with_the_fix(mpirun, program):
    job = mpirun("-n", 2, program("everyday"), 2**30, around=DOCKER)
    assert job.returncode not in (0, 124)
    assert "MiB of shared memory, but /dev/shm has only" in job.stdout
    assert "--shm-size" in job.stdout
    assert "received signal" not in job.stdout


def test_where_there_is_room_everything_lies_in_dev_shm(mpirun, program, gpu_in_use):
    """CUDA can pin smcuda's pool nowhere else."""
    trace = ["strace", "--follow-forks", "--quiet=all", "--trace=openat", "--status=successful"]
    job = mpirun(
        "-n",
        2,
        *OB1,
        *trace,
        program("matched_receive"),
        around=with_sizes(("/dev/shm", "2g")),
        **gpu_in_use,
    )
    assert job.returncode == 0, job.stdout
    assert '"/dev/shm/shared_mem_cuda_pool.' in job.stdout
    assert '"/dev/shm/sm_segment.' in job.stdout
