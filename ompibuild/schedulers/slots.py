"""The hosts and slots of the PBS, Grid Engine or LSF job that this process is in."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from ompibuild.errors import UsageError
from ompibuild.limits import MAX_JOB_SLOTS, MAX_RECORD_BYTES
from ompibuild.schedulers.allocation import in_allocation
from ompibuild.support.saved import read_saved

# Each has a host on each line, in Grid Engine's with its slots.
_FILES = ("PBS_NODEFILE", "PE_HOSTFILE", "LSB_DJOB_HOSTFILE")
# The first that is set counts.
SLOT_VARIABLES = ("PBS_NODEFILE", "PE_HOSTFILE", "LSB_MCPU_HOSTS", "LSB_DJOB_HOSTFILE", "LSB_HOSTS")
_ENTRY = re.compile(r"(\w[\w.-]*)(?: ([1-9][0-9]{0,8}))?", re.ASCII)


def job_slots(env: Mapping[str, str]) -> Counter[str]:
    """By host, in the scheduler's order. Empty outside such a job, and inside one of Slurm's."""
    name = next(filter(env.get, SLOT_VARIABLES), None)
    if not name or in_allocation(env):
        return Counter()
    source = f"{name}={env[name]}" if name in _FILES else name
    fix = f"run this in the job's own shell; or, to stay on this host: unset {_set_of_job(env)}"
    try:
        return _counted(_entries(name, env[name], fix))
    except (OSError, ValueError) as error:
        why = error.strerror if isinstance(error, OSError) else error
        raise UsageError(f"cannot read the job's hosts from {source}: {why}", fix=fix) from None


def _set_of_job(env: Mapping[str, str]) -> str:
    return " ".join(filter(env.get, (*SLOT_VARIABLES, "PBS_ENVIRONMENT", "LSB_JOBID")))


def _entries(name: str, value: str, fix: str) -> Iterable[str]:
    """Each is `HOST` or `HOST SLOTS`."""
    if name in _FILES:
        lines = read_saved(Path(value), fix, MAX_RECORD_BYTES).splitlines()
        return (" ".join(line.split()[:2]) for line in lines if line.strip())
    words, step = value.split(), 2 if name == "LSB_MCPU_HOSTS" else 1
    return (" ".join(words[start : start + step]) for start in range(0, len(words), step))


def _counted(entries: Iterable[str]) -> Counter[str]:
    slots = Counter[str]()
    for entry, times in Counter(entries).items():
        if not (match := _ENTRY.fullmatch(entry)):
            raise ValueError(f"{entry[:80]!r} is not a host with its slots")
        slots[_short_name(match[1])] += times * int(match[2] or 1)
    if not slots:
        raise ValueError("it names no host")
    if slots.total() > MAX_JOB_SLOTS:
        raise ValueError(f"it holds more than the limit of {MAX_JOB_SLOTS:,} slots")
    return slots


def _short_name(host: str) -> str:
    """mpirun drops the domain too, and 5.0.7 then finds no slots for `--host NAME.DOMAIN:2`."""
    return host if re.fullmatch(r"[0-9.]+", host) else host.partition(".")[0]
