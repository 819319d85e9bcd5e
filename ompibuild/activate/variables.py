"""The variables that put an install to use: one description for shells and modulefiles.

There is no LD_LIBRARY_PATH among them. Programs find the libraries by their run path, and on the
loader's path the bundled libevent and hwloc would shadow the system's for every program.
"""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ompibuild.activate.commands import (
    COMMANDS_FOLDER,
    LIBRARIES_VARIABLE,
    PYTHON_VARIABLE,
    python_library_folders,
)
from ompibuild.errors import UsageError
from ompibuild.openmpi.layout import libmpi_of
from ompibuild.openmpi.moved_folders import USUAL, misleading_variables
from ompibuild.records.manifest import MANIFEST_PATH, PKGCONFIG_PATH

SYSTEM_PREFIX = Path("/usr")
MPI4PY_ABI = "MPI4PY_MPIABI"
_OWN_STUB = "share/ompibuild/stubs/libcuda.so"


@dataclass(frozen=True)
class Variable:
    """With `keeps_default`, an unset list gets an empty last entry: the system's own folders."""

    name: str
    action: Literal["set", "prepend", "append", "unset"]
    value: str = ""
    keeps_default: bool = False


def variables_for(prefix: Path, env: Mapping[str, str]) -> list[Variable]:
    libmpi = libmpi_of(prefix, env)
    for path in (prefix, libmpi):
        _refuse_unlistable(path)
    # A modulefile is loaded in other shells than this one.
    misleading = [
        *(USUAL if (prefix / MANIFEST_PATH).is_file() else ()),
        *misleading_variables(prefix, env),
    ]
    return [
        *_search_lists(prefix),
        *_lists_for_stub(prefix / _OWN_STUB),
        *_commands(env),
        Variable("MPI_HOME", "set", str(prefix)),
        Variable("MPI4PY_LIBMPI", "set", str(libmpi)),
        # While this is set, mpi4py ignores MPI4PY_LIBMPI.
        Variable(MPI4PY_ABI, "unset"),
        *(Variable(name, "unset") for name in dict.fromkeys(misleading)),
    ]


def _commands(env: Mapping[str, str]) -> list[Variable]:
    """At the end of PATH, so that a user's own ompibuild wins."""
    folders = ":".join(python_library_folders(env))
    return [
        Variable("PATH", "append", str(COMMANDS_FOLDER)),
        Variable(PYTHON_VARIABLE, "set", sys.executable),
        *([Variable(LIBRARIES_VARIABLE, "set", folders)] if folders else []),
    ]


def _search_lists(prefix: Path) -> list[Variable]:
    if prefix == SYSTEM_PREFIX:
        return []  # Searched already; in front, /usr/bin would hide a venv's python.
    lists = [Variable("PATH", "prepend", str(prefix / "bin"))]
    if (manuals := prefix / "share/man").is_dir():
        lists.append(Variable("MANPATH", "prepend", str(manuals), keeps_default=True))
    if pkgconfig := _pkgconfig_folder(prefix):
        lists.append(Variable("PKG_CONFIG_PATH", "prepend", str(pkgconfig)))
    return lists


def _lists_for_stub(stub: Path) -> list[Variable]:
    """They let a program link to the driver where neither it nor a toolkit's stub is found."""
    if not stub.is_file():
        return []
    return [
        # CMake tries stubs/ under each folder of PATH, and only after the toolkit's own.
        # CMAKE_LIBRARY_PATH would put ours before that one, which may be newer.
        Variable("PATH", "append", str(stub.parents[1])),
        # The linker searches this by itself, so CMake leaves it out of the run path.
        Variable("LIBRARY_PATH", "append", str(stub.parent)),
    ]


def _pkgconfig_folder(prefix: Path) -> Path | None:
    """A folder that holds Open MPI's .pc files and no others."""
    if (ours := prefix / PKGCONFIG_PATH).is_dir():
        return ours
    for folder in (prefix / "lib/pkgconfig", prefix / "lib64/pkgconfig"):
        names = [file.name for file in folder.glob("*.pc")]
        if names and all(name.startswith(("ompi", "orte", "oshmem")) for name in names):
            return folder
    return None


def _refuse_unlistable(path: Path) -> None:
    if any(character == ":" or character < " " for character in str(path)):
        raise UsageError(
            f"{str(path)!r} holds a colon or a control character, so it cannot go in a search path",
            fix="make a link to the install under a plain name, and give that as --prefix",
        )
