"""Our own patches to Open MPI, from patches/patches.toml."""

import functools
from dataclasses import dataclass, field

from ompibuild.records.reader import convert
from ompibuild.support.saved import table_beside
from ompibuild.support.versions import within


@dataclass(frozen=True, kw_only=True)
class BuiltinPatch:
    name: str
    mends: str  # the fault, in words for users
    needs: list[str] = field(default_factory=list)  # patches that come before it
    releases: str  # those that have the fault, as a range


@functools.cache
def all_patches() -> list[BuiltinPatch]:
    """In the order in which they are applied."""
    rows = table_beside(__file__, "patches/patches.toml")
    return [convert({"name": name, **row}, BuiltinPatch) for name, row in rows.items()]


def patches_for(version: str) -> list[BuiltinPatch]:
    return [patch for patch in all_patches() if within(version, patch.releases)]
