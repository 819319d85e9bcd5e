"""Read run.json for the report. The folder may be anyone's, so nothing in it is taken on trust."""

from pathlib import Path
from typing import Any

from ompibuild.errors import UsageError
from ompibuild.runlog import LATEST, RUN_FILE, read_run

MAX_RUN_FILE_BYTES = 8 << 20
_LARGEST_NUMBER = 1e15

# What the page reads. An absent or null key becomes "", None, [] or a table of those.
_SERIES = [{"label": str, "points": [{"bytes": float, "seconds": float}]}]
_CHECKS = [{"id": str, "status": str, "detail": str, "fix": str}]
_SHAPE = {
    "command": str,
    "ompibuild": str,
    "started": str,
    "seconds": float,
    "prefix": str,
    "exit_code": int,
    "error": {"message": str, "evidence": [str], "fix": str},
    "steps": [{"title": str, "log": str, "start": float, "seconds": float, "exit_status": int}],
    "build": {
        "version": str,
        "source": {"name": str, "origin": str, "sha256": str},
        "toolkit": {"root": str, "version": str, "stub": str, "reason": str},
        "compilers": {"CC": str, "CXX": str, "FC": str},
        "configure_args": [str],
        "modules": [str],
        "ucx": str,
        "pmix": str,
    },
    "verify": {
        "prefix": str,
        "verdict": str,
        "summary": str,
        "checks": _CHECKS,
        "bandwidth": _SERIES,
    },
    "bench": {"prefix": str, "checks": _CHECKS, "latency": _SERIES, "bandwidth": _SERIES},
}
_NAMES = {str: "a text", int: "a whole number", float: "a number from 0 to 1e15"}


def read_record(folder: Path) -> tuple[Path, dict[str, Any]]:
    """The run's folder, and a record that has every key of _SHAPE with its type."""
    if folder.name == RUN_FILE and folder.is_file():
        folder = folder.parent
    for file in (folder / RUN_FILE, folder / LATEST / RUN_FILE):
        if file.exists() and not (file.is_file() and file.stat().st_size <= MAX_RUN_FILE_BYTES):
            raise _damaged(file, f"it is not a plain file of at most {MAX_RUN_FILE_BYTES} bytes")
    folder, written = read_run(folder)
    try:
        record: dict[str, Any] = _conform(written, _SHAPE, "")
        if not record["command"]:
            raise ValueError(".command is missing")
        for log in (step["log"] for step in record["steps"]):
            if "/" in log or log in (".", "..") or not log.isprintable():
                raise ValueError(f"the log {log[:200]!r} is not the name of a file in this folder")
    except ValueError as error:
        raise _damaged(folder / RUN_FILE, str(error)) from None
    return folder.resolve(), record


def _conform(value: Any, shape: Any, where: str) -> Any:
    if isinstance(shape, dict):
        if not isinstance(value, dict | None):
            raise ValueError(f"{where} is not an object")
        table = value or {}
        return {
            key: _conform(table.get(key), kind, f"{where}.{key}") for key, kind in shape.items()
        }
    if isinstance(shape, list):
        if not isinstance(value, list | None):
            raise ValueError(f"{where} is not a list")
        return [_conform(item, shape[0], f"{where}[{at}]") for at, item in enumerate(value or [])]
    if value is None:
        return "" if shape is str else None
    if shape is float:
        fits = type(value) in (int, float) and 0 <= value <= _LARGEST_NUMBER
    else:
        fits = type(value) is shape
    if not fits:
        raise ValueError(f"{where} is not {_NAMES[shape]}")
    return value


def _damaged(file: Path, problem: str) -> UsageError:
    return UsageError(
        f"{file} is damaged",
        evidence=[problem],
        fix=f"copy the run's folder again; `ompibuild explain {file.parent}` needs only its logs",
    )
