"""Explain a log, a folder of logs, or text. The root cause comes first."""

import io
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from ompibuild.diagnose.findings import CUT_OFF, UNKNOWN, Finding
from ompibuild.diagnose.matching.ranking import merge, rank
from ompibuild.diagnose.matching.scan import Scan
from ompibuild.diagnose.runs import RunEnding, find_run
from ompibuild.diagnose.text import dialects
from ompibuild.diagnose.text.folders import find_logs
from ompibuild.diagnose.text.reader import UnreadableLogError, Window, read_windows
from ompibuild.errors import UsageError
from ompibuild.events import Reporter
from ompibuild.support.saved import open_unnamed

_VERIFY_LOG = "verify.out"
_SILENT = Reporter()
_CONFIGURED_WITHOUT_CUDA = (
    "cuda-library-not-found",
    "cuda-stub-ambiguous",
    "cuda-probe-failed",
    "cuda-support-off",
)


def explain_text(text: str, *, failed: bool = False) -> list[Finding]:
    """`failed` is for a caller who knows that the command did."""
    # The reader drops the NUL, which keeps text that starts like a PDF from being refused.
    raw = text.encode(errors="replace")
    return _explain_windows(read_windows(io.BytesIO(b"\0" + raw)), "", failed)


def explain_stream(
    stream: IO[bytes], file: str = "", reporter: Reporter = _SILENT
) -> list[Finding]:
    try:
        windows = read_windows(stream)
        if first := next(windows, None):
            return _explain_windows(itertools.chain([first], windows), file)
        reporter.warn(
            f"{file or 'the input'} is empty", "keep both streams: COMMAND 2>&1 | tee log"
        )
        return []
    except UnreadableLogError as error:
        fix = "give the log as text, plain or packed with gzip, xz, bzip2 or zstd; unpack all else"
        raise UsageError(f"cannot read {file or 'the input'}: {error}", fix=fix) from None


def explain_path(path: Path, reporter: Reporter = _SILENT) -> list[Finding]:
    """`reporter` hears of an empty log, and of the files in a folder that could not be read."""
    if path.is_dir():
        run = find_run(path)
        return _explain_run(run, reporter) if run else _explain_folder(path, reporter)
    if path.name == _VERIFY_LOG and (run := find_run(path.parent)) and run.recorded:
        return run.recorded
    try:
        with open_unnamed(path) as stream:
            return explain_stream(stream, str(path), reporter)
    except OSError as error:
        fix = "name a log that you may read, a folder of logs, or - for standard input"
        raise UsageError(f"cannot read {path}: {error.strerror}", fix=fix) from None


def _explain_folder(folder: Path, reporter: Reporter) -> list[Finding]:
    readable = list(_explain_each(find_logs(folder), reporter))
    if not readable:
        raise UsageError(
            f"found no log to read in {folder}",
            evidence=["a log's name ends in .out, .log, .err or .txt, or has no ending"],
            fix="name the file itself; a watched job leaves records once its ranks call MPI_Init",
        )
    failures = (f for log in readable for f in log if f.kind in ("cause", UNKNOWN))
    if len(files := dict.fromkeys(Path(finding.file).name for finding in failures)) > 1:
        reporter.warn(
            f"several logs show a failure, and are read as one job's: {', '.join(files)}",
            "if they are from different jobs, name one log at a time",
        )
    return merge(readable)


def _explain_each(logs: list[Path], reporter: Reporter) -> Iterator[list[Finding]]:
    for log in logs:
        try:
            yield explain_path(log, reporter if log.is_dir() else _SILENT)
        except UsageError as error:
            reporter.warn(f"skipped: {error.message}")


def _explain_run(run: RunEnding, reporter: Reporter) -> list[Finding]:
    if run.passed or run.recorded:  # One that passed has nothing recorded.
        return run.recorded
    findings = merge(_explain_each(find_logs(run.folder), reporter))
    # What a verify provoked before it was killed is not why it ended.
    if run.provokes and not run.error and (cut := [f for f in findings if f.id == CUT_OFF]):
        return cut
    if run.error and all(finding.kind == "warning" for finding in findings):
        return [run.error, *findings]
    return findings


def _explain_windows(windows: Iterator[Window], file: str, failed: bool = False) -> list[Finding]:
    scan = Scan()
    try:
        own, status = _read(windows, scan)
    except UnreadableLogError:
        findings = rank(scan, file, cut_off="where its compression is damaged")
        if len(findings) > 1:  # what came before the damage still counts
            return findings
        raise
    if status in dialects.PASSING_STATUSES:  # configure exits 0 even when it has found no CUDA
        return [finding for finding in rank(scan, file) if finding.id in _CONFIGURED_WITHOUT_CUDA]
    cut_off = "before the step's exit status" if own and status is None else ""
    return rank(scan, file, failed=failed or status is not None, cut_off=cut_off)


def _read(windows: Iterator[Window], scan: Scan) -> tuple[bool, int | None]:
    """Whether it is the log of one of ompibuild's own steps, and then that step's exit status."""
    window = next(windows, Window(b""))
    windows = itertools.chain([window], windows)
    own = dialects.is_step_log(window)
    if not own and dialects.is_config_log(window):
        windows = dialects.decisive_probes(windows)
    for window in windows:
        scan.read(dialects.without_commentary(window) if own else window)
    return own, dialects.step_status(window) if own else None
