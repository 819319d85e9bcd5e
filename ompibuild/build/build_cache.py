"""Finished builds, kept as packs named KEY-PREFIXID.pack."""

import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ompibuild.build.spec import PADDED_PREFIX, BuildSpec
from ompibuild.errors import UsageError
from ompibuild.events import Reporter
from ompibuild.prefix.needs import what_lacks
from ompibuild.prefix.packs import Pack, read_pack, write_pack
from ompibuild.prefix.placing import digests
from ompibuild.prefix.relocate import check_fits
from ompibuild.support.files import fingerprint
from ompibuild.support.locks import locked

# The second form is what files.atomic_writer leaves in a power cut.
_OUR_NAME = re.compile(r"\.?([0-9a-f]{16})-[0-9a-f]{16}\.pack(\.\w+\.part)?")


def _folder(cache: Path) -> Path:
    return cache / "builds"


def lock_file(cache: Path, key: str) -> Path:
    return _folder(cache) / f".{key}.lock"


@contextmanager
def turn_to_build(cache: Path, key: str, reporter: Reporter) -> Iterator[None]:
    """A second run with the same inputs waits here, and then finds the first one's build."""
    with ExitStack() as held:
        with suppress(OSError):  # a cache that cannot be written can still be read
            held.enter_context(locked(lock_file(cache, key), "the same build", reporter))
        yield


def packs_of(cache: Path, key: str) -> list[Path]:
    return sorted(_folder(cache).glob(f"{key}-*.pack"))


def _padded_pack(cache: Path, key: str) -> Path:
    return _folder(cache) / f"{key}-{fingerprint(PADDED_PREFIX)}.pack"


def usable_packs(
    cache: Path, spec: BuildSpec, env: Mapping[str, str], reporter: Reporter, *, relocatable: bool
) -> Iterator[Pack]:
    """Today's first. With `relocatable`, none that an earlier release made for one prefix."""
    todays = _padded_pack(cache, spec.key)
    for path in sorted(packs_of(cache, spec.key), key=lambda path: path != todays):
        try:
            pack = read_pack(path)
            check_fits(pack.sites, spec.prefix)
        except UsageError as error:
            reporter.note(f"not using a cached build: {error.message}")
            continue
        if lacking := what_lacks(pack.build, pack.needs, env):
            reporter.note(f"not using a cached build: {'; '.join(lacking)}")
        elif pack.build.key == spec.key and (pack.build.relocatable or not relocatable):
            yield pack


def store(cache: Path, spec: BuildSpec, root: Path) -> Path:
    path = _padded_pack(cache, spec.key)
    write_pack(root, spec.describe(), digests(root), path, "gz")
    return path


def entries(cache: Path) -> Iterator[tuple[str, Path]]:
    """Each cached build's key and file, half-written ones included."""
    for path in sorted(_folder(cache).glob("*")):
        if ours := _OUR_NAME.fullmatch(path.name):
            yield ours[1], path
