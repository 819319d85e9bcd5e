"""Small file operations that must never leave half a file behind."""

import errno
import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from ompibuild.errors import UsageError, writing_to
from ompibuild.support.process import removed_at_end

_CHUNK_BYTES = 1 << 20


def sha256_of(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            digest.update(chunk)
    return digest.hexdigest()


def sha256_of_text(text: str) -> str:
    """That of the file that `write_text` makes of it."""
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()


def fingerprint(*inputs: object) -> str:
    """A short digest of JSON-like values; paths count as their text."""
    return sha256_of_text(json.dumps(inputs, sort_keys=True, default=str))[:16]


@contextmanager
def atomic_writer(path: Path, mode: int = 0o644) -> Iterator[IO[bytes]]:
    """`path` gets the whole content or stays as it was, also in a power cut."""
    temporary = path.with_name(f".{path.name[:64]}.{secrets.token_hex(4)}.part")
    try:
        with removed_at_end(temporary), writing_to(path):
            with open(temporary, "xb", opener=partial(os.open, mode=0o600)) as file:
                yield file
                file.flush()
                temporary.chmod(mode)
                os.fsync(file.fileno())
            temporary.replace(path)
            _sync_folder(path.parent)
    except OSError as error:
        if error.filename in (temporary, str(temporary)):
            error.filename = str(path)
        raise


def publish(draft: Path, path: Path) -> None:
    """Give a finished file or folder its name, so that a power cut leaves all of it or nothing."""
    with writing_to(path):
        for folder, _, files in os.walk(draft):
            for name in files:
                _sync(Path(folder, name))
            _sync_folder(Path(folder))
        if draft.is_file():
            _sync(draft)
        draft.replace(path)
        _sync_folder(path.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _sync_folder(folder: Path) -> None:
    try:
        _sync(folder)
    except OSError as error:  # We may not read it, or its file system syncs only files.
        if error.errno not in (errno.EACCES, errno.EINVAL):
            raise


@contextmanager
def temporary_folder(inside: Path, name: str = "ompibuild") -> Iterator[Path]:
    """A private folder that goes at the end, also if we are killed."""
    folder = inside.absolute() / f"{name}-{secrets.token_hex(4)}"
    with removed_at_end(folder):
        folder.mkdir(mode=0o700)
        yield folder


def write_text(path: Path, text: str, mode: int = 0o644) -> None:
    with atomic_writer(path, mode) as file:
        file.write(text.encode(errors="surrogateescape"))


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, default=str) + "\n")


def claim_output(path: Path, marker: bytes) -> None:
    """Refuse an output path that holds anything but our own earlier output.

    Our own output has `marker` in its first 4 KiB.
    """
    if path.exists() and not path.is_file():
        kind = "a folder" if path.is_dir() else "a device or a pipe"
        raise UsageError(f"{path} is {kind}", fix="name a plain file")
    if os.path.lexists(path) and not (path.is_file() and marker in read_start(path, 4096)):
        message = f"{path} exists, and ompibuild did not write it, or wrote it for another purpose"
        raise UsageError(message, fix="name another file, or remove this one first")
    path.parent.mkdir(parents=True, exist_ok=True)


def remove_tree(path: Path) -> None:
    """Remove a file or folder of ours if it is there, read-only folders inside it included."""
    if path.is_symlink() or path.is_file():
        path.unlink()
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        for folder, children, _ in os.walk(path):
            for child in (Path(folder, name) for name in children):
                if not child.is_symlink() and not os.access(child, os.R_OK | os.W_OK | os.X_OK):
                    child.chmod(0o700)
        shutil.rmtree(path)


def nearest_existing(path: Path) -> Path:
    """The path itself, or the closest folder above it that exists."""
    return next(place for place in (path, *path.parents) if os.path.lexists(place))


def can_write_in(folder: Path) -> bool:
    """Whether the folder takes new files, or else can be made."""
    there = nearest_existing(folder.absolute())
    return there.is_dir() and os.access(there, os.W_OK | os.X_OK)


def absolute(path: str | Path) -> Path:
    """Expands ~ and `..`. Unlike resolve(), keeps the name of a folder reached through a link."""
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111


def files_under(folder: Path, without: str = "") -> Iterator[str]:
    """Files and links, by their paths from `folder`. Links to folders are not followed."""
    pending = [""]
    while pending:
        inside = pending.pop()
        with os.scandir(folder / inside) as entries:
            for entry in (entry for entry in entries if entry.name != without):
                if entry.is_dir(follow_symlinks=False):
                    pending.append(f"{inside}{entry.name}/")
                else:
                    yield inside + entry.name


def size_of(path: Path) -> int:
    if not path.is_dir() or path.is_symlink():
        return path.lstat().st_size
    return sum((path / name).lstat().st_size for name in files_under(path))


def read_start(path: Path, size: int = 1 << 20) -> bytes:
    """A file's first bytes, or none where it cannot be read."""
    try:
        with path.open("rb") as file:
            return file.read(size)
    except (OSError, ValueError):
        return b""


def text_or_empty(path: Path) -> str:
    return read_start(path).decode(errors="replace")
