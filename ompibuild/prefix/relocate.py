"""Move a finished build to another prefix by rewriting the paths inside its files.

The places that hold the prefix are found once, in the fresh build, and travel with it. So a
build can move again later, and is never searched for a short prefix that might match by chance.
"""

import os
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from ompibuild.elf.strings import inner_references
from ompibuild.errors import UsageError, writing_to
from ompibuild.support.files import files_under

SITES_FORMAT = 1
_GNU_FOLDERS = {"bin", "sbin", "lib", "lib64", "libexec", "include", "share", "etc", "var", "com"}
# Manuals use prefixes such as /opt/openmpi as examples.
_NEVER_HOLDS_THE_PREFIX = "share/doc/"
_NAME_BYTE = rb"[\w.+@~\x80-\xff-]"


@dataclass(frozen=True)
class Slot:
    """A C string in a binary, from its first mention of the prefix to its end.

    `parts` are the texts after each mention. The linker stores a string that is the tail of
    another only once, so the last `shared_tail` bytes may be in use on their own.
    """

    offset: int
    parts: list[str]
    shared_tail: int

    def __post_init__(self) -> None:
        if not self.parts or min(self.offset, self.shared_tail) < 0:
            raise ValueError("it is no place in a file")

    def room(self, length: int) -> int:
        """Where the tail reaches into the old prefix, the new string must end before it."""
        if self.shared_tail <= len(os.fsencode(self.parts[-1])):
            return length
        mentions = len(self.parts)
        return (mentions * length - self.shared_tail - 1) // mentions


@dataclass(frozen=True)
class Sites:
    """Where a build holds its prefix. `texts` has the bytes of other text before each mention."""

    built_for: str
    now_at: str
    movable: bool
    texts: dict[str, list[int]]
    binaries: dict[str, list[Slot]]
    links: list[str]

    def to_json(self) -> dict[str, Any]:
        return {"format": SITES_FORMAT, **asdict(self)}

    @property
    def room(self) -> int:
        """Every prefix of up to this many bytes fits."""
        length = len(os.fsencode(self.built_for))
        slots = (slot for slots in self.binaries.values() for slot in slots)
        return min((slot.room(length) for slot in slots), default=length)


def find_sites(root: Path, prefix: Path, *, names: Iterable[str] | None = None) -> Sites:
    """Where the files under `root`, or just those in `names`, mention `prefix`."""
    needle = bytes(prefix)
    mention = _mention_pattern(needle, _GNU_FOLDERS | {path.name for path in root.iterdir()})
    sites = Sites(str(prefix), str(prefix), True, {}, {}, [])
    for name in sorted(files_under(root) if names is None else names):
        path = root / name
        if path.is_symlink() and names is None:
            if path.readlink().is_relative_to(prefix):
                sites.links.append(name)
        elif not name.startswith(_NEVER_HOLDS_THE_PREFIX) and needle in (data := path.read_bytes()):
            starts = [found.start() for found in mention.finditer(data) if _starts_path(found)]
            if starts and b"\0" in data:
                sites.binaries[name] = _slots(data, starts, len(needle))
            elif starts:
                sites.texts[name] = [start - i * len(needle) for i, start in enumerate(starts)]
    return sites


def with_other_prefix(text: str, prefix: str, other: str) -> str:
    """For a text that has no sites, such as a user's line."""
    mention = _mention_pattern(os.fsencode(prefix), _GNU_FOLDERS)
    new = os.fsencode(other)
    return os.fsdecode(
        mention.sub(lambda at: new if _starts_path(at) else at[0], os.fsencode(text))
    )


def _mention_pattern(prefix: bytes, folders: set[str]) -> re.Pattern[bytes]:
    """With the prefix /usr/local, /usr/local/lib is ours and /usr/local/cuda is not."""
    ours = b"|".join(re.escape(os.fsencode(name)) for name in sorted(folders))
    in_our_folder = rb"/+(?:%b)(?!%b)" % (ours, _NAME_BYTE)
    alone = rb"/*(?!/|%b)" % _NAME_BYTE
    return re.compile(rb"%b(?=%b|%b)" % (re.escape(prefix), in_our_folder, alone))


def _starts_path(found: re.Match[bytes]) -> bool:
    """Not the tail of a longer path, such as /home/me/opt/mpi for the prefix /opt/mpi."""
    before = found.string[max(0, found.start() - 256) : found.start()]
    return not re.search(rb"/%b+\Z" % _NAME_BYTE, before)


def _slots(data: bytes, starts: list[int], length: int) -> list[Slot]:
    by_end: dict[int, list[int]] = {}
    for start in starts:
        end = data.find(b"\0", start)
        by_end.setdefault(len(data) if end < 0 else end, []).append(start)
    references = inner_references(data, [(group[0], end) for end, group in by_end.items()])
    slots = []
    for end, group in by_end.items():
        stops = [*group[1:], end]
        parts = [data[start + length : stop] for start, stop in zip(group, stops, strict=True)]
        # Where references cannot be traced, all after the prefix counts as shared.
        shared = len(parts[-1]) if references is None else end - references.get(group[0], end)
        slots.append(Slot(group[0], [os.fsdecode(part) for part in parts], shared))
    return slots


def check_fits(sites: Sites, prefix: Path) -> None:
    """Raises UsageError, before any file is touched."""
    if str(prefix) == sites.now_at:
        return
    fix = f"install it at {sites.now_at}, or build it again: builds now fit any prefix"
    if not sites.movable:
        raise UsageError(f"this build uses other things in {sites.now_at}", fix=fix)
    slots = (slot for slots in sites.binaries.values() for slot in slots)
    too_long = len(bytes(prefix)) > len(os.fsencode(sites.built_for))
    # One past the room still fits if it happens to end as the old one did.
    if too_long or any(_filled(slot, sites.built_for, prefix) is None for slot in slots):
        if sites.room < len("/x"):
            raise UsageError(f"this build has no room for a prefix but {sites.now_at}", fix=fix)
        raise UsageError(
            f"this build has room for a prefix of {sites.room} bytes, "
            f"and {prefix} takes {len(bytes(prefix))}",
            fix=f"choose a prefix of up to {sites.room} bytes, {fix}",
        )


def _filled(slot: Slot, built_for: str, prefix: Path) -> bytes | None:
    """The slot's new bytes: as many as before, and with the shared tail in its old place."""

    def spelled(start: bytes) -> bytes:
        return b"".join(start + os.fsencode(part) for part in slot.parts)

    old, new = spelled(os.fsencode(built_for)), spelled(bytes(prefix))
    head = len(old) - slot.shared_tail
    if len(new) < head:
        return new.ljust(head, b"\0") + old[head:]
    # No room to end the string early. Extra slashes keep its length and mean the same path.
    room = len(os.fsencode(built_for))
    padded = (spelled(bytes(prefix).ljust(room, b"/")), spelled(bytes(prefix).rjust(room, b"/")))
    return next((text for text in padded if text.endswith(old[head:])), None)


def move(root: Path, sites: Sites, prefix: Path) -> Sites:
    """Rewrite the files under `root`, in place, for `prefix`."""
    check_fits(sites, prefix)
    if str(prefix) == sites.now_at:
        return sites
    old_length = len(os.fsencode(sites.now_at))
    for name, gaps in sites.texts.items():
        data = bytearray((root / name).read_bytes())
        for index, gap in reversed(list(enumerate(gaps))):
            start = gap + index * old_length
            data[start : start + old_length] = bytes(prefix)
        _overwrite(root / name, data)
    for name, slots in sites.binaries.items():
        data = bytearray((root / name).read_bytes())
        for slot in slots:
            text = _filled(slot, sites.built_for, prefix) or b""
            data[slot.offset : slot.offset + len(text)] = text
        _overwrite(root / name, data)
    for link in (root / name for name in sites.links):
        target = prefix / link.readlink().relative_to(sites.now_at)
        link.unlink()
        link.symlink_to(target)
    return replace(sites, now_at=str(prefix))


def _overwrite(path: Path, data: bytearray) -> None:
    # A new file, since the old one may be read-only or share its bytes with a hard link.
    mode = path.stat().st_mode
    path.unlink()
    with writing_to(path):
        path.write_bytes(data)
    path.chmod(mode)
