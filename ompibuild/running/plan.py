"""The mpirun command that `ompibuild run` becomes."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from ompibuild.checks.commands import Command
from ompibuild.checks.launch import Launch, libmpi_of
from ompibuild.errors import UsageError
from ompibuild.process import which


def plan_run(
    launch: Launch, program: Sequence[str], library: Path | None, env: Mapping[str, str]
) -> Command:
    """`library` is preloaded into the ranks, and not into mpirun or its daemons."""
    for_ranks = _rank_variables(launch.prefix, library, env)
    words = [word for item in for_ranks.items() for word in ("-x", "=".join(item))]
    inherited = {name: value for name, value in env.items() if name not in for_ranks}
    return Command(launch.argv([*words, *program], inherited), launch.assignments(env))


def find_program(name: str, env: Mapping[str, str]) -> str:
    """On PATH, then in the working directory.

    Left to itself, mpirun would look in its own folder first, and find another python there.
    """
    if name.startswith("-"):
        raise UsageError(
            f"{name} is an option, where the program should be",
            fix="put ompibuild's options before --; set mpirun's with OMPI_MCA_* variables",
        )
    file = Path(name)
    if "/" not in name and (on_path := which(name, env)):
        return str(on_path)
    if file.is_file() and os.access(file, os.X_OK):
        return name
    if file.is_file():
        fix = f"ompibuild run -- python {name}" if file.suffix == ".py" else f"chmod +x {name}"
        raise UsageError(f"{name} is not executable", fix=fix)
    raise UsageError(f"found no program {name!r}", fix="give its path, or put its folder on PATH")


def _rank_variables(prefix: Path, library: Path | None, env: Mapping[str, str]) -> dict[str, str]:
    variables = {}
    # So that a program linked against another Open MPI loads this one. The system's own folder
    # stays off the path, where it would hide the libraries of loaded modules.
    folders = [] if prefix == Path("/usr") else [str(libmpi_of(prefix, env).parent)]
    if library:
        entry = str(library)
        if " " in entry:  # LD_PRELOAD splits at spaces, and LD_LIBRARY_PATH does not
            entry = library.name
            folders.append(str(library.parent))
        variables["LD_PRELOAD"] = _joined(env.get("LD_PRELOAD"), entry)
        # AddressSanitizer refuses to start behind any preload. This one replaces no allocator.
        variables["ASAN_OPTIONS"] = _joined("verify_asan_link_order=0", env.get("ASAN_OPTIONS"))
    if folders:
        variables["LD_LIBRARY_PATH"] = _joined(*folders, env.get("LD_LIBRARY_PATH"))
    return variables


def _joined(*entries: str | None) -> str:
    return ":".join(filter(None, entries))
