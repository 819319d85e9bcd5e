"""How to start ranks: here, on named hosts, or inside a scheduler's job."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from ompibuild.errors import MissingError, UsageError
from ompibuild.launch.options import LaunchOptions
from ompibuild.openmpi.layout import libmpi_of, tool_of
from ompibuild.openmpi.series import all_series
from ompibuild.schedulers.allocation import allocated_nodes, gpus_on_each_node, in_allocation
from ompibuild.schedulers.slots import job_slots
from ompibuild.schedulers.variables import outranked_marks
from ompibuild.support.folders import lacking_folders
from ompibuild.support.process import Argv, Command, which

# mpirun gives ranks on other hosts a fresh login's environment, and only OMPI_* besides.
_CARRIED = re.compile(
    r"(LD_LIBRARY_|PYTHON|CUDA_)?PATH|CUDA_HOME|(UC[XC]|FI|CUPY|MPI4PY)_.*|OMPIBUILD_PYTHON(_LIBS)?"
)
_MOST_GPUS_OF_A_NODE = 8


@dataclass(frozen=True)
class Launch:
    """A job's ranks and where they start. A host that is named twice gets two."""

    prefix: Path
    ranks: int = 2
    hosts: tuple[str, ...] = ()
    launcher: str = "mpirun"
    python: Path = LaunchOptions.python
    timeout: float = LaunchOptions.timeout

    def command(
        self, program: Argv, env: Mapping[str, str], settings: Mapping[str, str] | None = None
    ) -> Command:
        settings = settings or {}
        argv = self.argv(program, {**env, **settings})
        return Command(argv, {**self.assignments(env), **settings}, outranked_marks(env))

    def argv(self, program: Argv, env: Mapping[str, str]) -> list[str]:
        start = self._srun(env) if self.launcher == "srun" else self._mpirun(env)
        return [*start, *map(str, program)]

    def assignments(self, env: Mapping[str, str]) -> dict[str, str]:
        """The variables to set for `argv`."""
        libmpi = str(libmpi_of(self.prefix, env))
        return {**lacking_folders(env), **self.settings(env), "MPI4PY_LIBMPI": libmpi}

    def settings(self, env: Mapping[str, str]) -> dict[str, str]:
        if self.launcher == "srun":
            # An interactive shell is itself a step, which holds the allocation's resources.
            return {"SLURM_OVERLAP": "1"}
        wanted = {name: value for row in all_series() for name, value in row.oversubscribe.items()}
        if os.geteuid() == 0:
            wanted |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
        if not self.leaves_this_host(env) and len(os.sched_getaffinity(0)) < self.ranks:
            # mpirun counts the machine's cores, not those that this process may use.
            wanted["OMPI_MCA_mpi_yield_when_idle"] = "1"
        folder = self.prefix / "bin"
        if env.get("LSB_JOBID") and self.hosts and which("mpirun", env) != folder / "mpirun":
            # LSF's launcher, unlike the others, looks for mpirun's daemon on PATH alone.
            wanted["PATH"] = f"{folder}:{env.get('PATH', os.defpath)}"
        return wanted

    def with_ranks(self, ranks: int) -> "Launch":
        """Another size of job, spread over as many of the same hosts as it can use."""
        if ranks == self.ranks:
            return self
        return replace(self, ranks=ranks, hosts=tuple(dict.fromkeys(self.hosts))[:ranks])

    def leaves_this_host(self, env: Mapping[str, str]) -> bool:
        """Whether ranks may run on another machine."""
        return bool(self.hosts) or in_allocation(env)

    def host_count(self, env: Mapping[str, str]) -> int:
        """How many machines the ranks should be spread over."""
        return min(self.ranks, len(set(self.hosts)) or allocated_nodes(env))

    def host_option(self) -> list[str]:
        slots = ",".join(f"{host}:{count}" for host, count in Counter(self.hosts).items())
        return ["--host", slots] if slots else []

    def _mpirun(self, env: Mapping[str, str]) -> list[str]:
        # Unbound, because binding fails in many containers and piles jobs on the first cores.
        words = [str(tool_of(self.prefix, "mpirun")), "-n", str(self.ranks), "--bind-to", "none"]
        words += self.host_option()
        if not self.leaves_this_host(env):
            return words
        if self.ranks != len(self.hosts):
            words += ["--map-by", "node:oversubscribe"]
        for name in carried_variables(env):
            words += ["-x", name]
        return words

    def _srun(self, env: Mapping[str, str]) -> list[str]:
        return [
            "srun",
            *srun_step_options(env),
            f"--nodes={self.host_count(env)}",
            f"--ntasks={self.ranks}",
            *([f"--nodelist={','.join(dict.fromkeys(self.hosts))}"] if self.hosts else []),
            "--distribution=cyclic",
            "--overcommit",
            "--kill-on-bad-exit=1",
            "--export=ALL",
        ]


def carried_variables(env: Mapping[str, str]) -> list[str]:
    return list(dict.fromkeys([*filter(_CARRIED.fullmatch, sorted(env)), "MPI4PY_LIBMPI"]))


def srun_step_options(env: Mapping[str, str]) -> list[str]:
    mpi, unbound = env.get("SLURM_MPI_TYPE") or "pmix", []
    # A shell from `srun --pty` or salloc is a step, and inherits what srun set for that one.
    if "SLURM_STEP_ID" in env:
        mpi = mpi if mpi.startswith("pmix") else "pmix"
        unbound = [f"--{kind}-bind=none" for kind in ("cpu", "mem") if _inherits_binding(kind, env)]
    return [f"--mpi={mpi}", *unbound]


def _inherits_binding(kind: str, env: Mapping[str, str]) -> bool:
    """srun sets the variable and its parts. One that the user sets no longer matches those."""
    name = f"SLURM_{kind.upper()}_BIND"
    parts = env.get(f"{name}_TYPE", "") + env.get(f"{name}_LIST", "")
    return name in env and env[name].endswith(parts)


def plan_launch(
    prefix: Path, options: LaunchOptions, env: Mapping[str, str], *, every_slot: bool = False
) -> Launch:
    """By default one rank for each named host, allocated GPU or slot, and at least two."""
    if options.launcher == "srun" and not in_allocation(env):
        raise UsageError(
            "--launcher srun needs a Slurm allocation, and this shell is in none",
            fix="run the command inside salloc or sbatch; for verify, bench or tune, add --slurm",
        )
    if options.launcher == "srun" and not which("srun", env):
        raise MissingError("srun is not on PATH", fix="load Slurm's module, or use mpirun")
    hosts = tuple(options.hosts) or _hosts_of_job(env, every_slot=every_slot)
    ranks = options.ranks or max(2, len(hosts) or allocated_nodes(env) * gpus_on_each_node(env))
    if not options.hosts and len(set(hosts)) == 1:  # It is this one, under whatever name.
        hosts = ()
    return Launch(prefix, ranks, hosts, options.launcher, options.python, options.timeout)


def _hosts_of_job(env: Mapping[str, str], *, every_slot: bool) -> tuple[str, ...]:
    """mpirun is told these, since one that was built without the scheduler stays on this host.

    They take turns, so that the first two differ.
    """
    slots = job_slots(env)
    # A slot is a core, and a check needs no more ranks on a node than it has GPUs.
    gpus = len(re.findall("[^,]+", env.get("CUDA_VISIBLE_DEVICES", ""))) or _MOST_GPUS_OF_A_NODE
    turns = ([host] * (count if every_slot else min(count, gpus)) for host, count in slots.items())
    return tuple(host for turn in itertools.zip_longest(*turns) for host in turn if host)
