"""All that doctor finds out about a machine: the facts, and the checks made of them."""

import importlib.metadata
import platform
import shlex
import sys
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ompibuild.doctor import fit, inherited, sharing
from ompibuild.doctor.links import link_checks
from ompibuild.doctor.networks import find_network_facts
from ompibuild.machine import preflight, resources, storage
from ompibuild.machine.compilers import find_compilers
from ompibuild.machine.cupy_wheel import CUPY_NAMES
from ompibuild.machine.driver import Driver, find_driver, find_smi
from ompibuild.machine.hardware import find_hardware
from ompibuild.machine.modules import available_cuda_modules, loaded_modules
from ompibuild.machine.toolkits import Toolkit, find_toolkits
from ompibuild.machine.ucx_modules import prebuilt_module_checks
from ompibuild.prefix.ucx_tls import cuda_left_out_in_files
from ompibuild.records.check import Check
from ompibuild.redact import redact_word
from ompibuild.schedulers.installed import OFI_HINT, find_schedulers, may_lack_the_network
from ompibuild.support.units import free_space

# nvidia-smi takes many seconds to wake several idle GPUs. The kernel's list then stands in.
_DRIVER_SECONDS = 2.0


@dataclass(frozen=True)
class MachineReport:
    """What doctor found. A check fails only for what stops a build."""

    checks: list[Check]
    facts: dict[str, Any]


def _cupy_wheels() -> dict[str, str]:
    found = ((name, importlib.metadata.distributions(name=name)) for name in CUPY_NAMES)
    return {name: wheel.version for name, wheels in found for wheel in wheels}


def toolkit_checks(toolkits: list[Toolkit], env: Mapping[str, str]) -> list[Check]:
    if not toolkits:
        modules = available_cuda_modules(env)
        others = f"\nor one of {', '.join(modules[1:6])}" if modules[1:] else ""
        return [
            Check(
                "cuda-toolkit",
                "warn",
                "no CUDA toolkit found; install will take cuda.h from NVIDIA's wheel, through pip",
                f"module load {shlex.quote(modules[0])}{others}"
                if modules
                else "to use a toolkit of your own, set CUDA_HOME or pass --cuda DIR to install",
            )
        ]
    best, *rest = toolkits
    others = "".join(f"\nalso CUDA {kit.version} in {kit.root}" for kit in rest)
    stub = best.stub_dir and f"{best.stub_dir}/libcuda.so"
    return [
        Check("cuda-toolkit", "pass", f"CUDA {best.version} in {best.root}: {best.reason}{others}"),
        Check("cuda-stub", "pass", stub or "the toolkit has none; install will compile one"),
    ]


def driver_checks(driver: Driver | None, smi: Path | None) -> list[Check]:
    elsewhere = "a build needs none, and verify proves it on a GPU node"
    if not driver:
        if smi:
            detail = f"{smi} is there, but it reports no driver with a GPU; {elsewhere}"
            return [Check("driver", "warn", detail, "if this node has a GPU, run nvidia-smi")]
        return [Check("driver", "skip", f"no NVIDIA driver; {elsewhere}")]
    detail = f"{driver.version}, for CUDA up to {driver.cuda_version}"
    if driver.problem:
        fix = "run nvidia-smi to see more; after a driver upgrade, reboot"
        checks = [Check("driver", "warn", f"{detail}; {driver.problem}", fix)]
    else:
        checks = [Check("driver", "pass", detail)]
    if not driver.gpus:
        fix = "ask for one: --gres=gpu:1 in Slurm, --gpus all in Docker"
        return [*checks, Check("gpus", "warn", "the driver shows no GPU", fix)]
    kinds = Counter(f"{gpu.name} ({gpu.compute_capability or 'unknown'})" for gpu in driver.gpus)
    return [*checks, Check("gpus", "pass", ", ".join(f"{n} x {kind}" for kind, n in kinds.items()))]


def examine_machine(
    env: Mapping[str, str], build_dir: Path, cache: Path, root: Path = Path("/")
) -> MachineReport:
    with ThreadPoolExecutor(4) as pool:
        scheduler_job = pool.submit(find_schedulers, env, root)
        driver_job = pool.submit(find_driver, env, root, _DRIVER_SECONDS)
        hardware_job = pool.submit(find_hardware, env, root, _DRIVER_SECONDS)
        network_job = pool.submit(find_network_facts, env, root)
        compilers = find_compilers(env)
        toolkits, wheels = find_toolkits(env, root), _cupy_wheels()
        driver, hardware, network = driver_job.result(), hardware_job.result(), network_job.result()
    toolkit = toolkits[0] if toolkits else None
    jetson = sharing.is_jetson(driver, root)
    mpis = inherited.mpis_on_paths(env, Path(sys.prefix))
    variables = inherited.mca_variables(env)
    cpus, memory = resources.usable_cpus(env, root), resources.usable_memory(env, root)
    jobs = resources.build_jobs(env, root)
    checks = [
        *preflight.tool_checks(compilers, env),
        *toolkit_checks(toolkits, env),
        *preflight.variable_checks(env),
        *driver_checks(driver, find_smi(env, root)),
        *(link_checks(hardware) if driver and driver.gpus else ()),
        *sharing.sharing_checks(hardware, jetson=jetson),
        fit.driver_fits_toolkit(driver, toolkit, jetson=jetson),
        fit.toolkit_fits_gpus(driver, toolkit),
        fit.gcc_fits_nvcc(compilers.cxx, toolkit),
        fit.cupy_fits(wheels, driver, toolkit),
        *(scheduler.check() for scheduler in scheduler_job.result()),
        *[Check("network", "skip", OFI_HINT)] * may_lack_the_network(env, root),
        *network.checks(),
        *(prebuilt_module_checks(driver, env, root) if network.takes_prebuilt else ()),
        inherited.stub_check(env),
        inherited.other_mpi_check(mpis, env),
        inherited.mca_check(variables),
        *filter(None, [cuda_left_out_in_files(env)]),
        Check("jobs", "pass", f"-j{jobs}: {cpus} CPUs, {free_space(memory)} of memory"),
        *storage.disk_checks({"build folder": build_dir, "cache": cache}),
        *storage.build_folder_checks(build_dir),
        storage.shm_check(),
    ]
    facts = {
        "architecture": platform.machine(),
        "compilers": asdict(compilers),
        "toolkits": [asdict(kit) for kit in toolkits],
        "driver": driver and asdict(driver),
        "hardware": {name: fact for name, fact in asdict(hardware).items() if name != "variables"},
        "cupy": wheels,
        "ucx": network.ucx and asdict(network.ucx),
        "ucc": network.ucc and asdict(network.ucc),
        "libfabric": network.libfabric and asdict(network.libfabric),
        "infiniband": resources.has_infiniband(root),
        "networks": network.networks,
        "mpis": mpis,
        "mca_variables": {
            name: redact_word(f"{name}={value}").partition("=")[2]
            for name, value in variables.items()
        },
        "modules": loaded_modules(env),
        "resources": {"cpus": cpus, "memory_bytes": memory, "jobs": jobs},
    }
    return MachineReport(checks, facts)
