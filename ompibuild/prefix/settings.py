"""The settings that every job gets from the prefix's own files, under any launcher."""

import os
from collections.abc import Mapping
from pathlib import Path

from ompibuild.machine.networks import libfabric_network
from ompibuild.machine.resources import shm_has_room
from ompibuild.openmpi.profiles import Profile, all_profiles, default_profile, profiles_for
from ompibuild.openmpi.series import nearest_series
from ompibuild.prefix.conf_files import ConfFile, setting_in
from ompibuild.records.manifest import BUNDLED, Build, bundled_folder
from ompibuild.support.files import write_text

MCA_CONF = "etc/openmpi-mca-params.conf"
UCX_CONF = f"{bundled_folder('ucx')}/etc/ucx/ucx.conf"
IPC_CACHE_BOUND = "2G"
_IPC_CACHE_SETTING = "UCX_CUDA_IPC_CACHE_MAX_SIZE"
_PROFILE_MARK = "# Profile "
_MCA_HINT = "# The last line on a setting wins, so put your own below this block."
_UCC_HINT = (
    "# Change a line in its place: UCC reads nothing from a file that names a setting twice."
)
# 0.1.0 wrote these, and they leave files in /dev/shm after every job.
_LEAKING_LINES = (
    "# CUDA cannot pin shared memory that lives on a disk, so it goes to /dev/shm.",
    "# Remove this where /dev/shm is small: each job needs 128 MiB there or more.",
    "shmem_mmap_relocate_backing_file = -1",
)

# Lines for our block in each file, by its path in the prefix.
Lines = dict[str, list[str]]


def ucc_conf(dependencies: Mapping[str, str]) -> str:
    return (
        f"{bundled_folder('ucx' if dependencies.get('ucx') == BUNDLED else 'ucc')}/share/ucc.conf"
    )


def machine_profile(build: Build) -> Profile:
    return default_profile(build.dependencies, other_network=bool(libfabric_network()))


def default_lines(build: Build, profile: Profile, *, use_shm: bool) -> Lines:
    lines = {
        MCA_CONF: [
            "# A node with no driver cannot load the CUDA plug-ins. Jobs need not say so.",
            nearest_series(build.version).quiet_without_driver,
        ]
    }
    if build.dependencies.get("ucx") == BUNDLED:
        lines[UCX_CONF] = [
            "[ompibuild]",
            "# A peer's GPU memory stays mapped after it is freed. This bounds it, for each peer.",
            "# It counts whole arrays. Raise it if a rank gives MPI more, or messages are slower.",
            f"{_IPC_CACHE_SETTING} = {IPC_CACHE_BOUND}",
            *_container_lines(build),
        ]
    # With the patch, each job sees for itself whether /dev/shm has room.
    move_folder = use_shm and "full-shm" not in build.builtin_patches
    for more in (_shm_lines(build) if move_folder else {}, _profile_lines(build, profile)):
        for name, added in more.items():
            lines[name] = [*lines.get(name, ()), *added]
    return lines


def _container_lines(build: Build) -> list[str]:
    """The patch does this only in the jobs that need it, but UCC starts UCX without asking it."""
    if "ucx-containers" in build.builtin_patches and "ucc" not in build.dependencies:
        return []
    return [
        "# sysv fails between containers that share IPC and not their process ids. This makes it",
        "# the last resort, whatever UCX_TLS says.",
        "UCX_SYSV_MAX_NUM_EPS = 0",
    ]


def _shm_lines(build: Build) -> Lines:
    file, name, _ = nearest_series(build.version).session_folder
    return {
        file: [
            "# CUDA cannot pin shared memory on a disk, so each job's folder goes to /dev/shm.",
            "# Remove this where /dev/shm is small: a job needs 128 MiB there or more.",
            f"{name} = /dev/shm",
        ]
    }


def _profile_lines(build: Build, profile: Profile) -> Lines:
    if len(profiles_for(build.dependencies)) == 1:
        return {}
    mark = f"{_PROFILE_MARK}{profile.name}: {profile.title}. `ompibuild tune` rewrites its lines."
    files = {MCA_CONF: profile.mca}
    if build.dependencies.get("ucc") == BUNDLED:
        files[ucc_conf(build.dependencies)] = profile.ucc
    return {
        file: [
            mark,
            _MCA_HINT if file == MCA_CONF else _UCC_HINT,
            *(f"{name} = {value}" for name, value in settings.items()),
        ]
        for file, settings in files.items()
    }


def _read(root: Path, name: str) -> ConfFile:
    file = root / name
    return ConfFile.parse(os.fsdecode(file.read_bytes()) if file.exists() else "")


def write_defaults(stage: Path, build: Build, profile: Profile | None = None) -> None:
    """Write this machine's defaults into a stage, in place of any from another machine."""
    lines = default_lines(build, profile or machine_profile(build), use_shm=shm_has_room())
    for name in {*lines, *_shm_lines(build)}:
        conf = _read(stage, name)
        conf.block.clear()
        conf.add(lines.get(name, ()))
        if (text := str(conf)) or (stage / name).exists():
            (stage / name).parent.mkdir(parents=True, exist_ok=True)
            write_text(stage / name, text)


def installed_profile(prefix: Path) -> Profile | None:
    """The profile that install or tune last wrote."""
    for line in _read(prefix, MCA_CONF).block:
        if line.startswith(_PROFILE_MARK):
            return all_profiles().get(line.removeprefix(_PROFILE_MARK).partition(":")[0])
    return None


def _without_profile(prefix: Path, name: str) -> ConfFile:
    conf = _read(prefix, name)
    ours = {item for each in all_profiles().values() for item in (each.mca | each.ucc).items()}
    conf.block = [
        line
        for line in conf.block
        if setting_in(line) not in ours
        and not line.startswith((_PROFILE_MARK, _MCA_HINT, _UCC_HINT))
    ]
    return conf


def users_settings(prefix: Path, build: Build) -> dict[str, tuple[str, Path]]:
    """The value and the file of each setting that is in the prefix and is no profile's line."""
    return {
        name: (value, prefix / file)
        for file in (MCA_CONF, ucc_conf(build.dependencies))
        for name, value in _without_profile(prefix, file).settings()
    }


def with_profile(prefix: Path, build: Build, profile: Profile) -> dict[str, str]:
    """The new text of each file that holds a part of the profile."""
    texts = {}
    for name, lines in _profile_lines(build, profile).items():
        conf = _without_profile(prefix, name)
        conf.add(lines)
        texts[name] = str(conf)
    return texts


def without_shm_leak(prefix: Path, build: Build) -> dict[str, str]:
    """The new text of each file that needs it, in an install that 0.1.0 made."""
    confs = {MCA_CONF: _read(prefix, MCA_CONF)}
    if _LEAKING_LINES[-1] not in confs[MCA_CONF].block:
        return {}
    confs[MCA_CONF].block = [line for line in confs[MCA_CONF].block if line not in _LEAKING_LINES]
    for name, lines in _shm_lines(build).items():
        confs.setdefault(name, _read(prefix, name)).add(lines)
    return {name: str(conf) for name, conf in confs.items()}


def jobs_use_shm(prefix: Path, version: str) -> bool:
    file, name, _ = nearest_series(version).session_folder
    moved = (name, "/dev/shm") in _read(prefix, file).settings()
    return moved or _LEAKING_LINES[-1] in _read(prefix, MCA_CONF).block


def ipc_cache_bound(prefix: Path, env: Mapping[str, str]) -> str:
    """As UCX writes sizes, or nothing where neither a variable nor the prefix's file sets one."""
    in_file = dict(_read(prefix, UCX_CONF).settings()).get(_IPC_CACHE_SETTING, "")
    bound = env.get(_IPC_CACHE_SETTING, in_file)
    return bound if bound[:1].isdecimal() else ""
