"""Inspect a site's PMIx, and say whether a release of Open MPI can be built against it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from ompibuild.errors import UsageError
from ompibuild.outcome import Check

# From the VERSION files of Open MPI 5.0 and of the PRRTE in 5.0.7, newest release first.
_OLDEST_PMIX = (("5.0.7", "4.2.4"), ("5.0.0", "4.2.0"))
_INTERNAL_HEADER = "src/util/pmix_argv.h"
_USE_BUNDLED = "leave out --pmix: the bundled PMIx also works under srun --mpi=pmix"


@dataclass(frozen=True)
class Pmix:
    """`internal_headers` is the folder of those that mpirun's source includes, if any."""

    root: Path
    libdir: Path
    version: str
    internal_headers: Path | None


def inspect_pmix(folder: Path) -> Pmix:
    header = folder / "include/pmix_version.h"
    library = next(folder.glob("lib*/libpmix.so"), None) or next(
        folder.glob("lib/*-linux-gnu/libpmix.so"), None
    )
    if not header.is_file() or not library:
        # Debian keeps its PMIx in a folder of its own.
        debian = next(Path("/usr/lib").glob("*-linux-gnu/pmix*/include/pmix_version.h"), None)
        raise UsageError(
            f"there is no PMIx to build against in {folder}",
            evidence=["it needs include/pmix_version.h and lib/libpmix.so"],
            fix=f"use --pmix {debian.parents[1]}" if debian else "name the folder above those",
        )
    text = header.read_text(errors="replace")
    numbers = re.findall(r"#define\s+PMIX_VERSION_(?:MAJOR|MINOR|RELEASE)\s+(\d+)", text)
    internal = folder / "include/pmix"
    return Pmix(
        folder,
        library.parent,
        ".".join(numbers) or "0",
        internal if (internal / _INTERNAL_HEADER).is_file() else None,
    )


def pmix_checks(pmix: Pmix, release: str) -> Iterator[Check]:
    if not release.startswith("5."):
        return
    oldest = next(need for since, need in _OLDEST_PMIX if Version(release) >= Version(since))
    if Version(pmix.version) < Version(oldest):
        detail = (
            f"the PMIx in {pmix.root} is {pmix.version}, "
            f"and the mpirun of Open MPI {release} needs {oldest} or later"
        )
        yield Check("pmix", "fail", detail, f"{_USE_BUNDLED}; or build a 4.1 with --version")
    elif not pmix.internal_headers:
        detail = f"{pmix.root} lacks include/pmix/{_INTERNAL_HEADER}, which mpirun's source needs"
        yield Check("pmix", "fail", detail, f"install PMIx's developer headers, or {_USE_BUNDLED}")
