"""Where an Open MPI keeps its programs and its library."""

import platform
from collections.abc import Mapping
from pathlib import Path

from ompibuild import process
from ompibuild.errors import MissingError

LIBMPI = "libmpi.so.40"
_ASK_SECONDS = 30


def tool_of(prefix: Path, name: str) -> Path:
    """Debian's plain names belong to whichever MPI its alternatives choose."""
    own = prefix / "bin" / f"{name}.openmpi"
    return own if own.exists() else prefix / "bin" / name


def libmpi_of(prefix: Path, env: Mapping[str, str]) -> Path:
    patterns = ("lib", "lib64", f"lib/{platform.machine()}-linux-gnu", "lib/*-linux-gnu*")
    for pattern in patterns:
        for library in sorted(prefix.glob(f"{pattern}/{LIBMPI}")):
            if library.is_file():
                return library
    argv = [str(tool_of(prefix, "ompi_info")), "--path", "libdir", "--parsable"]
    answer = process.run(argv, env=env, timeout=_ASK_SECONDS, split_stderr=True).output
    library = Path(answer.strip().removeprefix("path:libdir:").strip('"')) / LIBMPI
    if library.resolve().is_relative_to(prefix.resolve()) and library.is_file():
        return library
    raise MissingError(
        f"{prefix} holds no {LIBMPI}",
        fix="name an Open MPI 4.1 or 5.0 with shared libraries, or: ompibuild install --prefix DIR",
    )
