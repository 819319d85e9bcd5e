"""The cache's downloads/ and cuda-headers/ folders: names, notes, locks and what may be removed.

Every name there starts with a key of 16 hexadecimal digits, which tells our files from other
people's. No note holds a path of the cache, so a cache can be copied anywhere.
"""

import errno
import fcntl
import json
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ompibuild.errors import UsageError
from ompibuild.events import Reporter
from ompibuild.files import write_json
from ompibuild.locks import locked

DOWNLOADS = "downloads"
CUDA_HEADERS = "cuda-headers"
KEY_DIGITS = 16
NOTE_FORMAT = 1

_OUR_NAME = re.compile(rf"[0-9a-f]{{{KEY_DIGITS}}}(-[\w.+-]+|\.json|\.lock)", re.ASCII)
_held: dict[Path, int] = {}


def slot(folder: Path, key: str, name: str) -> Path:
    plain_name = re.sub(r"[^\w.+-]", "_", name, flags=re.ASCII)[-100:]
    return folder / f"{key[:KEY_DIGITS]}-{plain_name}"


def _note_file(cache: Path, key: str) -> Path:
    return cache / DOWNLOADS / f"{key[:KEY_DIGITS]}.json"


def read_note(cache: Path, key: str) -> dict[str, str]:
    """What an earlier run found out. Empty if there is no readable note."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        note = json.loads(_note_file(cache, key).read_bytes())
        if note["format"] == NOTE_FORMAT:
            return {name: value for name, value in note.items() if isinstance(value, str)}
    return {}


def write_note(cache: Path, key: str, **facts: str) -> None:
    (cache / DOWNLOADS).mkdir(parents=True, exist_ok=True)
    write_json(_note_file(cache, key), {"format": NOTE_FORMAT, **facts})


@contextmanager
def writing(place: Path, what: str, reporter: Reporter) -> Iterator[None]:
    """Take turns with other runs that want to fill the same slot."""
    with ExitStack() as stack:
        try:
            lock_file = place.with_name(f"{place.name[:KEY_DIGITS]}.lock")
            stack.enter_context(locked(lock_file, what, reporter))
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
                raise
            raise UsageError(
                f"the cache lacks {what}, and you cannot write to {place.parent}",
                fix="name a folder of your own with --cache-dir, "
                "or ask the cache's owner to run `ompibuild fetch`",
            ) from None
        yield


def hold(place: Path) -> None:
    """Mark a file or folder as in use until this process ends. Needs no write access."""
    if place in _held:
        os.close(_held.pop(place))
    with suppress(OSError):  # Some cluster file systems have no locks.
        _held[place] = os.open(place, os.O_RDONLY)
        fcntl.flock(_held[place], fcntl.LOCK_SH)


def _in_use(place: Path) -> bool:
    try:
        descriptor = os.open(place, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    finally:
        os.close(descriptor)
    return False


def entries(cache: Path) -> list[Path]:
    """The files and folders that ompibuild wrote here and that no run is using."""
    ours = [
        place
        for folder in (DOWNLOADS, CUDA_HEADERS)
        for place in sorted((cache / folder).glob("*"))
        if _OUR_NAME.fullmatch(place.name) and not place.is_symlink()
    ]
    busy = {place.name[:KEY_DIGITS] for place in ours if _in_use(place)}
    return [place for place in ours if place.name[:KEY_DIGITS] not in busy]
