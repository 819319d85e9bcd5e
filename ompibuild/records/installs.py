"""Which installs this user has made, and which one a command should take."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ompibuild.errors import MissingError, UsageError
from ompibuild.events import Reporter
from ompibuild.records.manifest import MANIFEST_PATH, require_inside
from ompibuild.records.reader import read_if_sound
from ompibuild.support.files import absolute, fingerprint, write_json
from ompibuild.support.folders import state_dir
from ompibuild.support.process import which

ENTRY_FORMAT = 1
PREFIX_VARIABLE = "OMPIBUILD_PREFIX"
FIX_IN_A_CLASS = "load your class's module (`module avail` lists them), or ask your teacher"


@dataclass(frozen=True)
class _ListedInstall:
    prefix: Path
    last_folders: list[str] | None = None  # of an uninstall: they go after the manifest

    def __post_init__(self) -> None:
        require_inside(self.last_folders or ())


def _entry_file(prefix: Path, env: Mapping[str, str]) -> Path:
    # A file for each install, so that two runs never rewrite the same one.
    return state_dir(env) / "installs" / f"{fingerprint(prefix.resolve())}.json"


def remember(prefix: Path, env: Mapping[str, str], **more: list[str]) -> None:
    entry = _entry_file(prefix, env)
    entry.parent.mkdir(parents=True, exist_ok=True)
    write_json(entry, {"format": ENTRY_FORMAT, "prefix": str(prefix), **more})


def left_by_uninstall(prefix: Path, env: Mapping[str, str]) -> list[str] | None:
    """The folders that an interrupted uninstall had yet to remove."""
    entry = read_if_sound(_entry_file(prefix, env), _ListedInstall)
    return entry.last_folders if entry else None


def forget(prefix: Path, env: Mapping[str, str]) -> None:
    with suppress(OSError):  # An entry without an install is never shown.
        _entry_file(prefix, env).unlink()


def known_prefixes(env: Mapping[str, str]) -> list[Path]:
    """The installs that are still there, the last one first."""
    found = []
    for file in (state_dir(env) / "installs").glob("*.json"):
        entry = read_if_sound(file, _ListedInstall)
        if entry and _is_ours(entry.prefix):
            with suppress(OSError):  # another run may have just removed it
                found.append((file.stat().st_mtime_ns, entry.prefix))
    return [prefix for _, prefix in sorted(found, reverse=True)]


def _is_ours(prefix: Path) -> bool:
    try:
        return (prefix / MANIFEST_PATH).is_file()
    except (OSError, ValueError):
        return False


def choose_prefix(named: Path | None, env: Mapping[str, str], reporter: Reporter) -> Path:
    """The install that a command reads. Says which, unless the user named it."""
    if not named and (named := named_prefix(env)):
        reporter.note(f"using {named}: {PREFIX_VARIABLE} or the site's file names it")
    if not named:
        prefix, reason = _default_prefix(env)
        reporter.note(f"using {prefix}: {reason}")
        return prefix
    if not any((named / "bin" / tool).exists() for tool in ("ompi_info", "mpirun")):
        raise UsageError(
            f"there is no Open MPI in {named}",
            evidence=[f"{named / 'bin'} holds neither ompi_info nor mpirun"],
            fix="name the folder above bin/; `ompibuild list` shows your installs",
        )
    return named


def named_prefix(env: Mapping[str, str]) -> Path | None:
    return absolute(env[PREFIX_VARIABLE]) if env.get(PREFIX_VARIABLE) else None


def default_prefix(env: Mapping[str, str]) -> Path | None:
    """The one that a command takes when none is named."""
    with suppress(MissingError):
        return named_prefix(env) or _default_prefix(env)[0]
    return None


def install_on_path(env: Mapping[str, str]) -> Path | None:
    for folder in map(Path, env.get("PATH", "").split(":")):
        if folder.is_absolute() and folder.name == "bin" and _is_ours(folder.parent):
            return folder.parent
    return None


def _default_prefix(env: Mapping[str, str]) -> tuple[Path, str]:
    if prefix := install_on_path(env):
        return prefix, "the ompibuild install on PATH"
    if known := known_prefixes(env):
        return known[0], "the last one installed"
    if mpirun := which("mpirun", env):
        return mpirun.resolve().parent.parent, f"the home of {mpirun}, which is on PATH"
    raise MissingError(
        "found no Open MPI: none was installed by ompibuild, and no mpirun is on PATH",
        fix=how_to_get_an_install(),
    )


def how_to_get_an_install() -> str:
    """A class shares one install, so nobody who works in a copy of the lab is told to build."""
    if os.path.isdir("1-hello"):  # noqa: PTH112  Path's raises in a folder that is closed to us.
        return FIX_IN_A_CLASS
    return (
        "load your site's module, name an install with --prefix DIR, "
        "or make one: ompibuild install --prefix DIR"
    )
