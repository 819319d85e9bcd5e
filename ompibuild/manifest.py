"""The record, kept in the prefix, of what an install wrote and how it was built."""

import json
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path, PurePosixPath
from typing import Any

from ompibuild.errors import UsageError

MANIFEST_FORMAT = 1
MANIFEST_PATH = "share/ompibuild/manifest.json"
# Links to Open MPI's own .pc files. lib/pkgconfig also holds the bundled libevent's and
# hwloc's, which would shadow the system's.
PKGCONFIG_PATH = "share/ompibuild/pkgconfig"


@dataclass(frozen=True)
class Build:
    """What a finished build was made from. `key` digests all that changes its files."""

    key: str
    version: str
    source: dict[str, str]  # name, sha256, origin
    toolkit: dict[str, str]  # root, version, stub, reason
    compilers: dict[str, str]  # CC, CXX and FC: the command and its version
    configure_args: list[str]
    architecture: str
    libc: str
    variables: dict[str, str] = field(default_factory=dict)  # CFLAGS and the like
    modules: list[str] = field(default_factory=list)  # loaded at build time, in order
    ucx: str = ""  # the folder of the UCX in use, or "bundled" for PREFIX/lib/openmpi-ucx
    pmix: str = ""  # the folder of an external PMIx
    relocatable: bool = False

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "Build":
        return cls(**{item.name: record[item.name] for item in fields(cls) if item.name in record})


@dataclass(frozen=True)
class Manifest:
    """`files` maps each path under the prefix to its SHA-256, or to `-> TARGET` for a link."""

    prefix: str
    installed_at: str
    build: Build
    files: dict[str, str]
    created_folders: list[str]

    def to_json(self) -> dict[str, Any]:
        return {"format": MANIFEST_FORMAT, **asdict(self)}


def read_manifest(prefix: Path) -> Manifest | None:
    """None where ompibuild has installed nothing."""
    path = prefix / MANIFEST_PATH
    if not path.is_file():
        return None
    try:
        record = json.loads(path.read_bytes())
        if record["format"] > MANIFEST_FORMAT:
            raise UsageError(f"a newer ompibuild wrote {path}", fix="upgrade ompibuild")
        manifest = Manifest(
            prefix=record["prefix"],
            installed_at=record["installed_at"],
            build=Build.from_json(record["build"]),
            files=dict(record["files"]),
            created_folders=list(record["created_folders"]),
        )
        for name in map(PurePosixPath, [*manifest.files, *manifest.created_folders]):
            if name.is_absolute() or ".." in name.parts:
                raise ValueError(f"{name} lies outside the prefix")
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise UsageError(
            f"{path} is damaged",
            evidence=[f"{type(error).__name__}: {error}"],
            fix="restore it from a backup, or remove it and install again with --replace",
        ) from None
    return manifest
