"""Give an install's users the commands ompibuild and ompibuild-python, and not our `python`."""

import importlib
import os
import stat
import sys
from collections.abc import Mapping
from pathlib import Path

from ompibuild.records.check import Check
from ompibuild.support.process import shell_line

COMMANDS_FOLDER = Path(__file__).with_name("bin")
PYTHON_VARIABLE = "OMPIBUILD_PYTHON"
LIBRARIES_VARIABLE = "OMPIBUILD_PYTHON_LIBS"
_EXTRAS = {"plot": "matplotlib", "cuda12": "cupy-cuda12x", "cuda13": "cupy-cuda13x"}
_MODULES_WITH_LIBRARIES = ("bz2", "ctypes", "lzma", "ssl", "zlib")


def python_library_folders(env: Mapping[str, str]) -> list[str]:
    """A Python from a site's module may find libpython and the like only by LD_LIBRARY_PATH."""
    if not (folders := [each for each in env.get("LD_LIBRARY_PATH", "").split(":") if each]):
        return []
    for name in _MODULES_WITH_LIBRARIES:
        importlib.import_module(name)
    mappings = os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines()
    in_use = {Path(line.split(maxsplit=5)[-1]).parent for line in mappings}
    return [*dict.fromkeys(each for each in folders if Path(each).resolve() in in_use)]


def out_of_others_reach(prefix: Path) -> Check | None:
    """A warning where other users can use the install, and not the commands that come with it."""
    needed = (COMMANDS_FOLDER, Path(sys.prefix), Path(sys.executable))
    closed = [found for path in needed if (found := _closed_to_others(path))]
    if not closed or _closed_to_others(prefix):
        return None
    from importlib.metadata import distributions  # slow, and env has no need of it

    venv = prefix.parent / "ompibuild-venv"
    extras = [extra for extra, package in _EXTRAS.items() if any(distributions(name=package))]
    project = f".[{','.join(extras)}]" if extras else "."
    create = shell_line(["/usr/bin/python3", "-m", "venv", venv])
    install = shell_line([venv / "bin/pip", "install", project])
    return Check(
        "commands",
        "warn",
        f"other users will get no working ompibuild command, since they cannot read {closed[0]}",
        "install ompibuild where they can, with a Python that they can run, and repeat this "
        f"command from there. In a clone: {create} && {install}",
    )


def _closed_to_others(path: Path) -> Path | None:
    """The outermost part of the path that is for its owner alone."""
    parts = (*reversed(path.resolve().parents), path.resolve())
    return next((p for p in parts if not p.stat().st_mode & (stat.S_IXGRP | stat.S_IXOTH)), None)
