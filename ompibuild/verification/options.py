"""verify's flags, and which of them clash."""

from dataclasses import dataclass, field
from pathlib import Path

from ompibuild.errors import UsageError
from ompibuild.launch.options import LaunchOptions

DEFAULT_MAX_JOBS = 50
DEFAULT_DEADLINE_SECONDS = 3600.0


@dataclass(frozen=True)
class VerifyOptions:
    """`installing` is no flag: it is set by the install's own verify."""

    prefix: Path
    launch: LaunchOptions = field(default_factory=LaunchOptions)
    host_only: bool = False
    quick: bool = False
    all_pairs: bool = False
    binary: Path | None = None
    strict: bool = False
    baseline: Path | None = None
    each_node: bool = False
    max_jobs: int | None = None
    deadline: float | None = None
    log_dir: Path | None = None
    dry_run: bool = False
    installing: bool = False

    def __post_init__(self) -> None:
        job = self.launch.job
        if self.each_node and not (job or self.launch.hosts):
            fix = "add --hosts n[01-04] or --hostfile FILE to log in with ssh, or add --slurm"
            raise UsageError("--each-node needs to know which nodes to test", fix=fix)
        if self.each_node and not job and self.launch.launcher == "srun":
            fix = "leave out --launcher, or add --slurm"
            raise UsageError("without --slurm, --each-node has no job for srun to run in", fix=fix)
        if self.each_node and job and job.nodes:
            fix = "leave out --nodes; --partition P or --hosts n[01-04] says which nodes to test"
            raise UsageError("with --each-node, every job has one node", fix=fix)
        for flag, given in (("--max-jobs", self.max_jobs), ("--deadline", self.deadline)):
            if given and not self.each_node:
                fix = "add --each-node, or leave it out"
                raise UsageError(f"{flag} bounds the jobs of --each-node", fix=fix)
        beyond_quick = {
            "--all-pairs": self.all_pairs,
            "--host-only": self.host_only,
            "--binary": self.binary,
            "--ranks": self.launch.ranks,
            "--hosts or --hostfile": self.launch.hosts and not self.each_node,
            "--launcher srun": self.launch.launcher == "srun",
            "--nodes": job and (job.nodes or 1) > 1,
        }
        for flag in (flag for flag, given in beyond_quick.items() if given and self.quick):
            raise UsageError(
                f"--quick checks the GPUs of one node and no more, so it cannot take {flag}",
                fix="leave one of the two out; `--each-node --quick` checks many nodes",
            )

    @property
    def logs(self) -> Path:
        return (self.log_dir or Path("logs")).absolute()

    def words(self) -> list[str]:
        """The command for a batch job or a host. The baseline stays here, and with it --strict."""
        switches = {
            "--host-only": self.host_only,
            "--strict": self.strict and not self.baseline,
            "--quick": self.quick,
            "--all-pairs": self.all_pairs,
        }
        binary = ["--binary", str(self.binary)] if self.binary else []
        return ["verify", *(flag for flag, given in switches.items() if given), *binary]
