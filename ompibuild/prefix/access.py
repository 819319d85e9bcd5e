"""Exclusive, and if need be privileged, access to a prefix."""

import errno
import json
import os
import socket
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ompibuild.errors import MissingError, OmpibuildError, UsageError, describe_error, writing_to
from ompibuild.events import Reporter
from ompibuild.prefix import transaction
from ompibuild.prefix.unfinished import require_sound_journal
from ompibuild.support import process
from ompibuild.support.files import fingerprint, nearest_existing
from ompibuild.support.folders import state_dir
from ompibuild.support.locks import busy, is_locked, locked

_FOLDERS_WRITTEN = (".", "bin", "etc", "include", "lib", "share")
_ROOT = Path("/")


def prefix_id(prefix: Path) -> str:
    return fingerprint(prefix.resolve())


def _lock_file(identity: str, env: Mapping[str, str]) -> Path:
    return state_dir(env) / "locks" / identity


def _socket_name(identity: str, folder: Path = _ROOT) -> str:
    """Containers that share the host's network each have an /opt of their own, or mount one."""
    found = folder.stat()
    return f"ompibuild-{identity}-{fingerprint(found.st_dev, found.st_ino)}"


def is_claimed(identity: str, env: Mapping[str, str]) -> bool:
    """Writes nothing, and keeps no run out."""
    sockets = Path("/proc/net/unix").read_bytes()
    name = f"@{_socket_name(identity)}".encode()
    return name in sockets or is_locked(_lock_file(identity, env))


@contextmanager
def claimed(identity: str, what: str, env: Mapping[str, str], path: Path = _ROOT) -> Iterator[None]:
    """Refuse a second run on the prefix with this id, and so on its build tree.

    `path` and each folder above it get a name, since a container may mount any one of them.
    """
    folders = filter(os.path.exists, (path, *path.parents))
    with ExitStack() as held:
        # The socket's name is seen by every user of this machine and needs no folder to exist.
        # The file is seen by this user's runs on other machines that share the home.
        for name in sorted({_socket_name(identity, folder) for folder in folders}):
            holder = held.enter_context(socket.socket(socket.AF_UNIX))
            try:
                holder.bind(f"\0{name}")
            except OSError as error:
                if error.errno == errno.EADDRINUSE:
                    raise busy(what) from None
        with suppress(OSError):  # a full or read-only home must not stop an install elsewhere
            held.enter_context(locked(_lock_file(identity, env), what, Reporter(), wait=False))
        yield


@dataclass(frozen=True)
class Prefix:
    path: Path
    env: Mapping[str, str]
    sudo: bool = False

    @contextmanager
    def exclusive(self, reporter: Reporter) -> Iterator[None]:
        """Also finishes or undoes whatever an interrupted run left."""
        with claimed(prefix_id(self.path), str(self.path), self.env, self.path.resolve()):
            self._require_access()
            if (self.path / transaction.JOURNAL).exists():
                require_sound_journal(self.path)
                reporter.note(f"an earlier run was interrupted: putting {self.path} in order")
                self.change("recover")
            elif (self.path / f"{transaction.JOURNAL}.part").exists():
                self.change("recover")
            yield

    @contextmanager
    def swapping(self) -> Iterator[None]:
        """The body applies a change. It is committed at the end, or undone on any error."""
        try:
            yield
            self.change("commit")
        except BaseException as cause:
            try:
                self.change("recover")
            except (OSError, OmpibuildError) as error:
                if not isinstance(cause, Exception):
                    raise cause from None
                raise OmpibuildError(
                    f"a change to {self.path} failed, and could not be undone",
                    evidence=[describe_error(error)["message"]],
                    fix="mend that and repeat the command, which first puts the old files back",
                ) from None
            raise

    def require_folder(self) -> None:
        existing = nearest_existing(self.path)
        if not existing.is_dir():
            raise UsageError(f"{existing} is not a folder", fix="choose another --prefix")

    def unwritable_folder(self) -> Path | None:
        folders = (nearest_existing(self.path / name) for name in _FOLDERS_WRITTEN)
        denied = (place for place in folders if not os.access(place, os.W_OK | os.X_OK))
        return next((place for place in denied if place.is_dir()), None)

    def require_rights(self, names: Iterable[str]) -> None:
        """Refuse before the first of these files is removed, and not half way."""
        paths = [self.path / name for name in names] if not self.sudo else []
        folders = {path.parent for path in paths}
        denied = [at for at in folders if at.is_dir() and not os.access(at, os.W_OK | os.X_OK)]
        # In a folder like /tmp, only the owner of a file may remove it.
        sticky = set() if denied else set(filter(_guards_its_files, folders))
        guarded = (path for path in paths if path.parent in sticky and os.path.lexists(path))
        if denied := denied or [path for path in guarded if path.lstat().st_uid != os.geteuid()]:
            fix = "ask its owner to run this command, or add --sudo"
            raise UsageError(f"you cannot change {min(denied)}, so nothing was changed", fix=fix)

    def _require_access(self) -> None:
        self.require_folder()
        if not self.sudo:
            if denied := self.unwritable_folder():
                fix = "choose a prefix of your own, such as ~/openmpi, or add --sudo"
                raise UsageError(f"you cannot write in {denied}", fix=fix)
        elif not process.which("sudo", self.env):
            fix = "install sudo, or choose a prefix of your own"
            raise MissingError("--sudo was given, but there is no sudo on PATH", fix=fix)
        elif process.run_on_terminal(["sudo", "true"], env=self.env):
            fix = "ask the admin for the right, or choose your own prefix"
            raise MissingError("sudo refused you", fix=fix)

    def change(self, operation: str, request: transaction.Request | None = None) -> None:
        """Run one of transaction.py's operations."""
        if not self.sudo:
            with writing_to(self.path):
                transaction.OPERATIONS[operation](self.path, request or {})
            return
        script = [sys.executable, "-I", "-S", "-B", transaction.__file__]
        argv: process.Argv = ["sudo", *script, operation, self.path]
        if status := process.run_on_terminal(argv, env=self.env, line=json.dumps(request or {})):
            raise OmpibuildError(
                f"sudo could not change {self.path} (exit status {status})",
                fix="mend what is printed above and repeat the command; the build is kept",
            )


def _guards_its_files(folder: Path) -> bool:
    found = folder.stat() if folder.is_dir() else None
    return bool(found and found.st_mode & stat.S_ISVTX and os.geteuid() not in (0, found.st_uid))
