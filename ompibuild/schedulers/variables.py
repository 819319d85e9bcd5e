"""The variables by which mpirun knows that it is in a scheduler's job."""

from collections.abc import Mapping

JOB_VARIABLE_PREFIXES = ("SLURM_", "PBS_", "LSB_", "PE_HOSTFILE")
# For each scheduler, one without which mpirun ignores it. The order says whose job counts.
_MARKS = ("SLURM_JOB_ID", "PBS_ENVIRONMENT", "PE_HOSTFILE", "LSB_JOBID")


def outranked_marks(env: Mapping[str, str]) -> list[str]:
    """Those to keep from mpirun, which would take PBS's job before Slurm's."""
    return [name for name in _MARKS if env.get(name)][1:]


def in_any_job(env: Mapping[str, str]) -> bool:
    return any(map(env.get, _MARKS))
