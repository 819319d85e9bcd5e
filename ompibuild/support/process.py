"""The one place that starts a process, reads it, times it out and ends all that it started."""

import atexit
import contextlib
import functools
import os
import selectors
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from ompibuild.support import reaper

Argv = Sequence[str | Path]

NOT_STARTED = 127
KEPT_OUTPUT_BYTES = 8 << 20
_LONGEST_LINE_BYTES = 1 << 16
_POLL_SECONDS = 0.1
_GRACE_SECONDS = 2.0
_LET_GO_SECONDS = 5.0
_PIPE_BYTES = 1 << 16


@dataclass(frozen=True)
class Result:
    """`output` is the last KEPT_OUTPUT_BYTES of stdout, with stderr unless that was split off."""

    returncode: int
    output: str
    seconds: float
    timed_out: bool = False
    errors: str = ""

    @property
    def ok(self) -> bool:
        return self.returncode == 0 and not self.timed_out


@dataclass(frozen=True)
class Command:
    """A program with its arguments, and the variables that it gets beyond the environment."""

    argv: Argv
    assignments: Mapping[str, str] = field(default_factory=dict)
    unset: Sequence[str] = ()

    def __str__(self) -> str:
        without = "".join(f"-u {name} " for name in self.unset)
        return f"env {without}" * bool(without) + shell_line(self.argv, self.assignments)

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        return {name: env[name] for name in env if name not in self.unset} | {**self.assignments}


@dataclass(frozen=True)
class Tether:
    """For a command that our signals cannot reach, such as one behind ssh.

    Its input gets `text` and stays open. It closes once `let_go()` is true, or if we are killed,
    and the command must then end itself.
    """

    text: bytes
    let_go: Callable[[], bool]


def how_it_ended(result: Result) -> str:
    if result.timed_out:
        return "reached its time limit"
    number = -result.returncode if result.returncode < 0 else result.returncode - 128
    if number in (signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGILL, signal.SIGKILL):
        return f"crashed with {signal.Signals(number).name}"
    return f"ended with status {result.returncode}" if result.returncode else "left no result"


def shell_line(argv: Argv, assignments: Mapping[str, str] | None = None) -> str:
    """The command as a shell would take it."""
    words = [f"{name}={shlex.quote(value)}" for name, value in (assignments or {}).items()]
    return " ".join([*words, shlex.join(map(str, argv))])


def which(program: str, env: Mapping[str, str]) -> Path | None:
    found = shutil.which(program, path=env.get("PATH", os.defpath))
    return Path(found).absolute() if found else None


class _Stream:
    """Keeps the end of a pipe's output, and hands on whole lines as they come."""

    def __init__(self, on_lines: Callable[[str], None] | None) -> None:
        self._on_lines = on_lines
        self._kept = bytearray()
        self._pending = b""

    def feed(self, chunk: bytes) -> None:
        self._kept += chunk
        del self._kept[:-KEPT_OUTPUT_BYTES]
        if self._on_lines:
            self._pending += chunk
            end = self._pending.rfind(b"\n") + 1
            if not end and len(self._pending) > _LONGEST_LINE_BYTES:
                end = len(self._pending)
            if end:
                self._on_lines(_text(self._pending[:end]))
                self._pending = self._pending[end:]

    def finish(self) -> str:
        if self._on_lines and self._pending:
            self._on_lines(_text(self._pending) + "\n")
        return _text(self._kept)


def _text(raw: bytes | bytearray) -> str:
    # Open MPI's messages hold NUL bytes and bytes that are not UTF-8.
    return raw.replace(b"\0", b"").decode(errors="replace")


@functools.cache
def _reaper_input() -> IO[bytes]:
    watcher = subprocess.Popen(
        [sys.executable, "-I", "-S", reaper.__file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        cwd="/",
        start_new_session=True,
    )
    assert watcher.stdin
    atexit.register(watcher.wait)
    atexit.register(watcher.stdin.close)
    return watcher.stdin


@contextlib.contextmanager
def _supervised(child: "subprocess.Popen[bytes]", watcher: IO[bytes]) -> Iterator[None]:
    try:
        with contextlib.suppress(BrokenPipeError):
            watcher.write(b"+%d\n" % child.pid)
        yield
    finally:
        reaper.end_session(child.pid, _GRACE_SECONDS)
        child.wait()
        with contextlib.suppress(BrokenPipeError):
            watcher.write(b"-%d\n" % child.pid)


@contextlib.contextmanager
def removed_at_end(path: Path) -> Iterator[None]:
    """For a file or folder that is yet to be made. If we are killed, the watcher removes it."""
    watcher, name = _reaper_input(), bytes(path.absolute()).hex().encode()
    try:
        with contextlib.suppress(BrokenPipeError):
            watcher.write(b"+/%b\n" % name)
        yield
    finally:
        reaper.remove(bytes(path))
        with contextlib.suppress(BrokenPipeError):
            watcher.write(b"-/%b\n" % name)


def _read_until_exit(
    child: "subprocess.Popen[bytes]",
    pipes: selectors.BaseSelector,
    deadline: float,
    stop: Callable[[], bool] = lambda: False,
) -> bool:
    """False if the deadline came first, or `stop`."""
    while time.monotonic() < deadline and not stop():
        exited = child.poll() is not None
        if not pipes.get_map():
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(_POLL_SECONDS)
                return True
            continue
        for key, _ in pipes.select(0 if exited else _POLL_SECONDS):
            # One read empties a pipe, so a stray grandchild that holds it open delays nothing.
            if chunk := os.read(key.fd, 1 << 20):
                key.data.feed(chunk)
            else:
                pipes.unregister(key.fileobj)
        if exited:
            return True
    return False


def _read_tethered(
    child: "subprocess.Popen[bytes]", pipes: selectors.BaseSelector, deadline: float, tether: Tether
) -> bool:
    assert child.stdin
    with child.stdin:
        with contextlib.suppress(BrokenPipeError):
            os.write(child.stdin.fileno(), tether.text)
        if _read_until_exit(child, pipes, deadline, tether.let_go):
            return True
    _read_until_exit(child, pipes, time.monotonic() + _LET_GO_SECONDS)
    return False


def run(
    argv: Argv,
    *,
    env: Mapping[str, str],
    cwd: Path | None = None,
    timeout: float | None = None,
    on_lines: Callable[[str], None] | None = None,
    split_stderr: bool = False,
    tether: Tether | None = None,
) -> Result:
    """Run a command in a session of its own, and leave nothing of it running.

    It has no input but a tether's. A program that cannot start gives NOT_STARTED, as in a shell.
    Safe to call from threads.
    """
    started = time.monotonic()
    output, errors = _Stream(on_lines), _Stream(on_lines)
    watcher = _reaper_input()
    try:
        child = subprocess.Popen(
            [str(word) for word in argv],
            env=dict(env),
            cwd=cwd,
            stdin=subprocess.PIPE if tether else subprocess.DEVNULL,
            # The text must fit, or a command that never reads would block us.
            pipesize=len(tether.text) if tether and len(tether.text) > _PIPE_BYTES else -1,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if split_stderr else subprocess.STDOUT,
            start_new_session=True,
        )
    except OSError as error:
        output.feed(f"{argv[0]}: {error.strerror}\n".encode(errors="replace"))
        return Result(NOT_STARTED, output.finish(), time.monotonic() - started)
    with child, _supervised(child, watcher), selectors.DefaultSelector() as pipes:
        for pipe, stream in ((child.stdout, output), (child.stderr, errors)):
            if pipe:
                pipes.register(pipe, selectors.EVENT_READ, stream)
        deadline = started + (float("inf") if timeout is None else timeout)
        if tether:
            finished = _read_tethered(child, pipes, deadline, tether)
        else:
            finished = _read_until_exit(child, pipes, deadline)
    seconds = time.monotonic() - started
    return Result(child.returncode, output.finish(), seconds, not finished, errors.finish())


def run_on_terminal(argv: Argv, *, env: Mapping[str, str], line: str = "") -> int:
    """Run a command that may ask the user something, as sudo does.

    Its input gets `line`, and closes when we are interrupted or killed. Root's process is out
    of reach of our signals, so it must watch for that and end itself.
    """
    words = [str(word) for word in argv]
    child = subprocess.Popen(words, env=dict(env), stdin=subprocess.PIPE)
    assert child.stdin
    try:
        with contextlib.suppress(BrokenPipeError):
            child.stdin.write(f"{line}\n".encode())
            child.stdin.flush()
        return child.wait()
    finally:
        with contextlib.suppress(BrokenPipeError):
            child.stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):  # It may be asking for a password.
            child.wait(_GRACE_SECONDS)
        with contextlib.suppress(PermissionError):
            child.terminate()


@contextlib.contextmanager
def running_beside(argv: Argv, *, env: Mapping[str, str]) -> Iterator[str]:
    """Start a helper that tidies up when its input closes, as it also does if we are killed.

    Gives the first line that it prints, and at the end waits for it.
    """
    with subprocess.Popen(
        [str(word) for word in argv],
        env=dict(env),
        cwd="/",
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as helper:
        assert helper.stdout
        yield _text(helper.stdout.readline()).strip()
