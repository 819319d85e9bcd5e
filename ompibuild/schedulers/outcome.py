"""What became of a job: the result that it wrote, or why there is none."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ompibuild.errors import EXIT_INTERRUPTED, OmpibuildError
from ompibuild.records.reader import convert, parse_record
from ompibuild.records.run_record import ErrorRecord
from ompibuild.schedulers.batch_script import RESULT_FILE
from ompibuild.schedulers.request import OUTPUT_FILE, slurm_facts
from ompibuild.schedulers.slurm import FORGOTTEN, JobState

_EVIDENCE_LINES = 8


class NoResultError(OmpibuildError):
    """`happened` follows the words "the job". `blames_node` if a sound node would have done."""

    happened = ""
    blames_node = True


@dataclass(frozen=True)
class Ending:
    exit_code: int
    error: ErrorRecord | None = None


def stopped_as(state: JobState, last_lines: Iterable[str]) -> str | None:
    """The state in which Slurm stopped the job, by its own word or its notice in the output."""
    stopped = slurm_facts()["stopped"]
    if state.name in stopped:
        return state.name
    output = "\n".join(last_lines)
    for name, facts in stopped.items():
        if "notice" in facts and re.search(facts["notice"], output):
            return str(name)
    return None


def fix_for(reason: str, table: str) -> str | None:
    """What a table of slurm.toml has for the first pattern that fits."""
    fixes: dict[str, str] = slurm_facts()[table]
    return next((fix for pattern, fix in fixes.items() if re.fullmatch(pattern, reason)), None)


def job_result(
    job_id: str, state: JobState, last_lines: Iterable[str], folder: Path
) -> dict[str, Any]:
    """The job's JSON. Raises the error that it holds, or NoResultError."""
    result, ending = read_result(folder / RESULT_FILE)
    stopped = stopped_as(state, last_lines)
    # Checks fail when Slurm kills their ranks, which says nothing about the install.
    if ending.exit_code != EXIT_INTERRUPTED and (ending.exit_code == 0 or not stopped):
        if told := ending.error:
            failure = OmpibuildError(told.message, evidence=told.evidence, fix=told.fix)
            failure.exit_code = ending.exit_code
            raise failure
        return result
    output, blames_node = folder / OUTPUT_FILE, True
    evidence = [line for line in last_lines if line][-_EVIDENCE_LINES:]
    if stopped:
        facts = slurm_facts()["stopped"][stopped]
        happened, fix = f"{facts['happened']} ({stopped})", facts["fix"]
        blames_node = facts.get("blames_node", False)
    elif state.name == FORGOTTEN:
        happened, blames_node = "vanished: Slurm no longer knows it, and it left no result", False
        fix = "submit again; if it recurs, ask the cluster's admins what became of the job"
    elif not output.exists():
        happened = f"ended ({state.name}) and wrote nothing in {folder}"
        fix = "give a --log-dir that the compute nodes share with this one and can write"
    else:
        happened = "ended without a result"
        fix = (
            "mend what its output says; the compute nodes need the build's modules, "
            "and this Python and the install at the same paths"
        )
    if output.exists():
        evidence.append(f"the job's output is in {output}")
    error = NoResultError(f"Slurm job {job_id} {happened}", evidence=evidence, fix=fix)
    error.happened, error.blames_node = happened, blames_node
    raise error


def read_result(file: Path) -> tuple[dict[str, Any], Ending]:
    """The job's JSON and how it ended. A job that left none counts as interrupted."""
    try:
        # Start-up files of the site's Python may print before the object does.
        _, brace, rest = file.read_bytes().partition(b"{")
        result = parse_record(brace + rest, dict[str, Any])
        return result, convert(result, Ending)
    except (OSError, ValueError):
        return {}, Ending(EXIT_INTERRUPTED)
