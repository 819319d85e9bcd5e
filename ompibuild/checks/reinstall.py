"""The install command that mends a finding."""

import shlex
from pathlib import Path

from ompibuild.records.manifest import Build
from ompibuild.source.packages import why_unfit_here
from ompibuild.source.releases import default_version


def reinstall_command(prefix: Path, build: Build, *, with_ucx: bool = False) -> str:
    """The same install again, or `with_ucx` the same on the prebuilt UCX."""
    words = ["ompibuild", "install", "--recipe", str(prefix), "--replace"]
    if with_ucx:
        words += ["--ucx", "prebuilt", *["--ofi", "no"] * ("ofi" in build.dependencies)]
    return shlex.join(words)


def upgrade_command(prefix: Path, build: Build) -> str:
    """One that gives the prefix all our patches and UCX, and keeps its other choices if it can."""
    if build.left_out_patches:  # its recipe would ask for the same again
        return shlex.join(["ompibuild", "install", "--prefix", str(prefix), "--replace"])
    words = ["--no-stock"] * build.stock
    if build.version not in (default_version(), default_version(debian=True)):
        words += ["--version", default_version()]
    if "ucc" in build.dependencies:
        words += ["--ucc", "no"]
    if build.dependencies.keys().isdisjoint(("ucx", "ofi")) and not why_unfit_here():
        words += ["--ucx", "prebuilt"]
    return " ".join([reinstall_command(prefix, build), *words])
