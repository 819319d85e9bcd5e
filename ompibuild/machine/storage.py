"""Checks on the folders that a build writes to. They leave nothing behind."""

import os
import shutil
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from ompibuild.machine.resources import SHM, SHM_NEEDED_BYTES, shm_free_bytes, shm_has_room
from ompibuild.records.check import Check
from ompibuild.support.files import nearest_existing
from ompibuild.support.units import MIB, free_space

# The build folder holds the source, the tree and the staged install.
NEEDED_MIB = {"build folder": 1000, "cache": 150, "prefix": 150}
_OPTIONS = {"build folder": "--build-dir", "cache": "--cache-dir", "prefix": "--prefix"}
_HARMLESS_SKEW_SECONDS = 5.0
_FATAL_SKEW_SECONDS = 60.0


def _existing(folder: Path) -> Path:
    """The nearest folder that is there; a link to nowhere is not."""
    place = nearest_existing(folder.absolute())
    return place if os.path.exists(place) else _existing(place.parent)  # noqa: PTH110


def disk_checks(
    folders: Mapping[str, Path], needed_mib: Mapping[str, int] = NEEDED_MIB
) -> list[Check]:
    """One check for each file system. The keys of `folders` are those of NEEDED_MIB."""
    by_device: dict[int, list[str]] = {}
    for role, folder in folders.items():
        by_device.setdefault(_existing(folder).stat().st_dev, []).append(role)
    checks = []
    for roles in by_device.values():
        usage = shutil.disk_usage(_existing(folders[roles[0]]))
        needed = sum(needed_mib[role] for role in roles) * MIB
        places = ", ".join(f"{role} {folders[role]}" for role in roles)
        detail = f"{free_space(usage.free)} free, {free_space(needed)} needed: {places}"
        if not usage.total:  # Some network and FUSE file systems report no size.
            checks.append(Check("disk", "skip", f"the file system reports no size: {places}"))
        elif usage.free < needed:
            options = " or ".join(_OPTIONS[role] for role in roles)
            fix = f"free some space (`ompibuild clean` helps), or take another disk with {options}"
            checks.append(Check("disk", "fail", detail, fix))
        else:
            checks.append(Check("disk", "pass", detail))
    return checks


def _skew_seconds(folder: Path) -> float:
    """How far a new file's time, which a file server sets, lies from this machine's."""
    with tempfile.TemporaryFile(dir=folder, prefix=".ompibuild-", buffering=0) as file:
        before = time.time()
        file.write(b"\n")
        written = os.fstat(file.fileno()).st_mtime
        after = time.time()
    return written - min(max(written, before), after)


def _clock_check(place: Path, skew: float) -> Check:
    if abs(skew) <= _HARMLESS_SKEW_SECONDS:
        return Check("clock", "pass", f"file times in {place} agree with this machine's clock")
    side = "ahead of" if skew > 0 else "behind"
    return Check(
        "clock",
        "fail" if abs(skew) > _FATAL_SKEW_SECONDS else "warn",
        f"new files in {place} are dated {abs(skew):.0f} s {side} this machine's clock, "
        "which misleads make",
        "build on a local disk with --build-dir DIR, or have the clocks synchronised",
    )


def build_folder_checks(build_dir: Path) -> list[Check]:
    """Whether programs can be written and run there, and whether its clock is right."""
    place = _existing(build_dir)
    fix = "choose another folder with --build-dir DIR"
    try:
        skew = _skew_seconds(place)
    except OSError as error:
        detail = f"cannot write in {place}: {error.strerror}"
        return [Check("build-folder", "fail", detail, fix)]
    if os.statvfs(place).f_flag & os.ST_NOEXEC:
        detail = f"{place} is mounted noexec, and configure must run programs there"
        usable = Check("build-folder", "fail", detail, fix)
    else:
        usable = Check("build-folder", "pass", f"programs can be written and run in {place}")
    return [usable, _clock_check(place, skew)]


def shm_check(shm: Path = SHM) -> Check:
    detail = f"{shm} has {free_space(shm_free_bytes(shm))} free"
    if shm_has_room(shm):
        return Check("shm", "pass", detail)
    return Check(
        "shm",
        "warn",
        f"{detail}; below {free_space(SHM_NEEDED_BYTES)}, a job's shared memory may go to disk, "
        "where CUDA may fail to pin it, and without ompibuild's patches the job may crash",
        "in a container, start it with --shm-size=1g or --ipc=host",
    )
