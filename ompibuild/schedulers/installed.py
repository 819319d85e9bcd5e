"""The schedulers on this machine, and what configure needs to build their launchers in.

configure stops if it is asked for a launcher that it cannot link, so each is tried here first,
with the libraries of PRRTE's config/prte_check_tm.m4 and prte_check_lsf.m4.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ompibuild.machine.compilers import library_problem
from ompibuild.machine.layouts import is_file, libdir_with
from ompibuild.machine.networks import find_networks
from ompibuild.records.check import Check
from ompibuild.schedulers.variables import in_any_job
from ompibuild.support import process
from ompibuild.support.files import text_or_empty

OFI_HINT = (
    "no fast network here; "
    "if compute nodes have EFA, Slingshot or Omni-Path, install with --ofi auto"
)
_ASK_SECONDS = 10
_LSF_H = "lsf/lsbatch.h"


@dataclass(frozen=True)
class Scheduler:
    """With a `problem`, its launcher cannot be built, and mpirun will use ssh."""

    name: str
    launcher: str  # what starts ranks on the job's other nodes
    configure_args: Sequence[str] = ()
    problem: str = ""
    fix: str = ""

    def check(self) -> Check:
        reach = f"{self.name}: mpirun will reach a job's other nodes"
        if not self.problem:
            return Check("scheduler", "pass", f"{reach} through {self.launcher}")
        detail = f"{reach} by ssh, since {self.launcher} cannot be built in ({self.problem})"
        return Check("scheduler", "warn", detail, self.fix)


def find_schedulers(
    env: Mapping[str, str], root: Path = Path("/"), without: Collection[str] = ()
) -> list[Scheduler]:
    """`without` holds the NAME of each --with-NAME that is already settled."""
    finders = {"slurm": _slurm, "tm": _pbs, "lsf": _lsf, "sge": _grid_engine}
    found = (find(env, root) for option, find in finders.items() if option not in without)
    return list(filter(None, found))


def may_lack_the_network(env: Mapping[str, str], root: Path = Path("/")) -> bool:
    """Whether this looks like a login node, whose compute nodes may have more than it shows."""
    submits = any(process.which(client, env) for client in ("sbatch", "qsub", "bsub"))
    return submits and not in_any_job(env) and not find_networks(root)


def _slurm(env: Mapping[str, str], _root: Path) -> Scheduler | None:
    """Its launcher needs no library, and is in every build."""
    return Scheduler("Slurm", "srun") if process.which("sbatch", env) else None


def _grid_engine(env: Mapping[str, str], _root: Path) -> Scheduler | None:
    """Every build can use qrsh. With --with-sge, mpirun also reads the job's hosts itself."""
    found = env.get("SGE_ROOT") or process.which("qrsh", env)
    return Scheduler("Grid Engine", "qrsh", ["--with-sge"]) if found else None


def _pbs(env: Mapping[str, str], root: Path) -> Scheduler | None:
    if tool := process.which("pbs-config", env):  # Torque's, which configure asks too
        questions = ([str(tool), "--cflags"], [str(tool), "--libs"])
        answers = (process.run(argv, env=env, timeout=_ASK_SECONDS) for argv in questions)
        flags = [word for answer in answers for word in answer.output.split()]
        return _tried_pbs(["--with-tm"], flags, env)
    # Not by qsub or pbsnodes, which Slurm's wrappers have too.
    client = process.which("pbsdsh", env)
    named = _setting("PBS_EXEC", Path(env.get("PBS_CONF_FILE") or root / "etc/pbs.conf"), env)
    if not (home := named or (client and client.resolve().parent.parent)):
        return None
    torque = libdir_with(home, "libtorque.so")
    libdir = libdir_with(home, "libpbs.so") or torque or home / "lib"
    libraries = ["-ltorque"] if torque else ["-lpbs", "-lcrypto", "-lz"]
    arguments = [f"--with-tm={home}", f"--with-tm-libdir={libdir}"]
    return _tried_pbs(arguments, [f"-I{home}/include", f"-L{libdir}", *libraries], env)


def _tried_pbs(arguments: list[str], flags: list[str], env: Mapping[str, str]) -> Scheduler:
    problem = _unusable_folder(arguments) or library_problem("tm.h", "tm_init", flags, env)
    fix = "get the development files of PBS, OpenSSL and zlib; to accept ssh, add: -- --without-tm"
    return Scheduler("PBS", "its TM library", [] if problem else arguments, problem, fix)


def _lsf(env: Mapping[str, str], root: Path) -> Scheduler | None:
    conf = Path(env.get("LSF_ENVDIR") or root / "etc", "lsf.conf")
    client = process.which("blaunch", env)
    libdir = _setting("LSF_LIBDIR", conf, env) or (client and client.resolve().parents[1] / "lib")
    if not libdir:
        return None
    # The usual layout is LSF_TOP/VERSION/include beside LSF_TOP/VERSION/PLATFORM/lib.
    above = libdir.parent if is_file(libdir.parent / f"include/{_LSF_H}") else libdir.parent.parent
    include = _setting("LSF_INCLUDEDIR", conf, env) or above / "include"
    arguments = [f"--with-lsf={include.parent}", f"--with-lsf-libdir={libdir}"]
    flags = [f"-I{include.parent}/include", f"-L{libdir}", "-lbat", "-llsf", "-lnsl", "-lrt"]
    problem = _unusable_folder(arguments) or library_problem(_LSF_H, "lsb_launch", flags, env)
    fix = "get the development files of LSF and libnsl; to accept ssh, add: -- --without-lsf"
    return Scheduler("LSF", "its batch library", [] if problem else arguments, problem, fix)


def _setting(name: str, file: Path, env: Mapping[str, str]) -> Path | None:
    """A folder from the environment, else from the scheduler's file of NAME=VALUE lines."""
    in_file = re.findall(rf"""(?m)^\s*{name}=["']?(/[^\s"']*)""", text_or_empty(file))
    value = env.get(name) or (in_file[-1] if in_file else "")
    return Path(value).absolute() if value else None


def _unusable_folder(arguments: Sequence[str]) -> str:
    odd = [word for word in arguments if not re.fullmatch(r"[\w.+@/=-]+", word)]
    return f"Open MPI's build cannot handle the path in {odd[0]!r}" if odd else ""
