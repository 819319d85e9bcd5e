"""The driver and CuPy on every rank's host, without MPI."""

from pathlib import Path

from ompibuild.elf.stubs import is_stub
from ompibuild.launch.session import RankRun
from ompibuild.machine.cupy_wheel import CUPY_NAMES
from ompibuild.probing.failures import explained, failed
from ompibuild.ranks.probes.results import RankResult
from ompibuild.records.check import Check
from ompibuild.support.fix_commands import pip
from ompibuild.support.versions import major

# Results of cuInit.
_STUB_LIBRARY, _NO_DEVICE = 34, 100
_OLDEST_CUDA = 11
_NO_SUCH_LIBRARY = "libcuda.so.1: "  # the loader gives a whole path for a file that it found
_ON_A_GPU_NODE = "run verify on a GPU node; under Slurm, with --slurm, --partition and --gres"
_SHARING = "ranks share a GPU, which `ompibuild run --mps` makes several times quicker"
_UPDATE_DRIVER = "update the NVIDIA driver; `ompibuild doctor` shows which toolkits it serves"


def _hosts(ranks: list[RankResult]) -> str:
    return ", ".join(dict.fromkeys(rank.host for rank in ranks))


def _broken_driver(rank: RankResult) -> Check | None:
    if rank.no_driver and not rank.no_driver.startswith(_NO_SUCH_LIBRARY):
        detail = f"on {rank.host}, the driver's library cannot be loaded: {rank.no_driver}"
        fix = "on that host, put that file aside, or install the NVIDIA driver again"
        return Check("driver", "fail", detail, fix)
    library, status = rank.libraries.get("libcuda", ""), rank.driver_status
    if status == _STUB_LIBRARY or (status and Path(library).is_file() and is_stub(Path(library))):
        detail = f"on {rank.host}, {library} is a stub that poses as the driver"
        return Check("driver", "fail", detail, "take the stub off LD_LIBRARY_PATH on that host")
    if status not in (0, _NO_DEVICE):
        detail = f"on {rank.host}, the driver {library} does not start: cuInit gave {status}"
        fix = "see what nvidia-smi says; reboot after a driver update; keep compat/ off the path"
        return Check("driver", "fail", detail, fix)
    return None


def check_driver(run: RankRun, built_with: str) -> Check:
    """Each rank has a driver and a GPU. `built_with` is the build's CUDA release, if known."""
    for broken in filter(None, map(_broken_driver, run.ranks)):
        return broken
    without = [rank for rank in run.ranks if rank.no_driver or rank.gpus == 0]
    working = [rank for rank in run.ranks if rank.driver_cuda]
    if len(without) + len(working) < run.expected:
        return failed("driver", "the driver's probe", run.result, "see what nvidia-smi says")
    if not working:
        lacks = "no NVIDIA driver" if without[0].no_driver else "no visible GPU"
        return Check("driver", "skip", f"{lacks} on {_hosts(without)}", _ON_A_GPU_NODE)
    if without:
        detail = f"no driver or no GPU on {_hosts(without)}, unlike {_hosts(working)}"
        return Check("driver", "fail", detail, "leave that host out, or ask for a GPU on each node")
    return _check_age(working, built_with)


def _check_age(ranks: list[RankResult], built_with: str) -> Check:
    (served, minor), host = min((rank.driver_cuda, rank.host) for rank in ranks if rank.driver_cuda)
    serves = f"the driver on {host} serves CUDA {served}.{minor}"
    if served < _OLDEST_CUDA:
        return Check("driver", "fail", f"{serves}; CuPy needs {_OLDEST_CUDA}", _UPDATE_DRIVER)
    if served < major(built_with):
        return Check("driver", "warn", f"{serves}, and the build used {built_with}", _UPDATE_DRIVER)
    gpus = {(rank.host, rank.gpu_bus) for rank in ranks}
    names = ", ".join(dict.fromkeys(rank.gpu for rank in ranks))
    sharing = "each rank has its own GPU" if len(gpus) == len(ranks) else _SHARING
    if all(rank.under_mps for rank in ranks):
        sharing = "the ranks run under MPS"
    return Check("driver", "pass", f"{names}; {sharing}; {serves}")


def check_cupy(run: RankRun, python: Path) -> Check:
    """CuPy copies to the GPU and back. A skip means that it is not installed."""
    served = min(rank.driver_cuda[0] for rank in run.ranks if rank.driver_cuda)
    wheel = f"cupy-cuda{min(served, 13)}x"
    install = pip(python, "install", wheel)
    uninstall = pip(python, "uninstall", "-y", *CUPY_NAMES)
    afresh = f"{uninstall} && {install}"
    for rank in run.ranks:
        if rank.no_cupy:
            return Check("cupy", "skip", f"{python} has no CuPy on {rank.host}", install)
        if error := rank.cupy_error:
            cause, fix = explained(error)
            detail = f"CuPy fails on {rank.host}: {cause if fix else _one_line(error)}"
            return Check("cupy", "fail", detail, fix or f"keep only the fitting wheel: {afresh}")
        if wrong := rank.wrong_copied:
            detail = (
                f"a copy to GPU {rank.gpu_bus} of {rank.host} and back "
                f"changed {wrong} of its bytes, without MPI"
            )
            return Check("cupy", "fail", detail, "check that GPU's health: nvidia-smi -q -d ECC")
    if any(rank.wrong_copied is None for rank in run.ranks):
        return failed("cupy", "CuPy", run.result, f"install it afresh: {afresh}")
    return Check("cupy", "pass", f"CuPy {run.ranks[0].cupy} copies to the GPU and back")


def check_cupy_kernel(run: RankRun) -> Check:
    for rank in run.ranks:
        error = "its process ended" if rank.kernel_error is None else rank.kernel_error
        if error:
            detail = (
                f"CuPy cannot run a kernel on {rank.host}, which these checks do not need "
                f"and your programs will: {_one_line(error)}"
            )
            fix = explained(error)[1] or "load the CUDA module, or install CuPy's [ctk] extra"
            return Check("cupy-kernel", "warn", detail, fix)
    return Check("cupy-kernel", "pass", "CuPy compiles and runs a kernel")


def _one_line(error: str) -> str:
    return " ".join(error.split())[:300]
