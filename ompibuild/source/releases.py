"""The table of known source files, and which versions of Open MPI can be built."""

import functools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ompibuild.errors import UsageError
from ompibuild.tables import read_toml

SUPPORTED = "4.1.x, or 5.0.x from 5.0.2 on"


@dataclass(frozen=True)
class Project:
    name: str
    title: str
    site: str
    folder_digits: int  # how much of the version names a release's folder on the site

    def folder(self, version: str) -> str:
        return "v" + ".".join(version.split(".")[: self.folder_digits])


OPEN_MPI = Project("openmpi", "Open MPI", "https://download.open-mpi.org/release/open-mpi", 2)
UCX = Project("ucx", "UCX", "https://github.com/openucx/ucx/releases/download", 3)


@dataclass(frozen=True)
class Release:
    """One file of one version. `sha256` is None for a version newer than the table."""

    name: str
    version: str
    sha256: str | None
    debian: bool = False


@functools.cache
def table() -> dict[str, Any]:
    return read_toml(Path(__file__).with_name("releases.toml"))


def known(project: Project) -> list[Release]:
    return [
        Release(name, version_in(name, project), sha256, debian=maker == "debian")
        for maker, files in table()[project.name].items()
        for name, sha256 in files.items()
    ]


def with_hash(sha256: str | None) -> Release | None:
    return next((release for release in known(OPEN_MPI) if release.sha256 == sha256), None)


def with_name(name: str) -> Release | None:
    return next((release for release in known(OPEN_MPI) if release.name == name), None)


def versions(project: Project, *, debian: bool) -> list[str]:
    """Oldest first."""
    found = {release.version for release in known(project) if release.debian == debian}
    return sorted(found, key=_numbers)


def version_in(name: str, project: Project = OPEN_MPI) -> str:
    """The version that a release's file or folder name shows, or ""."""
    found = re.match(project.name + r"[-_]v?(\d{1,4}\.\d{1,4}\.\d{1,4})(?!\d)", name, re.ASCII)
    return found[1] if found else ""


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


def named_version(text: str) -> str:
    """The release that --version names."""
    found = re.fullmatch(r"v?(\d{1,4}(?:\.\d{1,4}){0,2})", text.strip().lower(), re.ASCII)
    listed = versions(OPEN_MPI, debian=False)
    if not found:
        raise UsageError(
            f"--version {text.strip()[:40]!r} is not a release number",
            fix=f"name one such as {listed[-1]}; for a prerelease or a snapshot, use --tarball",
        )
    version = ".".join(map(str, _numbers(found[1])))
    if series := [release for release in listed if release.startswith(f"{version}.")]:
        raise UsageError(
            f"--version {version} names a series, not a release",
            fix=f"--version {series[-1]} is its newest known release",
        )
    require_supported(version)
    return version


def require_supported(version: str) -> None:
    numbers = _numbers(version)
    if numbers[:2] == (4, 1) or (5, 0, 2) <= numbers < (5, 1):
        return
    if numbers[:2] == (5, 0):
        reason = "its libmpi links to the NVIDIA driver, so nothing runs on a node without one"
    elif numbers < (4, 1):
        reason = "series before 4.1 are retired, and are configured and launched differently"
    else:
        reason = "ompibuild does not know how that series is configured and checked"
    raise UsageError(
        f"Open MPI {version} is not supported: {reason}",
        fix=f"take {SUPPORTED}, such as --version {versions(OPEN_MPI, debian=False)[-1]}",
    )
