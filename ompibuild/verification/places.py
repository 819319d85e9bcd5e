"""One run of the checks: here, or in a batch job."""

import itertools
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ompibuild.checks import table
from ompibuild.checks.calls.rows import CALLS
from ompibuild.checks.facts import GPU_PINGPONG, OMPI_INFO
from ompibuild.checks.gpu.mpi_first import MPI_FIRST
from ompibuild.checks.links.rows import LINKS
from ompibuild.checks.runner import planned_commands, run_rows
from ompibuild.checks.subject import Subject
from ompibuild.errors import UsageError
from ompibuild.events import Reporter
from ompibuild.launch.launchers import Launch
from ompibuild.launch.options import require_rank_count
from ompibuild.launch.place import DryRun, Place
from ompibuild.launch.rank_table import driver_versions, gpus_by_host
from ompibuild.launch.session import Session, open_session
from ompibuild.probing.speed import curve_of
from ompibuild.records.check import Check
from ompibuild.records.runlog import LogHeading, RunLog, StepLog, utc_now
from ompibuild.schedulers.request import JobRequest, ranks_in
from ompibuild.schedulers.slots import SLOT_VARIABLES
from ompibuild.schedulers.variables import JOB_VARIABLE_PREFIXES
from ompibuild.support.files import temporary_folder
from ompibuild.support.folders import writable_tmp
from ompibuild.support.process import Command
from ompibuild.verification.options import VerifyOptions
from ompibuild.verification.report import VerifyReport

_HOST_SECONDS, _GPU_SECONDS, _QUICK_SECONDS = 12, 40, 4
_HEADING = LogHeading(
    "verify",
    "Verify the install",
    "Goes from ompi_info to a table of MPI calls on GPU buffers, in which every byte is compared.",
    "the first check that is not marked pass; the command above it shows why.",
)
_QUICK_HEADING = replace(
    _HEADING, does="Moves a buffer to and from each GPU of this node, and compares every byte."
)
_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"


@dataclass(frozen=True)
class Collected:
    """What the checks found, and the log, still open, in which the verdict belongs."""

    report: VerifyReport
    log: StepLog
    interrupted: bool = False


class OneRun:
    def __init__(self, options: VerifyOptions, env: Mapping[str, str]) -> None:
        self._options, self._env = options, env
        self._rows = table.QUICK if options.quick else table.FULL
        # A prolog has its job's id, and mpirun would look for that job's nodes.
        self._hidden = [n for n in env if options.quick and n.startswith(JOB_VARIABLE_PREFIXES)]
        seen = {n: env[n] for n in env if not (options.quick and n in SLOT_VARIABLES)}
        self._place = Place(options.words(), options.prefix, options.launch, seen)
        launch, job = self._place.launch, options.launch.job or JobRequest()
        if not (options.quick and launch):
            require_rank_count(launch.ranks if launch else options.launch.ranks or ranks_in(job))
        # --quick leaves no file, unless it is asked to or has a job's to keep.
        self.keeps_logs = bool(options.log_dir or not (options.quick and launch))

    def plan(self) -> DryRun:
        def commands(session: Session) -> Iterator[Command]:
            for command in planned_commands(self._rows, self._subject(session)):
                yield replace(command, unset=sorted({*command.unset, *self._hidden}))

        return self._place.dry_run(self._options.logs, commands)

    @contextmanager
    def collect(self, run_log: RunLog) -> Iterator[Collected]:
        if not (launch := self._place.launch):
            found = self._place.run_job(run_log, VerifyReport)
            with self._log_of_job(found.log) as log:
                yield Collected(found, log)
            return
        began, heading = utc_now(), _QUICK_HEADING if self._options.quick else _HEADING
        seconds = _HOST_SECONDS if self._options.host_only else _GPU_SECONDS
        with run_log.step(heading, _QUICK_SECONDS if self._options.quick else seconds) as log:
            with self._session(launch, log) as session:
                subject = self._subject(session)
                found = _report(subject, run_rows(self._rows, subject))
            job, kept = self._env.get("SLURM_JOB_ID", ""), log.path if self.keeps_logs else None
            yield Collected(replace(found, time=began, job=job, log=kept), log)

    @contextmanager
    def _log_of_job(self, path: Path | None) -> Iterator[StepLog]:
        """It ends with the job's verdict, which only a baseline changes."""
        path = path if path and self._options.baseline else Path(os.devnull)
        with path.open("a", encoding="utf-8", errors="replace") as file:
            yield StepLog(path, file, Reporter())

    @contextmanager
    def _session(self, launch: Launch, log: StepLog) -> Iterator[Session]:
        if not self._options.quick:
            with open_session(launch, self._env, log) as session:
                yield session
            return
        with temporary_folder(scratch_place(self._env)) as scratch:
            # A prolog has neither HOME nor PATH, and mpirun wants both.
            env = {"HOME": str(scratch), "PATH": _SYSTEM_PATH, **self._env}
            yield Session(launch, env | {"TMPDIR": str(scratch.parent)}, log, scratch)

    def _subject(self, session: Session) -> Subject:
        options = self._options
        if options.quick:  # It stays on this node, also inside a job.
            env = {name: value for name, value in session.env.items() if name not in self._hidden}
            session = replace(session.with_ranks(2), env=env)
        return Subject(
            session,
            gpu=not options.host_only,
            all_pairs=options.all_pairs,
            binary=options.binary,
            installing=options.installing,
        )


def scratch_place(env: Mapping[str, str]) -> Path:
    if place := writable_tmp(env):
        return place
    fix = "set TMPDIR to a folder that you can write"
    raise UsageError("--quick needs a temporary folder, and cannot write in /tmp", fix=fix)


def _report(s: Subject, checks: list[Check]) -> VerifyReport:
    before_gpu = itertools.takewhile(lambda check: check.id != "driver", checks)
    host_failed = any(check.status == "fail" for check in before_gpu)
    orders = {"CUDA before MPI": GPU_PINGPONG, "MPI before CUDA": MPI_FIRST}
    curves = (curve_of(s.get(fact), order) for order, fact in orders.items())
    info, calls, links = s.get(OMPI_INFO), s.get(CALLS), s.get(LINKS)
    versions = (rank.mpi_version for run in s.runs for rank in run.ranks if rank.mpi_version)
    return VerifyReport.unjudged(
        s.prefix,
        checks=checks,
        host_checks_passed=s.passed("host-pingpong") and not host_failed,
        version=info.version if info else next(versions, ""),
        ranks=s.ranks,
        bandwidth=[curve for curve in curves if curve],
        calls=calls.results if calls else [],
        driver=driver_versions(s.ranks),
        gpus=gpus_by_host(s.runs),
        links=links.links if links else [],
        link_matrix=links.matrix if links else None,
    )
