"""run --watch: the job is our child, so that its ranks' records can be summed up after it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from ompibuild.errors import OmpibuildError
from ompibuild.events import Reporter
from ompibuild.openmpi.layout import tool_of
from ompibuild.records.manifest import read_manifest
from ompibuild.records.runlog import RunLog
from ompibuild.records.watch_summary import WATCH_FILE, WatchSummary
from ompibuild.running.plan import RunPlan
from ompibuild.running.rank_variables import Preload
from ompibuild.running.under_mps import run_under_mps
from ompibuild.support import process
from ompibuild.support.files import write_json, write_text
from ompibuild.support.foreground import run_in_foreground
from ompibuild.watch.folder import RECORDS_FOLDER
from ompibuild.watch.known_faults import FAULTS_FILE, known_faults_text
from ompibuild.watch.summary import summarize

_ASK_SECONDS = 30


@dataclass(frozen=True)
class WatchedRun:
    exit_code: int
    folder: Path
    summary: WatchSummary | None


def with_watch(plan: RunPlan, library: Path, folder: Path) -> RunPlan:
    """The library goes first, so that the caller that it sees is the program."""
    records = folder / RECORDS_FOLDER
    variables = {"OMPIBUILD_WATCH": str(records), "OMPIBUILD_FAULTS": str(records / FAULTS_FILE)}
    return replace(plan, preload=Preload((library, *plan.preload.libraries), variables))


def run_watched(
    plan: RunPlan,
    library: Path,
    log_dir: Path,
    env: Mapping[str, str],
    reporter: Reporter,
    *,
    mps: bool,
) -> WatchedRun:
    faults = _known_faults(plan.launch.prefix, env)
    with RunLog(log_dir, "run", reporter) as log:
        records, plan = log.folder / RECORDS_FOLDER, with_watch(plan, library, log.folder)
        records.mkdir()
        write_text(records / FAULTS_FILE, faults)
        log.record(prefix=plan.launch.prefix)
        if mps:
            exit_code = run_under_mps(plan, env, reporter)
        else:
            command = plan.command(env)
            exit_code = run_in_foreground(command.argv, command.environment(env), lambda: None)
        summary = None
        try:  # Whatever goes wrong from here on, the exit code is the program's.
            if summary := summarize(records, env, ended=True):
                write_json(log.folder / WATCH_FILE, summary.to_json())
            else:
                reporter.warn(
                    "no rank left a record: none called MPI_Init of a shared Open MPI library, "
                    f"or none could write in {records}",
                    "see the job's own output; give --log-dir a folder that the nodes share",
                )
            log.record(exit_code=exit_code)
        except OmpibuildError as error:
            reporter.warn(error.message, error.fix)
        except OSError as error:
            reporter.warn(f"cannot write in {log.folder}: {error.strerror}", "add --log-dir DIR")
    return WatchedRun(exit_code, log.folder, summary)


def _known_faults(prefix: Path, env: Mapping[str, str]) -> str:
    if manifest := read_manifest(prefix):
        return known_faults_text(manifest.build.version, manifest.build.builtin_patches)
    argv = [str(tool_of(prefix, "ompi_info")), "--version"]
    said = process.run(argv, env=env, timeout=_ASK_SECONDS, split_stderr=True).output
    version = re.search(r"[0-9]+\.[0-9]+\.[0-9]+", said)
    return known_faults_text(version[0], ()) if version else ""
