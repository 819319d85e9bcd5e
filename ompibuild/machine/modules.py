"""Environment modules (Lmod or Environment Modules), read from their variables and folders."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from packaging.version import Version

from ompibuild.errors import UsageError
from ompibuild.records.check import Check
from ompibuild.records.manifest import read_manifest
from ompibuild.support.files import read_start
from ompibuild.support.saved import table_beside
from ompibuild.support.versions import parse_version

MODULEFILE_MARKER = "Written by ompibuild module"
_DEEPEST_NAME = 3  # as in nvidia/cuda/12.4


def _is_kind(module: str, *kinds: str) -> bool:
    table = table_beside(__file__, "modules.toml")
    pattern = "|".join(pattern for kind in kinds for pattern in table[kind])
    return any(re.fullmatch(pattern, part, re.IGNORECASE) for part in module.split("/"))


def mpi_module_names() -> list[str]:
    """What sites call their MPI modules."""
    return list(table_beside(__file__, "modules.toml")["mpi"])


def is_mpi_module(module: str) -> bool:
    # Only the first parts count: hdf5/1.14/openmpi is built with an MPI, and is none.
    return _is_kind("/".join(module.split("/")[:-1][:2]) or module, "mpi")


def _modulefiles(env: Mapping[str, str]) -> dict[str, str]:
    names = env.get("LOADEDMODULES", "").split(":")
    files = dict(zip(names, env.get("_LMFILES_", "").split(":"), strict=False))
    return {name: files.get(name, "") for name in names if name}


def loaded_modules(env: Mapping[str, str]) -> list[str]:
    """In the order of loading, without the modules that ompibuild wrote."""
    return [name for name, file in _modulefiles(env).items() if not _is_ours(file)]


def _is_ours(modulefile: str) -> bool:
    return MODULEFILE_MARKER.encode() in read_start(Path(modulefile), 4096)


def modules_needed(prefix: Path) -> list[str]:
    """The build's modules, less those that would bring another MPI along, or need one."""
    manifest = read_manifest(prefix)
    needed, after_mpi = [], False
    for name in manifest.build.modules if manifest else ():
        after_mpi = after_mpi or is_mpi_module(name)
        # What was loaded after an MPI may live under it. Open MPI's own needs never do.
        wanted = not after_mpi or _is_kind(name.partition("/")[0], "cuda", "below_mpi")
        if wanted and not is_mpi_module(name) and not _is_kind(name.partition("/")[0], "bundle"):
            needed.append(name)
    return needed


def modules_for_users(prefix: Path) -> list[str]:
    """Without the Python that ran the build, which would displace a user's own."""
    return [name for name in modules_needed(prefix) if not _is_kind(name, "python")]


def _opening_our_tree(env: Mapping[str, str]) -> list[str]:
    """The loaded modules without which, in a hierarchy, ompibuild's module would be gone."""
    opening: list[str] = []
    for name, file in _modulefiles(env).items():
        if _is_ours(file):
            return opening
        if re.search(rb"MODULEPATH|module\s+use", read_start(Path(file))):
            opening.append(name)
    return []


def compare_with_build(prefix: Path, env: Mapping[str, str]) -> Check | None:
    """A warning if a module of the build is missing, or a compiler, CUDA or MPI was added."""
    try:
        if not read_manifest(prefix):
            return None
        needed = modules_for_users(prefix)
    except UsageError as error:
        return Check("modules", "warn", error.message, error.fix)
    loaded = loaded_modules(env)
    missing = [name for name in needed if name not in loaded]
    others = (name for name in loaded if name not in needed)
    added = [name for name in others if is_mpi_module(name) or _is_kind(name, "cuda", "toolchain")]
    if not missing and not added:
        return None
    differences = [("not loaded", missing), ("loaded now but not part of the build", added)]
    parents = [name for name in added if name in _opening_our_tree(env)]
    commands = [("unload", [name for name in added if name not in parents]), ("load", missing)]
    steps = [f"module {verb} {shlex.join(names)}" for verb, names in commands if names]
    fixes = ["; ".join(steps)] if steps else []
    if parents:
        fixes.append(
            f"this MPI's module goes with {' '.join(parents)}, so keep that loaded "
            "and repeat the install with --replace"
        )
    return Check(
        "modules",
        "warn",
        "the loaded modules differ from the build's; "
        + "; ".join(f"{what}: {' '.join(names)}" for what, names in differences if names),
        "\n".join(fixes),
    )


def available_cuda_modules(env: Mapping[str, str]) -> list[str]:
    """The CUDA modules on MODULEPATH, the newest first."""
    roots = [Path(root) for root in env.get("MODULEPATH", "").split(":") if root]
    return sorted({name for root in roots for name in _cuda_modules(root)}, key=_age, reverse=True)


def _cuda_modules(folder: Path, above: tuple[str, ...] = ()) -> Iterator[str]:
    try:
        entries = list(os.scandir(folder))
    except OSError:
        return
    for entry in entries:
        if entry.name.startswith(".") or entry.name.endswith("~") or entry.name == "default":
            continue
        parts = (*above, entry.name.removesuffix(".lua"))
        is_cuda = _is_kind("/".join(parts), "cuda")
        if os.path.isdir(entry):  # noqa: PTH112 (False for a link that we may not follow)
            if len(parts) < _DEEPEST_NAME and (is_cuda or not above):
                yield from _cuda_modules(Path(entry), parts)
        elif os.path.isfile(entry) and _is_kind("/".join(above) or parts[0], "cuda"):  # noqa: PTH113
            yield "/".join(parts)


def _age(module: str) -> tuple[bool, Version, str]:
    # The HPC SDK is numbered by year, so plain toolkits go first.
    version = module.rpartition("/")[2]
    return "cuda" in module.lower(), parse_version(version), module
