"""Run a batch script to its end, and take the result from the file that it writes."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ompibuild.cluster import slurm
from ompibuild.cluster.follow import Follower, Patience
from ompibuild.cluster.knowledge import slurm_facts
from ompibuild.cluster.request import OUTPUT_FILE, Options
from ompibuild.errors import EXIT_INTERRUPTED, OmpibuildError
from ompibuild.events import Reporter
from ompibuild.files import write_text
from ompibuild.render.batch import RESULT_FILE
from ompibuild.runlog import Lesson, RunLog

SCRIPT_FILE = "job.sbatch"
_EVIDENCE_LINES = 8
_LESSON = Lesson(
    "sbatch",
    "Run in a Slurm job",
    f"Submits {SCRIPT_FILE} and waits for it. The job's own output is in {OUTPUT_FILE}, and the "
    f"verdict comes from {RESULT_FILE}.",
    "the job's number, or Slurm's reason for rejecting it.",
)


def run_batch_job(
    script: str,
    options: Options,
    env: Mapping[str, str],
    run_log: RunLog,
    *,
    unique_name: str,
    patience: Patience = Patience(),  # noqa: B008 (frozen)
) -> dict[str, Any]:
    """The job's JSON result. Whatever ends the wait early also cancels the job."""
    env = slurm.slurm_environment(env)
    folder, reporter = run_log.folder, run_log.reporter
    write_text(folder / SCRIPT_FILE, script)
    with run_log.step(_LESSON) as log:
        try:
            job = slurm.submit(folder / SCRIPT_FILE, options, env, log)
        except (KeyboardInterrupt, slurm.NoAnswerError):
            slurm.cancel_by_name(unique_name, env)
            raise
        follower = Follower(job, folder, reporter, patience)
        try:
            reporter.note(f"    submitted job {job.id}; Ctrl-C cancels it")
            run_log.record(slurm_job=job.id)
            follower.wait()
        except BaseException:
            _cancel(job, reporter)
            raise
        return _result(job, follower, folder)


def _cancel(job: slurm.Job, reporter: Reporter) -> None:
    cancelled = False
    try:
        cancelled = job.cancel()
    finally:
        if cancelled:
            reporter.note(f"    cancelled job {job.id}")
        else:
            reporter.warn(f"job {job.id} may still be queued or running", f"scancel {job.id}")


def _result(job: slurm.Job, follower: Follower, folder: Path) -> dict[str, Any]:
    result = _read_result(folder / RESULT_FILE)
    stopped = follower.stopped_as()
    # Checks fail when Slurm kills their ranks, which says nothing about the install.
    if result and (result["exit_code"] == 0 or not stopped):
        return result
    output = folder / OUTPUT_FILE
    evidence = [line for line in follower.last_lines if line][-_EVIDENCE_LINES:]
    if stopped:
        facts = slurm_facts()["stopped"][stopped]
        happened, fix = f"{facts['happened']} ({stopped})", facts["fix"]
    elif follower.state.name == slurm.FORGOTTEN:
        happened = "vanished: Slurm no longer knows it, and it left no result"
        fix = "submit again; if it recurs, ask the cluster's admins what became of the job"
    elif not output.exists():
        happened = f"ended ({follower.state.name}) and wrote nothing in {folder}"
        fix = "give a --log-dir that the compute nodes share with this one and can write"
    else:
        happened = "ended without a result"
        fix = (
            "mend what its output says; the compute nodes need the build's modules, "
            "and this Python and the install at the same paths"
        )
    if output.exists():
        evidence.append(f"the job's output is in {output}")
    raise OmpibuildError(f"Slurm job {job.id} {happened}", evidence=evidence, fix=fix)


def _read_result(file: Path) -> dict[str, Any] | None:
    try:
        # Start-up files of the site's Python may print before the object does.
        _, brace, rest = file.read_text(encoding="utf-8", errors="replace").partition("{")
        result: dict[str, Any] = json.loads(brace + rest)
    except (OSError, ValueError):
        return None
    exit_code = result.get("exit_code")
    return result if isinstance(exit_code, int) and exit_code != EXIT_INTERRUPTED else None
