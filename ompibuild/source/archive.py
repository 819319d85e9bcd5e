"""Read a tarball once from start to end, within limits, and say what is wrong with a bad one."""

import bz2
import gzip
import lzma
import tarfile
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path
from typing import IO, cast

from ompibuild.errors import UsageError

MAX_TARBALL_BYTES = 512 << 20
MAX_UNPACKED_BYTES = 2 << 30
MAX_MEMBERS = 100_000
MAX_DEPTH = 64

_GET_IT_AGAIN = "download it again, or let ompibuild do that: use --version in place of --tarball"
_CHUNK_BYTES = 1 << 20
_MAX_HEADER_BYTES = 1 << 16
_LATEST_TIME = 1 << 40


class BadArchiveError(UsageError):
    """`problem` completes a sentence that starts with the file's name."""

    def __init__(self, name: str, problem: str, fix: str = _GET_IT_AGAIN) -> None:
        super().__init__(f"{name} {problem}", fix=fix)


def refusal(name: str, problem: str) -> BadArchiveError:
    return BadArchiveError(name, problem, fix="no release does that; take a release tarball")


def require_tarball_size(size: int, name: str) -> None:
    if size > MAX_TARBALL_BYTES:
        problem = f"is larger than the limit of {MAX_TARBALL_BYTES >> 20} MiB"
        raise BadArchiveError(name, problem, fix="take a release tarball; those are far smaller")


def is_web_page(start: bytes) -> bool:
    text = start[:512].decode("utf-16" if start[:2] == b"\xff\xfe" else "utf-8-sig", "replace")
    return text.lstrip().startswith("<")


def _open_decompressed(path: Path, name: str) -> BufferedIOBase:
    # By content, because browsers rename and even decompress what they save.
    with path.open("rb") as file:
        start = file.read(tarfile.BLOCKSIZE)
    if start.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(path)
    if start.startswith(b"BZh"):
        return bz2.BZ2File(path)
    if start.startswith(b"\xfd7zXZ"):
        return lzma.LZMAFile(path)
    if start[257:262] == b"ustar":
        return path.open("rb")
    if is_web_page(start):
        raise BadArchiveError(name, "is a web page (a proxy's or an error page), not a tarball")
    raise BadArchiveError(name, "is not a .tar.gz, .tar.bz2 or .tar.xz" if start else "is empty")


class _Reader:
    """A forward-only file for tarfile. A second thread decompresses while files are written."""

    def __init__(self, file: BufferedIOBase, name: str, worker: ThreadPoolExecutor) -> None:
        self._file, self._name, self._worker = file, name, worker
        self._next = worker.submit(file.read, _CHUNK_BYTES)
        self._chunk = b""
        self._chunk_start = 0
        self._position = 0
        self.last_read = b""
        # tarfile holds extended headers in memory, whatever size they claim.
        self.read_limit = _MAX_HEADER_BYTES

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        if position < self._position:
            raise tarfile.ReadError("a member points backwards")
        self._position = position

    def read(self, size: int) -> bytes:
        end = self._position + size
        if size < 0 or end > self.read_limit:
            raise tarfile.ReadError("a header has an impossible size")
        parts = []
        while self._position < end:
            offset = self._position - self._chunk_start
            if part := self._chunk[offset : end - self._chunk_start]:
                parts.append(part)
                self._position += len(part)
            elif not self.next_chunk():
                raise BadArchiveError(self._name, "is cut off")
        self.last_read = b"".join(parts)
        return self.last_read

    def next_chunk(self) -> bool:
        self._chunk_start += len(self._chunk)
        self.require_within_limit(self._chunk_start)
        try:
            self._chunk = self._next.result()
        except EOFError:
            raise BadArchiveError(self._name, "is cut off") from None
        except (OSError, lzma.LZMAError, zlib.error) as error:
            raise BadArchiveError(self._name, f"is damaged ({error})") from None
        self._next = self._worker.submit(self._file.read, _CHUNK_BYTES)
        return bool(self._chunk)

    def require_within_limit(self, unpacked_bytes: int) -> None:
        if unpacked_bytes > MAX_UNPACKED_BYTES:
            limit = MAX_UNPACKED_BYTES >> 20
            raise refusal(self._name, f"unpacks to more than the limit of {limit} MiB")


@dataclass(frozen=True)
class Member:
    """A file, folder or link. Its content can be read until the next member is asked for."""

    parts: tuple[str, ...]
    header: tarfile.TarInfo
    _reader: _Reader

    def chunks(self) -> Iterator[bytes]:
        for done in range(0, self.header.size, _CHUNK_BYTES):
            yield self._reader.read(min(_CHUNK_BYTES, self.header.size - done))


def path_parts(text: str) -> tuple[str, ...]:
    return tuple(part for part in text.split("/") if part not in ("", "."))


def _objection(header: tarfile.TarInfo, parts: tuple[str, ...]) -> str:
    if header.name.startswith("/") or ".." in parts:
        return "lies outside its folder"
    if header.issparse() or not (
        header.isreg() or header.isdir() or header.issym() or header.islnk()
    ):
        return "is not a plain file, folder or link"
    if len(parts) > MAX_DEPTH:
        return f"is more than {MAX_DEPTH} folders deep"
    if "\0" in header.name + header.linkname or not (parts or header.isdir()):
        return "has an impossible name"
    if header.size < 0 or not abs(header.mtime) < _LATEST_TIME:
        return "has an impossible size or time"
    return ""


def _headers(reader: _Reader, name: str) -> Iterator[tarfile.TarInfo]:
    try:
        with tarfile.TarFile(fileobj=cast(IO[bytes], reader)) as tar:
            yield from tar
    except (tarfile.TarError, ValueError, IndexError, OverflowError, RecursionError) as error:
        raise BadArchiveError(name, f"is damaged, or holds no tar archive ({error})") from None
    # tarfile takes a damaged header for the end of the archive.
    if any(reader.last_read):
        raise BadArchiveError(name, "is damaged (a header is unreadable)")
    while reader.next_chunk():  # The compressor's checksum comes last.
        pass


def members(path: Path, name: str) -> Iterator[Member]:
    """Members whose names stay inside the archive's folder. `name` is for messages."""
    with ExitStack() as stack:
        file = stack.enter_context(_open_decompressed(path, name))
        reader = _Reader(file, name, stack.enter_context(ThreadPoolExecutor(1)))
        for count, header in enumerate(_headers(reader, name), 1):
            if count > MAX_MEMBERS:
                raise refusal(name, f"has more than the limit of {MAX_MEMBERS} members")
            parts = path_parts(header.name)
            if objection := _objection(header, parts):
                raise refusal(name, f"has a member that {objection}: {header.name[:200]!r}")
            end = reader.tell() + (header.size if header.isreg() else 0)
            reader.require_within_limit(end)
            reader.read_limit = end + _MAX_HEADER_BYTES
            # macOS adds a ._NAME beside each member, the top folder included.
            if parts and not parts[-1].startswith("._"):
                yield Member(parts, header, reader)
