"""Turn a log, however it was saved, into small overlapping windows of clean text."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any

CHUNK_BYTES = 1 << 16
OVERLAP_BYTES = 1 << 12  # the longest message that is sure to lie whole in one window

_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"\xfd7zXZ\0": lzma.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}
_NOT_TEXT = {
    b"\x7fELF": "a program",
    b"PK\x03\x04": "a zip archive",
    b"\x28\xb5\x2f\xfd": "packed with zstd",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
    b"%PDF-": "a PDF",
}
_TERMINAL_CODE = re.compile(rb"\x1b(?:\[[0-?]{0,32}[@-~]|\][^\a\x1b\n]{0,256}(?:\a|\x1b\\)|\(B)")
_TYPOGRAPHY = {
    "\u2018".encode(): b"'",
    "\u2019".encode(): b"'",
    "\u201c".encode(): b'"',
    "\u201d".encode(): b'"',
    "\u00a0".encode(): b" ",
    codecs.BOM_UTF8: b"",
}
_LETTERS_ONLY = bytes(byte if 97 <= byte <= 122 else 32 for byte in range(256))


class UnreadableLogError(ValueError):
    """The bytes are not a log, or their compression is damaged."""


@dataclass(frozen=True)
class Window:
    """A stretch of a log. `offset` counts the clean bytes before it.

    Searches go through `lower`, in which what `mask` matches is blanked.
    """

    text: bytes
    first_line: int = 1
    offset: int = 0
    mask: re.Pattern[bytes] | None = None

    @cached_property
    def lower(self) -> bytes:
        lower = self.text.lower()
        return self.mask.sub(lambda match: b"_" * len(match[0]), lower) if self.mask else lower

    @cached_property
    def words(self) -> set[bytes]:
        return set(self.lower.translate(_LETTERS_ONLY).split())

    def line_number(self, position: int) -> int:
        return self.first_line + self.text.count(b"\n", 0, position)

    def part(self, start: int, end: int | None) -> "Window":
        return Window(self.text[start:end], self.line_number(start), self.offset + start)


def read_windows(stream: IO[bytes]) -> Iterator[Window]:
    """Each window repeats the end of the one before. Raises UnreadableLogError or OSError."""
    tail = Window(b"")
    for piece in _whole_lines(_as_utf8(_unpacked(stream))):
        window = Window(tail.text + _cleaned(piece), tail.first_line, tail.offset)
        yield window
        start = max(0, len(window.text) - OVERLAP_BYTES)
        if start:  # from the start of a line, where one is near
            start = window.text.rfind(b"\n", max(0, start - OVERLAP_BYTES), start) + 1 or start
        tail = window.part(start, None)


class _Rewound(io.RawIOBase):
    """A stream with its first bytes put back, since a pipe cannot seek."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head = io.BytesIO(head)
        self._rest = rest

    def read(self, size: int = -1) -> bytes:
        return self._head.read(size) or self._rest.read(size)


def _unpacked(stream: IO[bytes]) -> Iterator[bytes]:
    chunk = stream.read(CHUNK_BYTES)
    for magic, what in _NOT_TEXT.items():
        if chunk.startswith(magic):
            raise UnreadableLogError(f"it is {what}, not text")
    for magic, unpack in _UNPACKERS.items():
        if chunk.startswith(magic):
            yield from _decompressed(unpack(_Rewound(chunk, stream)))
            return
    while chunk:
        yield chunk
        chunk = stream.read(CHUNK_BYTES)


def _decompressed(file: io.BufferedIOBase) -> Iterator[bytes]:
    chunk = bytearray()
    try:
        # read1, so that all that came before a cut is still read.
        while piece := file.read1(CHUNK_BYTES):
            chunk += piece
            if len(chunk) >= CHUNK_BYTES:
                yield bytes(chunk)
                chunk.clear()
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        yield bytes(chunk)
        raise UnreadableLogError(f"its compression is cut off or damaged: {error}") from None
    yield bytes(chunk)


def _as_utf8(chunks: Iterable[bytes]) -> Iterator[bytes]:
    # UTF-16 with no mark needs no decoding: without its NUL bytes it is ASCII.
    decoder = None
    line_end = b"\n"
    for number, chunk in enumerate(chunks):
        if number == 0 and chunk[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            decoder = codecs.getincrementaldecoder("utf-16")(errors="replace")
        text = decoder.decode(chunk).encode() if decoder else chunk
        # Beside line feeds, a carriage return redraws a progress bar and starts no line.
        if number == 0 and b"\n" not in text and b"\r" in text[:-1]:
            line_end = b"\r"
        yield text.replace(b"\0", b"").replace(line_end, b"\n")


def _whole_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Cut at a line's end; in an enormous line, between words; failing that, anywhere."""
    held = b""
    try:
        for chunk in chunks:
            held += chunk
            if len(held) >= CHUNK_BYTES:
                near_end = len(held) - CHUNK_BYTES // 2
                cut = held.rfind(b"\n", near_end) + 1 or held.rfind(b" ", near_end) + 1 or len(held)
                yield held[:cut]
                held = held[cut:]
    except UnreadableLogError:
        yield held
        raise
    if held:
        yield held


def _cleaned(text: bytes) -> bytes:
    if b"\x1b" in text:
        text = _TERMINAL_CODE.sub(b"", text)
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b" ")
    if not text.isascii():
        for fancy, plain in _TYPOGRAPHY.items():
            text = text.replace(fancy, plain)
        text = text.decode(errors="ignore").encode()
    return text
