"""One run's log folder: a log for each step, and run.json."""

import itertools
import re
import secrets
import shlex
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from textwrap import wrap
from typing import IO, Any

from ompibuild.errors import UsageError, describe_error, exit_code_of, writing_to
from ompibuild.events import Reporter
from ompibuild.redact import redact
from ompibuild.support import process
from ompibuild.support.files import can_write_in, write_json
from ompibuild.support.folders import state_dir, writable_tmp
from ompibuild.version import __version__

RUN_FORMAT = 1
RUN_FILE = "run.json"
LATEST = "latest"
_RUN_FOLDER = re.compile(r"[0-9]{8}-[0-9]{6}-[a-z]+(-[0-9]+)?")


@dataclass(frozen=True)
class LogHeading:
    """What heads a step's log. The log is `NAME.out`."""

    name: str
    title: str
    does: str
    look_for: str


class StepLog:
    """The open log of one step."""

    def __init__(self, path: Path, file: IO[str], reporter: Reporter) -> None:
        self.path = path
        self.commands: list[str] = []
        self.exit_status = 0
        self._file = file
        self._reporter = reporter

    def write(self, lines: str) -> None:
        lines = redact(lines)
        with writing_to(self.path):
            self._file.write(lines)
            self._file.flush()
        self._reporter.output(lines)

    def progress(self, text: str) -> None:
        self._reporter.progress(text)

    def comment(self, text: str) -> None:
        self.write("".join(f"# {line}\n" for line in wrap(text, 96, break_long_words=False)))

    def show(
        self,
        argv: process.Argv,
        assignments: Mapping[str, str] | None = None,
        cwd: Path | None = None,
    ) -> None:
        """Log a command as a shell would take it."""
        command = redact(process.shell_line(argv, assignments))
        self.commands.append(command)
        self.write((f"$ cd {shlex.quote(str(cwd))}\n" if cwd else "") + f"$ {command}\n")

    def run(
        self,
        argv: process.Argv,
        *,
        env: Mapping[str, str],
        assignments: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        timeout: float | None = None,
        split_stderr: bool = False,
    ) -> process.Result:
        """Run a command and tee it. `assignments` are shown in the log; `env` is not."""
        self.show(argv, assignments, cwd)
        env = {**env, **(assignments or {})}
        result = process.run(
            argv, env=env, cwd=cwd, timeout=timeout, on_lines=self.write, split_stderr=split_stderr
        )
        if result.timed_out:
            self.comment(f"stopped at its time limit of {timeout:g} s")
        self.exit_status = result.returncode
        return result


class RunLog:
    """Use as a context manager: run.json then tells how the run ended."""

    def __init__(self, base: Path, command: str, reporter: Reporter) -> None:
        self.reporter = reporter
        self.folder = _new_folder(base.absolute(), command)
        self._started = time.monotonic()
        self._record: dict[str, Any] = {
            "format": RUN_FORMAT,
            "ompibuild": __version__,
            "command": command,
            "started": utc_now(),
            "steps": [],
        }
        self.record()

    def __enter__(self) -> "RunLog":
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        ending: dict[str, Any] = {"seconds": self._elapsed()}
        if error:
            ending |= {"exit_code": exit_code_of(error), "error": describe_error(error)}
        # On a full disk the error that ended the run matters more than this one.
        with suppress(OSError):
            self.record(**ending)

    def record(self, **facts: Any) -> None:
        """Add top-level keys to run.json."""
        self._record.update(_redacted(facts))
        write_json(self.folder / RUN_FILE, self._record)

    @contextmanager
    def step(self, heading: LogHeading, expected_seconds: float | None = None) -> Iterator[StepLog]:
        path = self.folder / f"{heading.name}.out"
        start = self._elapsed()
        with (
            self.reporter.step(heading.title, expected_seconds),
            _open_log(path) as file,
        ):
            log = StepLog(path, file, self.reporter)
            log.comment(f"{heading.title}. {heading.does}")
            log.comment(f"Look for: {heading.look_for}")
            try:
                yield log
            except BaseException as error:
                log.exit_status = log.exit_status or exit_code_of(error)
                raise
            finally:
                with suppress(OSError):
                    self._close_step(heading, log, start)

    def _close_step(self, heading: LogHeading, log: StepLog, start: float) -> None:
        seconds = round(self._elapsed() - start, 2)
        log.comment(f"exit status {log.exit_status} after {seconds:.1f} s")
        self._record["steps"].append(
            {
                "name": heading.name,
                "title": heading.title,
                "log": log.path.name,
                "commands": log.commands,
                "start": start,
                "seconds": seconds,
                "exit_status": log.exit_status,
            }
        )
        self.record()

    def _elapsed(self) -> float:
        return round(time.monotonic() - self._started, 2)


def log_folder(named: Path | None, env: Mapping[str, str]) -> Path:
    """The named one, or ./logs. Where that is read-only, one in the home, or a temporary one."""
    if named:
        return named.absolute()
    usual = Path("logs").absolute()
    if (usual / LATEST).exists():  # A script would take that earlier run for this one.
        return usual
    places = [usual, state_dir(env) / "logs"]
    if shared := writable_tmp(env):  # Others write there too, so the name cannot be guessed.
        places.append(shared.absolute() / f"ompibuild-logs-{secrets.token_hex(4)}")
    return next(filter(can_write_in, places), usual)


def utc_now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="seconds")


@contextmanager
def _open_log(path: Path) -> Iterator[IO[str]]:
    file = path.open("a", encoding="utf-8", errors="replace")
    try:
        yield file
    finally:
        with suppress(OSError):  # Each write is flushed, so this would only repeat its error.
            file.close()


def _redacted(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _redacted(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_redacted(item) for item in value]
    return redact(str(value)) if isinstance(value, str | Path) else value


def _new_folder(base: Path, command: str) -> Path:
    name = f"{datetime.now():%Y%m%d-%H%M%S}-{command}"
    try:
        base.mkdir(parents=True, exist_ok=True)
        for attempt in itertools.count(1):
            folder = base / (name if attempt == 1 else f"{name}-{attempt}")
            with suppress(FileExistsError):
                folder.mkdir()
                break
    except OSError as error:
        fix = "work in a folder that you can write, or add --log-dir DIR"
        raise UsageError(f"cannot write logs in {base}: {error.strerror}", fix=fix) from None
    latest = base / LATEST
    # Someone's own file or link named latest stays. Some file systems have no links.
    with suppress(OSError):
        if latest.is_symlink() and _RUN_FOLDER.fullmatch(str(latest.readlink())):
            latest.unlink()
        latest.symlink_to(folder.name)
    return folder
