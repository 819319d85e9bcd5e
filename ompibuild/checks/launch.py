"""How to start ranks: here, on named hosts, or inside a Slurm allocation."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ompibuild.checks.layout import libmpi_of, tool_of
from ompibuild.cluster.slurm import in_allocation
from ompibuild.errors import MissingError, UsageError
from ompibuild.process import Argv, which

__all__ = ["LAUNCHERS", "MAX_RANKS", "Launch", "libmpi_of", "plan_launch"]

LAUNCHERS = ("mpirun", "srun")
MAX_RANKS = 1024
# mpirun gives ranks on other hosts a fresh login's environment, and only OMPI_* besides.
_CARRIED_TO_OTHER_HOSTS = ("PATH", "LD_LIBRARY_PATH", "PYTHONPATH", "CUDA_HOME", "CUDA_PATH")
_CARRIED_FAMILIES = ("UCX_", "CUPY_", "MPI4PY_")


@dataclass(frozen=True)
class Launch:
    """A host that is named twice gets two ranks."""

    prefix: Path
    ranks: int = 2
    hosts: tuple[str, ...] = ()
    launcher: str = "mpirun"

    def argv(
        self, program: Argv, env: Mapping[str, str], exported: Iterable[str] = ()
    ) -> list[str]:
        """`exported` names more variables that ranks on other hosts must get."""
        start = self._srun(env) if self.launcher == "srun" else self._mpirun(env, exported)
        return [*start, *map(str, program)]

    def assignments(self, env: Mapping[str, str]) -> dict[str, str]:
        """The variables to set for `argv`."""
        return {**self._launcher_settings(env), "MPI4PY_LIBMPI": str(libmpi_of(self.prefix, env))}

    def _launcher_settings(self, env: Mapping[str, str]) -> dict[str, str]:
        if self.launcher == "srun":
            # An interactive shell is itself a step, which holds the allocation's resources.
            return {"SLURM_OVERLAP": "1"}
        wanted = {
            "OMPI_MCA_rmaps_base_oversubscribe": "1",  # 4.1
            "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",  # 5.0
        }
        if os.geteuid() == 0:
            wanted |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
        if not self.leaves_this_host(env) and len(os.sched_getaffinity(0)) < self.ranks:
            # mpirun counts the machine's cores, not those that this process may use.
            wanted["OMPI_MCA_mpi_yield_when_idle"] = "1"
        return wanted

    def leaves_this_host(self, env: Mapping[str, str]) -> bool:
        """Whether ranks may run on another machine."""
        return bool(self.hosts) or in_allocation(env)

    def host_count(self, env: Mapping[str, str]) -> int:
        """How many machines the ranks should be spread over."""
        return min(self.ranks, len(set(self.hosts)) or _allocated_nodes(env))

    def _mpirun(self, env: Mapping[str, str], exported: Iterable[str]) -> list[str]:
        # Unbound, because binding fails in many containers and piles jobs on the first cores.
        words = [str(tool_of(self.prefix, "mpirun")), "-n", str(self.ranks), "--bind-to", "none"]
        if self.hosts:
            slots = Counter(self.hosts)
            words += ["--host", ",".join(f"{host}:{count}" for host, count in slots.items())]
        if not self.leaves_this_host(env):
            return words
        if self.ranks != len(self.hosts):
            words += ["--map-by", "node:oversubscribe"]
        carried = [
            name
            for name in sorted(env)
            if name in _CARRIED_TO_OTHER_HOSTS or name.startswith(_CARRIED_FAMILIES)
        ]
        for name in dict.fromkeys([*carried, "MPI4PY_LIBMPI", *exported]):
            words += ["-x", name]
        return words

    def _srun(self, env: Mapping[str, str]) -> list[str]:
        return [
            "srun",
            f"--mpi={env.get('SLURM_MPI_TYPE') or 'pmix'}",
            f"--nodes={self.host_count(env)}",
            f"--ntasks={self.ranks}",
            *([f"--nodelist={','.join(dict.fromkeys(self.hosts))}"] if self.hosts else []),
            "--distribution=cyclic",
            "--overcommit",
            "--kill-on-bad-exit=1",
            "--export=ALL",
        ]


def plan_launch(
    prefix: Path, env: Mapping[str, str], *, hosts: Sequence[str], launcher: str, ranks: int | None
) -> Launch:
    """Without `ranks`: one for each named host, or for each GPU or node of the allocation."""
    if launcher not in LAUNCHERS:
        raise UsageError(f"unknown launcher {launcher}", fix=f"use {' or '.join(LAUNCHERS)}")
    if launcher == "srun" and not in_allocation(env):
        raise UsageError(
            "--launcher srun needs a Slurm allocation, and this shell is in none",
            fix="add --slurm, or run the command inside salloc or sbatch",
        )
    if launcher == "srun" and not which("srun", env):
        raise MissingError("srun is not on PATH", fix="load Slurm's module, or use mpirun")
    if ranks is None:
        ranks = max(2, len(hosts) or _allocated_nodes(env) * _gpus_on_each_node(env))
    if not 2 <= ranks <= MAX_RANKS:
        raise UsageError(
            f"cannot check with {ranks} as the number of ranks",
            fix=f"give --ranks a number from 2 to {MAX_RANKS}",
        )
    return Launch(prefix, ranks, tuple(hosts), launcher)


def _allocated_nodes(env: Mapping[str, str]) -> int:
    return _slurm_count(env, "SLURM_JOB_NUM_NODES", "SLURM_NNODES")


def _gpus_on_each_node(env: Mapping[str, str]) -> int:
    return _slurm_count(env, "SLURM_GPUS_ON_NODE", "SLURM_GPUS_PER_NODE")


def _slurm_count(env: Mapping[str, str], *names: str) -> int:
    """The number that ends the first variable that is set, as in `a100:2`; else 1."""
    for name in names if in_allocation(env) else ():
        if match := re.search(r"(?:^|:)([0-9]{1,9})$", env.get(name, "")):
            return max(1, int(match[1]))
    return 1
