"""Uninstall, and free build trees and caches. Only what ompibuild wrote is ever removed."""

import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from ompibuild import installs
from ompibuild.build import build_cache
from ompibuild.build.placing import SAVED_FOLDER, changed_and_missing
from ompibuild.build.prefix import Prefix, claimed
from ompibuild.build.workspace import is_private, size_of
from ompibuild.errors import OmpibuildError, UsageError
from ompibuild.events import Reporter
from ompibuild.files import remove_tree
from ompibuild.locks import locked
from ompibuild.manifest import MANIFEST_PATH, read_manifest
from ompibuild.running import preload
from ompibuild.source import cache as source_cache

_WORK_NAME = re.compile(r"[0-9a-f]{16}")


@dataclass(frozen=True)
class Uninstalled:
    removed: int
    kept: list[str]
    replaced_files: Path | None


def uninstall(prefix: Prefix, reporter: Reporter) -> Uninstalled:
    with prefix.exclusive(reporter):
        manifest = read_manifest(prefix.path)
        if not manifest:
            raise UsageError(
                f"ompibuild has installed nothing in {prefix.path}",
                evidence=[f"there is no {MANIFEST_PATH} in it"],
                fix="`ompibuild list` shows your installs",
            )
        changed, missing = changed_and_missing(prefix.path, manifest)
        names = sorted(manifest.files.keys() - {*changed, *missing})
        prefix.change(
            "remove", {"names": [*names, MANIFEST_PATH], "folders": manifest.created_folders}
        )
        installs.forget(prefix.path, prefix.env)
    saved = prefix.path / SAVED_FOLDER
    return Uninstalled(len(names), changed, saved if saved.is_dir() else None)


def clean(
    scratch: Path, cache: Path, env: Mapping[str, str], reporter: Reporter, *, dry_run: bool
) -> Iterator[tuple[Path, int]]:
    """Yields each thing removed, with its size. What another run is using stays."""
    for path, guard in _removable(scratch, cache, env, reporter):
        try:
            with guard:
                size = size_of(path)
                if dry_run:
                    pass
                elif path.is_dir():
                    remove_tree(path)
                else:
                    path.unlink()
        except OmpibuildError:
            reporter.note(f"keeping {path}: another ompibuild is using it")
        else:
            yield path, size


def _removable(
    scratch: Path, cache: Path, env: Mapping[str, str], reporter: Reporter
) -> Iterator[tuple[Path, AbstractContextManager[None]]]:
    if scratch.exists() and is_private(scratch):
        for work in sorted(scratch.iterdir()):
            if _WORK_NAME.fullmatch(work.name):
                yield work, claimed(work.name, str(work), env)
    for key, pack in build_cache.entries(cache):
        yield pack, locked(build_cache.lock_file(cache, key), str(pack), reporter, wait=False)
    for path in (*source_cache.entries(cache), *preload.cached_libraries(cache)):
        yield path, nullcontext()
