"""The table of known source files, and which versions of Open MPI can be built."""

import re
from dataclasses import dataclass
from typing import Any

from ompibuild.errors import UsageError
from ompibuild.openmpi.series import supported_releases, why_unsupported
from ompibuild.support.saved import table_beside
from ompibuild.support.versions import parse_version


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


def table() -> dict[str, Any]:
    return table_beside(__file__, "releases.toml")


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
    return sorted(found, key=parse_version)


def default_version(project: Project = OPEN_MPI, *, debian: bool = False) -> str:
    if project is OPEN_MPI and not debian:
        return str(table()["default"])
    return versions(project, debian=debian)[-1]


def was_default(release: Release) -> bool:
    """Whether some ompibuild takes this file when no release is named."""
    earlier = () if release.debian else table()["earlier_defaults"]
    return release.version in (default_version(debian=release.debian), *earlier)


def version_in(name: str, project: Project = OPEN_MPI) -> str:
    """The version that a release's file or folder name shows, or ""."""
    found = re.match(project.name + r"[-_]v?(\d{1,4}\.\d{1,4}\.\d{1,4})(?!\d)", name, re.ASCII)
    return found[1] if found else ""


def named_version(text: str) -> str:
    """The release that --version names."""
    found = re.fullmatch(r"v?(\d{1,4}(?:\.\d{1,4}){0,2})", text.strip().lower(), re.ASCII)
    listed = versions(OPEN_MPI, debian=False)
    if not found:
        fix = f"name one such as {default_version()}; for a prerelease or a snapshot, use --tarball"
        raise UsageError(f"--version {text.strip()[:40]!r} is not a release number", fix=fix)
    version = str(parse_version(found[1]))
    if series := [release for release in listed if release.startswith(f"{version}.")]:
        best = default_version() if default_version() in series else series[-1]
        fix = f"name one of its releases, such as --version {best}"
        raise UsageError(f"--version {version} names a series, not a release", fix=fix)
    require_supported(version)
    return version


def require_supported(version: str) -> None:
    """The one place that refuses a release which ompibuild cannot build."""
    if reason := why_unsupported(version):
        fix = f"take {supported_releases()}, such as --version {default_version()}"
        raise UsageError(f"Open MPI {version} is not supported: {reason}", fix=fix)
