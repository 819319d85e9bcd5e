"""What the user asked of an install, and the requests that can be refused on sight."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ompibuild.errors import UsageError
from ompibuild.limits import MAX_PREFIX_BYTES
from ompibuild.prefix.edits import Edits
from ompibuild.source.request import SourceRequest
from ompibuild.support.files import absolute

# Each of these means something to make, libtool, the linker's -Wl, or a search path.
_UNBUILDABLE = re.compile(r"[\s\x00-\x1f\x7f\"#$%&'()*,:;<=>?\[\\\]^`{|}!]")
_OWN_FOLDER_OPTION = re.compile(r"--?(prefix|exec[-_]prefix|srcdir)(=|$)")
_FOLDER_NAME = r"--(?:bin|sbin|libexec|sysconf|lib|include|dataroot|data|man|doc)dir"
FOLDER_OPTION = re.compile(rf"({_FOLDER_NAME})=(/.*)")
_HIDES_THE_INSTALL = re.compile(
    r"--disable-shared|--enable-shared=no|--program-(prefix|suffix|transform-name)=.+"
)


@dataclass(frozen=True)
class InstallOptions:
    """One field for each flag of `ompibuild install`. Paths are absolute."""

    prefix: Path
    source: SourceRequest = field(default_factory=SourceRequest)
    cuda: Path | Literal["wheel"] | None = None
    cuda_libdir: Path | None = None
    dependencies: Mapping[str, Path | str] = field(default_factory=dict)  # --ucx and the like
    jobs: int | None = None
    log_dir: Path | None = None
    build_dir: Path | None = None
    cache_dir: Path | None = None
    no_cache: bool = False
    sudo: bool = False
    replace: bool = False
    plain_make: bool = False
    relocatable: bool = False  # refuses the builds of earlier releases that fit few prefixes
    html_docs: bool = False
    from_pack: Path | None = None
    no_verify: bool = False
    dry_run: bool = False
    configure_args: tuple[str, ...] = ()
    patch: tuple[Path, ...] = ()
    stock: bool | None = None  # None: our patches, unless the prefix holds a build without them
    pins: tuple[str, ...] = ()  # from a recipe: the SHA-256 of each dependency's archives
    settings: Mapping[str, Edits] = field(default_factory=dict)  # from a recipe, by file


def require_buildable(path: Path, what: str, flag: str) -> None:
    """Refuse a folder whose name Open MPI's build would mangle."""
    if found := _UNBUILDABLE.search(str(path)):
        character = "a space" if found[0] == " " else repr(found[0])
        raise UsageError(
            f"the path of the {what} holds {character}, which Open MPI's build cannot handle",
            evidence=[repr(str(path))],
            fix=f"give {flag} a path of letters, digits and . _ + - @ only",
        )


def validate(options: InstallOptions) -> None:
    require_buildable(options.prefix, "prefix", "--prefix")
    if options.prefix == Path("/") or len(bytes(options.prefix)) > MAX_PREFIX_BYTES:
        raise UsageError(
            f"the prefix must be a folder below /, at most {MAX_PREFIX_BYTES} bytes long",
            fix="use one such as --prefix ~/openmpi",
        )
    for argument in options.configure_args:
        _require_usable(argument, options.prefix)
    if options.from_pack:
        _refuse_build_flags(options)


def _require_usable(argument: str, prefix: Path) -> None:
    """Refuse now what would fail only after the build."""
    if re.fullmatch(_FOLDER_NAME, argument):
        fix = f"write it as one word: {argument}=FOLDER"
        raise UsageError(f"{argument} and its folder are two arguments", fix=fix)
    found = FOLDER_OPTION.fullmatch(argument)
    folder = absolute(found[2]) if found else prefix
    if not folder.is_relative_to(prefix) or _OWN_FOLDER_OPTION.match(argument):
        raise UsageError(
            f"{argument} would move part of the install out of {prefix}",
            fix="leave it out: ompibuild's own --prefix says where everything goes",
        )
    moves_programs = found and found[1] == "--bindir" and folder != prefix / "bin"
    if moves_programs or _HIDES_THE_INSTALL.fullmatch(argument):
        raise UsageError(
            f"with {argument}, the install would lack bin/mpirun or a shared libmpi",
            fix="leave it out: ompibuild needs both to check and to use an install",
        )


def _refuse_build_flags(options: InstallOptions) -> None:
    given = {
        "--version": options.source.version,
        "--tarball": options.source.tarball,
        "--source-dir": options.source.source_dir,
        "--patch": options.patch,
        "--stock" if options.stock else "--no-stock": options.stock is not None,
        "--cuda": options.cuda,
        "--cuda-libdir": options.cuda_libdir,
        **{
            f"--{name}": (name, value) != ("ucx", "auto")
            for name, value in options.dependencies.items()
        },
        "--html-docs": options.html_docs,
        "--plain-make": options.plain_make,
        "configure arguments": options.configure_args,
    }
    if clashing := [flag for flag, value in given.items() if value]:
        raise UsageError(
            f"a pack is already built, so --from-pack does not go with {', '.join(clashing)}",
            fix="leave that out, or build from source without --from-pack",
        )
