"""Rung 6: the driver and CuPy on every rank's host, without MPI."""

from pathlib import Path

from ompibuild.checks.failures import explained, failed
from ompibuild.checks.session import Facts, RankRun, Session
from ompibuild.machine.driver import is_stub
from ompibuild.outcome import Check

# Results of cuInit.
_STUB_LIBRARY, _NO_DEVICE = 34, 100
_OLDEST_CUDA = 11
_ON_A_GPU_NODE = "run verify on a GPU node; on a cluster, with --slurm, --partition and --gres"
_UPDATE_DRIVER = "update the NVIDIA driver; `ompibuild doctor` shows which toolkits it serves"


def probe_devices(session: Session, *, launcher_works: bool) -> RankRun:
    if launcher_works:
        return session.probe("device")
    results = session.new_folder()
    return session.collect(session.run(session.commands.device_alone(results)), results, 1)


def _hosts(ranks: list[Facts]) -> str:
    return ", ".join(dict.fromkeys(rank["host"] for rank in ranks))


def _broken_driver(rank: Facts) -> Check | None:
    library, status = rank.get("libraries", {}).get("libcuda", ""), rank.get("driver_status", 0)
    if status == _STUB_LIBRARY or (status and Path(library).is_file() and is_stub(Path(library))):
        detail = f"on {rank['host']}, {library} is a stub that poses as the driver"
        return Check("driver", "fail", detail, "take the stub off LD_LIBRARY_PATH on that host")
    if status not in (0, _NO_DEVICE):
        detail = f"on {rank['host']}, the driver {library} does not start: cuInit gave {status}"
        fix = "see what nvidia-smi says; reboot after a driver update; keep compat/ off the path"
        return Check("driver", "fail", detail, fix)
    return None


def check_driver(run: RankRun, built_with: str) -> Check:
    """`built_with` is the build's CUDA release, or "" where that is not known."""
    for broken in filter(None, map(_broken_driver, run.ranks)):
        return broken
    without = [rank for rank in run.ranks if "no_driver" in rank or rank.get("gpus") == 0]
    working = [rank for rank in run.ranks if "driver_cuda" in rank]
    if len(without) + len(working) < run.expected:
        return failed("driver", "the driver's probe", run.result, "see what nvidia-smi says")
    if not working:
        lacks = "no NVIDIA driver" if "no_driver" in without[0] else "no visible GPU"
        return Check("driver", "skip", f"{lacks} on {_hosts(without)}", _ON_A_GPU_NODE)
    if without:
        detail = f"no driver or no GPU on {_hosts(without)}, unlike {_hosts(working)}"
        return Check("driver", "fail", detail, "leave that host out, or ask for a GPU on each node")
    return _check_age(working, built_with)


def _check_age(ranks: list[Facts], built_with: str) -> Check:
    oldest = min(ranks, key=lambda rank: rank["driver_cuda"])
    major, minor = oldest["driver_cuda"]
    serves = f"the driver on {oldest['host']} serves CUDA {major}.{minor}"
    if major < _OLDEST_CUDA:
        return Check("driver", "fail", f"{serves}; CuPy needs {_OLDEST_CUDA}", _UPDATE_DRIVER)
    built_major = built_with.partition(".")[0]
    if built_major.isdecimal() and major < int(built_major):
        return Check("driver", "warn", f"{serves}, and the build used {built_with}", _UPDATE_DRIVER)
    gpus = {(rank["host"], rank["gpu_bus"]) for rank in ranks}
    names = ", ".join(dict.fromkeys(rank["gpu"] for rank in ranks))
    sharing = "each rank has its own GPU" if len(gpus) == len(ranks) else "ranks share a GPU"
    return Check("driver", "pass", f"{names}; {sharing}; {serves}")


def check_cupy(run: RankRun, python: Path) -> Check:
    """A skip means that CuPy is not installed."""
    major = min(rank["driver_cuda"][0] for rank in run.ranks)
    install = f"{python} -m pip install cupy-cuda{min(major, 13)}x"
    for rank in run.ranks:
        if rank.get("no_cupy"):
            return Check("cupy", "skip", f"{python} has no CuPy on {rank['host']}", install)
        if error := rank.get("cupy_error"):
            cause, fix = explained(error)
            detail = f"CuPy fails on {rank['host']}: {cause if fix else _one_line(error)}"
            return Check("cupy", "fail", detail, fix or f"keep only the fitting wheel: {install}")
        if wrong := rank.get("wrong_copied"):
            detail = (
                f"a copy to GPU {rank['gpu_bus']} of {rank['host']} and back "
                f"changed {wrong} of its bytes, without MPI"
            )
            return Check("cupy", "fail", detail, "check that GPU's health: nvidia-smi -q -d ECC")
    if any("wrong_copied" not in rank for rank in run.ranks):
        return failed("cupy", "CuPy", run.result, f"install it afresh: {install}")
    return Check("cupy", "pass", f"CuPy {run.ranks[0]['cupy']} copies to the GPU and back")


def check_cupy_kernel(run: RankRun) -> Check:
    for rank in run.ranks:
        if error := rank.get("kernel_error", "its process ended"):
            detail = (
                f"CuPy cannot run a kernel on {rank['host']}, which these checks do not need "
                f"and your programs will: {_one_line(error)}"
            )
            fix = explained(error)[1] or "load the CUDA module, or install CuPy's [ctk] extra"
            return Check("cupy-kernel", "warn", detail, fix)
    return Check("cupy-kernel", "pass", "CuPy compiles and runs a kernel")


def _one_line(error: str) -> str:
    return " ".join(error.split())[:300]
