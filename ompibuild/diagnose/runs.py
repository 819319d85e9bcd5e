"""What the record of one of ompibuild's own runs says of how it ended."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ompibuild.diagnose.dialects import PASSING_STATUSES
from ompibuild.diagnose.findings import Finding
from ompibuild.diagnose.lines import printable
from ompibuild.errors import UsageError
from ompibuild.runlog import RUN_FILE, read_run

CHECK_FAILED = "check-failed"
RUN_FAILED = "run-failed"


@dataclass(frozen=True)
class Run:
    folder: Path
    passed: bool
    failed_checks: list[Finding]
    error: Finding | None


def find_run(folder: Path) -> Run | None:
    """None where there is no record, or a damaged or foreign one: the logs then speak alone."""
    try:
        folder, record = read_run(folder)
        return _from_record(folder, record) if "ompibuild" in record else None
    except (UsageError, KeyError, TypeError, AttributeError):
        return None


def _from_record(folder: Path, record: dict[str, Any]) -> Run:
    file = folder / RUN_FILE
    checks = [
        _finding(CHECK_FAILED, file, f"fail  {check['id']}", check["detail"], check["fix"])
        for check in (record.get("verify") or {}).get("checks", ())
        if check["status"] == "fail"
    ]
    error = None
    if told := record.get("error"):
        evidence = "; ".join(told["evidence"]) or told["message"]
        error = _finding(RUN_FAILED, file, evidence, told["message"], told["fix"])
    return Run(folder, record.get("exit_code") in PASSING_STATUSES, checks, error)


def _finding(identifier: str, file: Path, evidence: str, cause: str, fix: str) -> Finding:
    text = file.read_bytes()
    line = text.count(b"\n", 0, max(0, text.find(json.dumps(cause).encode()))) + 1
    evidence, cause, fix = (
        printable(" ".join(part.split()).encode(errors="replace"))
        for part in (evidence, cause, fix or "repeat the command; it goes on from where it stopped")
    )
    return Finding(identifier, line, evidence, cause, fix, str(file))
