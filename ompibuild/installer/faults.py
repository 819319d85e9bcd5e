"""What install has to say of the faults that stay in a prefix."""

import shlex
from collections.abc import Iterable

from ompibuild.build.builtin_patches import BuiltinPatches
from ompibuild.build.dependencies.defaults import keeps_stack
from ompibuild.build.options import InstallOptions
from ompibuild.openmpi.patch_table import all_patches
from ompibuild.records.check import Check
from ompibuild.records.manifest import Build
from ompibuild.source import releases
from ompibuild.source.packages import why_unfit_here

_UCC_BREAKS = "UCC makes some correct programs hang, crash or give wrong sums"
_NO_UCX = "without UCX, windows fail on GPU buffers"


def left_out_warning(build: Build) -> Check | None:
    if not (left_out := build.left_out_patches):
        return None
    detail = (
        f"{len(left_out)} of ompibuild's {len(left_out) + len(build.builtin_patches)} patches did "
        f"not fit this source. Unless it mends them itself, these faults stay:"
    )
    fix = f"take --version {releases.default_version()} with no --patch, where all of them fit"
    return Check("known-fault", "warn", _listed(detail, _faults_without(left_out)), fix)


def upgrade_warning(options: InstallOptions, build: Build) -> Check | None:
    """For a repeated install: the faults that the prefix has kept, and a new install lacks."""
    faults, flags = _faults_without(_patches_to_gain(build)), []
    if faults and _is_untried_release(build):
        flags += ["--version", releases.default_version()]
    # The recipe of an unpatched install may name a UCC that nobody chose.
    if "ucc" in build.dependencies and (faults or "ucc" not in options.dependencies):
        faults.append(_UCC_BREAKS)
        flags += ["--ucc", "no"]
    if keeps_stack(options) and not (
        build.dependencies.keys() & {"ucx", "ofi"} or why_unfit_here()
    ):
        faults.append(_NO_UCX)
        flags += ["--ucx", "prebuilt"]
    if not faults:
        return None
    detail = _listed("this install was left as it is, with faults that a new one lacks:", faults)
    return Check("known-fault", "warn", detail, _upgrade_command(options, flags))


def _patches_to_gain(build: Build) -> list[str]:
    """Those that no ompibuild has tried on it, and those that have changed since."""
    today = {} if build.stock else BuiltinPatches.of_release(build.version).hashes
    return [
        name
        for name, sha256 in today.items()
        if build.builtin_patches.get(name) != sha256 and name not in build.left_out_patches
    ]


def _is_untried_release(build: Build) -> bool:
    """Whether it is a plain release on which our patches have not been tested."""
    tested = (releases.default_version(), releases.default_version(debian=True))
    plain = releases.with_hash(build.source.get("sha256")) and not build.patches
    return bool(plain) and build.version not in tested


def _upgrade_command(options: InstallOptions, flags: list[str]) -> str:
    words = ["ompibuild", "install", "--recipe", str(options.prefix), "--replace", *flags]
    words += ["--sudo"] * options.sudo + ["--offline"] * options.source.offline
    for flag, folder in (("--cache-dir", options.cache_dir), ("--build-dir", options.build_dir)):
        words += [flag, str(folder)] if folder else []
    return shlex.join(words)


def _faults_without(names: list[str]) -> list[str]:
    """A pack may name a patch that this ompibuild does not know."""
    mends = {patch.name: patch.mends for patch in all_patches()}
    return [f"{name}: {mends[name]}" if name in mends else name for name in names]


def _listed(heading: str, lines: Iterable[str]) -> str:
    return "\n    ".join([heading, *lines])
