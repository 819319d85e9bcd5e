"""Our own patches to Open MPI, from patches/patches.toml."""

import functools
from dataclasses import dataclass, field
from pathlib import Path

from ompibuild.records.reader import convert
from ompibuild.support.saved import parse_toml
from ompibuild.support.versions import within

# Beside the table, each patch has a folder with hooks.patch and our own files.
FOLDER = Path(__file__).with_name("patches")


@dataclass(frozen=True, kw_only=True)
class BuiltinPatch:
    name: str
    mends: str  # the fault, in words for users
    needs: list[str] = field(default_factory=list)  # patches that come before it
    releases: str  # those that have the fault, as a range


@functools.cache
def all_patches() -> list[BuiltinPatch]:
    """In the order in which they are applied."""
    rows = parse_toml((FOLDER / "patches.toml").read_text(encoding="utf-8"))
    return [convert({"name": name, **row}, BuiltinPatch) for name, row in rows.items()]


def patches_for(version: str) -> list[BuiltinPatch]:
    return [patch for patch in all_patches() if within(version, patch.releases)]
