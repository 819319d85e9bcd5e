"""The record, kept in the prefix, of what an install wrote and how it was built."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ompibuild.errors import UsageError
from ompibuild.records.reader import read_record

MANIFEST_FORMAT = 1
BUNDLED = "bundled"
MANIFEST_PATH = "share/ompibuild/manifest.json"
RECIPE_PATH = "share/ompibuild/recipe.toml"
WRAPPER_PATH = "bin/ompibuild-rank"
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
    # These two are documented keys of the JSON, and all that the first manifests have.
    ucx: str = ""
    pmix: str = ""
    relocatable: bool = False  # it fits any prefix, as all do since 0.2.0
    html_docs: bool = False  # --html-docs was given
    # By name, the folder of each one in use, or "bundled" for PREFIX/lib/openmpi-NAME.
    dependencies: dict[str, str] = field(default_factory=dict)
    # Those of configure_args that ompibuild chose for PBS, LSF and Grid Engine.
    scheduler_args: list[str] = field(default_factory=list)
    patches: dict[str, str] = field(default_factory=dict)  # each one's SHA-256, in order
    builtin_patches: dict[str, str] = field(default_factory=dict)  # likewise, ours that are in it
    # Ours that were tried and did not apply. With `stock`, and in 0.1.0, none was tried.
    left_out_patches: list[str] = field(default_factory=list)
    stock: bool = False  # --stock was given
    stock_key: str = ""  # what `key` would be without our patches, where any was tried

    def __post_init__(self) -> None:
        for name, folder in (("ucx", self.ucx), ("pmix", self.pmix)):
            if folder:
                self.dependencies.setdefault(name, folder)


@dataclass(frozen=True)
class SettingsRecord:
    """What tells a user's edits to a settings file from the rest of it."""

    default: str = ""  # its text with no edits; nothing for a file that the user made
    block_only: bool = False  # of that text, the lines above our block are a guess
    given: str = ""  # its text with the lines that a recipe or a pack brought, if any did
    off: list[str] = field(default_factory=list)  # removed by the user from an earlier default


@dataclass(frozen=True)
class Manifest:
    """`files` maps each path under the prefix to its SHA-256, or to `-> TARGET` for a link."""

    prefix: str
    installed_at: str
    build: Build
    files: dict[str, str]
    created_folders: list[str]
    # `files` has the hash of a settings file's default, so one with edits counts as changed.
    settings: dict[str, SettingsRecord] = field(default_factory=dict)
    # Of each program and library, a digest that tells damage from `strip`.
    code: dict[str, str] = field(default_factory=dict)
    pack: str = ""  # the file of --from-pack

    def __post_init__(self) -> None:
        require_inside([*self.files, *self.settings, *self.created_folders])

    def to_json(self) -> dict[str, Any]:
        return {"format": MANIFEST_FORMAT, **asdict(self)}


def require_inside(names: Iterable[str]) -> None:
    for name in names:
        if name.startswith("/") or "\0" in name or ".." in name.split("/"):
            raise ValueError(f"{name} lies outside the prefix")


def read_manifest(prefix: Path) -> Manifest | None:
    """The prefix's manifest, or None where ompibuild has installed nothing."""
    path = prefix / MANIFEST_PATH
    if not path.is_file():
        return None
    try:
        return read_record(path, Manifest, newest=MANIFEST_FORMAT)
    except ValueError as error:
        fix = "restore it from a backup, or remove it and install again with --replace"
        raise UsageError(f"{path} is damaged", evidence=[str(error)], fix=fix) from None


def bundled_folder(name: str) -> str:
    """Where in the prefix a dependency lives that came with the install."""
    return f"lib/openmpi-{name}"
