"""Where ompibuild keeps its own things."""

import os
from collections.abc import Mapping
from pathlib import Path

APP = "ompibuild"


def home_dir(env: Mapping[str, str]) -> Path:
    """A container's user may have neither HOME nor an entry in passwd."""
    home = env.get("HOME") or os.path.expanduser("~")  # noqa: PTH111 (Path.home raises)
    return Path("/nonexistent" if home == "~" else home)


def writable_tmp(env: Mapping[str, str]) -> Path | None:
    """A read-only container may have no writable folder but /dev/shm."""
    places = map(Path, filter(None, (env.get("TMPDIR"), "/tmp", "/dev/shm")))
    return next((at for at in places if at.is_dir() and os.access(at, os.W_OK | os.X_OK)), None)


def lacking_folders(env: Mapping[str, str]) -> dict[str, str]:
    """Open MPI does not start without HOME, which need not exist, nor with a read-only /tmp."""
    lacking = {} if "HOME" in env else {"HOME": str(home_dir(env))}
    if "TMPDIR" not in env and (folder := writable_tmp(env)) not in (None, Path("/tmp")):
        lacking["TMPDIR"] = str(folder)
    return lacking


def _xdg(env: Mapping[str, str], variable: str, under_home: str) -> Path:
    # platformdirs reads os.environ itself, and here the environment is passed in.
    chosen = Path(env.get(variable, ""))
    if not chosen.is_absolute():
        chosen = home_dir(env) / under_home
    return chosen / APP


def cache_dir(env: Mapping[str, str]) -> Path:
    """Downloads and finished builds."""
    if moved := env.get("OMPIBUILD_CACHE_DIR"):
        return Path(moved).absolute()
    return _xdg(env, "XDG_CACHE_HOME", ".cache")


def state_dir(env: Mapping[str, str]) -> Path:
    """The list of installs."""
    return _xdg(env, "XDG_STATE_HOME", ".local/state")


def config_dir(env: Mapping[str, str]) -> Path:
    return _xdg(env, "XDG_CONFIG_HOME", ".config")


def scratch_dir(env: Mapping[str, str], chosen: Path | None = None) -> Path:
    """The folder, private to this user, that holds build trees."""
    return (chosen or Path(env.get("TMPDIR") or "/tmp")).absolute() / f"{APP}-{os.getuid()}"
