"""Which installs this user has made, and which one a command should take."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ompibuild.errors import MissingError, UsageError
from ompibuild.files import fingerprint, write_json
from ompibuild.folders import state_dir
from ompibuild.manifest import MANIFEST_PATH
from ompibuild.process import which

ENTRY_FORMAT = 1


@dataclass(frozen=True)
class Chosen:
    prefix: Path
    reason: str


def _entry(prefix: Path, env: Mapping[str, str]) -> Path:
    # A file for each install, so that two runs never rewrite the same one.
    return state_dir(env) / "installs" / f"{fingerprint(prefix.resolve())}.json"


def remember(prefix: Path, env: Mapping[str, str]) -> None:
    entry = _entry(prefix, env)
    entry.parent.mkdir(parents=True, exist_ok=True)
    write_json(entry, {"format": ENTRY_FORMAT, "prefix": str(prefix)})


def forget(prefix: Path, env: Mapping[str, str]) -> None:
    _entry(prefix, env).unlink(missing_ok=True)


def known_prefixes(env: Mapping[str, str]) -> list[Path]:
    """The installs that are still there, the last one first."""
    found = []
    for entry in (state_dir(env) / "installs").glob("*.json"):
        with suppress(OSError, ValueError, KeyError, TypeError):
            prefix = Path(json.loads(entry.read_bytes())["prefix"])
            if _is_ours(prefix):
                found.append((entry.stat().st_mtime_ns, prefix))
    return [prefix for _, prefix in sorted(found, reverse=True)]


def _is_ours(prefix: Path) -> bool:
    try:
        return (prefix / MANIFEST_PATH).is_file()
    except OSError:
        return False


def choose_prefix(named: Path | None, env: Mapping[str, str]) -> Chosen:
    """The named prefix, else ours on PATH, else the last one installed, else any mpirun's."""
    if named:
        if not any((named / "bin" / tool).exists() for tool in ("ompi_info", "mpirun")):
            raise UsageError(
                f"there is no Open MPI in {named}",
                evidence=[f"{named / 'bin'} holds neither ompi_info nor mpirun"],
                fix="name the folder above bin/; `ompibuild list` shows your installs",
            )
        return Chosen(named, "named by --prefix")
    for folder in map(Path, env.get("PATH", "").split(":")):
        if folder.is_absolute() and folder.name == "bin" and _is_ours(folder.parent):
            return Chosen(folder.parent, "the ompibuild install on PATH")
    if known := known_prefixes(env):
        return Chosen(known[0], "the last one installed")
    if mpirun := which("mpirun", env):
        return Chosen(mpirun.resolve().parent.parent, f"the home of {mpirun}, which is on PATH")
    raise MissingError(
        "found no Open MPI: none was installed by ompibuild, and no mpirun is on PATH",
        fix="ompibuild install --prefix DIR, or name an install with --prefix DIR",
    )
