"""Everything that decides what gets built, and the configure arguments that follow from it."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from ompibuild.build.builtin_patches import BuiltinPatches
from ompibuild.build.dependency import Dependency
from ompibuild.build.environment import assigned_in
from ompibuild.build.options import FOLDER_OPTION
from ompibuild.limits import MAX_PREFIX_BYTES
from ompibuild.machine.toolkits import Toolkit
from ompibuild.openmpi.series import Series, nearest_series
from ompibuild.records.manifest import BUNDLED, Build, bundled_folder
from ompibuild.redact import redact_word
from ompibuild.source.patches import Patch
from ompibuild.source.request import Source
from ompibuild.support.files import fingerprint

# Raise this when the same spec starts to give other files, so that cached builds retire.
_SPEC_REVISION = 1
# A path in a binary cannot grow, so every build is made for this one, and then moved. The last
# bytes are spare: the linker may store a string such as "xx" as the path's tail.
PADDED_PREFIX = Path("/opt/ompibuild-relocatable-".ljust(MAX_PREFIX_BYTES + 5, "x"))
_SYSTEM_LIBDIR = re.compile(r"(/usr)?/lib(64|/[^/]+-linux-gnu)?")
_SUBJECT = re.compile(r"--(?:with|without|enable|disable)-|=.*", re.DOTALL)
# Stand for the two folders wherever the real ones must not matter: the key and replay.sh.
ANY_PREFIX = Path("/@PREFIX@")
ANY_WORK = Path("/@WORK@")


@dataclass(frozen=True)
class BuildSpec:
    prefix: Path
    work: Path
    source: Source
    toolkit: Toolkit
    compilers: dict[str, str]
    fortran: bool
    variables: dict[str, str]
    architecture: str
    libc: str
    jobs: int
    header_sha256: str = ""
    modules: tuple[str, ...] = ()
    extra_args: tuple[str, ...] = ()
    dependencies: tuple[Dependency, ...] = ()
    scheduler_args: tuple[str, ...] = ()  # for the launchers of PBS, LSF and Grid Engine
    on_loader_path: bool = False
    hiding: tuple[str, ...] = ()  # arguments that keep this machine's stray headers out
    html_docs: bool = False
    plain_make: bool = False
    patches: tuple[Patch, ...] = ()
    builtin: BuiltinPatches = field(default_factory=BuiltinPatches)
    stock: bool = False
    outdated: str = ""  # why a source folder needs autogen.pl

    @property
    def configured_prefix(self) -> Path:
        return self.prefix if self.work == ANY_WORK else PADDED_PREFIX

    @property
    def stub_dir(self) -> Path:
        return self.toolkit.stub_dir or self.work / "stubs"

    @property
    def series(self) -> Series:
        return nearest_series(self.source.version)

    @property
    def archives(self) -> list[Source]:
        sources = (source for each in self.dependencies for source in each.sources)
        return [self.source, *dict.fromkeys(sources)]

    @property
    def toolchain(self) -> tuple[object, ...]:
        return (self.compilers, self.variables, self.modules, self.header_sha256, self.libc)

    @property
    def bundles(self) -> dict[str, str]:
        """The bundle of each dependency that goes into the prefix."""
        return {each.name: each.bundle for each in self.dependencies if each.bundle}

    def bundle_home(self, name: str) -> Path:
        """Where a dependency that goes into the prefix is put for configure to find.

        The name is padded, so that the files can then move into the install.
        """
        folder = bundled_folder(name)
        if self.work == ANY_WORK:
            return self.prefix / folder
        return self.work / name.ljust(len(folder), "x") / "".ljust(MAX_PREFIX_BYTES, "x")

    @property
    def key(self) -> str:
        """Digests all that changes the built files, apart from where they are installed."""
        # Which patches apply follows from these too.
        tried = [
            (each.name, each.needs, self.builtin.hashes[each.name]) for each in self.builtin.tried
        ]
        return fingerprint(self.stock_key, tried) if tried else self.stock_key

    @property
    def stock_key(self) -> str:
        """The key of the same build without our patches."""
        plain = replace(self.anywhere(), on_loader_path=False, hiding=(), builtin=BuiltinPatches())
        # These two always have a place, so that the keys of 0.1.0's builds stay.
        versions = dict.fromkeys(("ucx", "pmix"))
        versions |= {each.name: each.version for each in self.dependencies}
        return fingerprint(
            _SPEC_REVISION,
            self.source.sha256,
            " ".join(str(source.sha256) for source in self.archives[1:]) or None,
            list(versions.values()),
            (self.toolkit.version, self.header_sha256),
            (self.compilers, self.variables, self.modules, self.architecture, self.libc),
            plain.configure_args(),
            self.plain_make,
            *(patch.sha256 for patch in self.patches),
            *["html_docs"] * self.html_docs,
        )

    def anywhere(self) -> "BuildSpec":
        """The same build done by hand, in folders yet to be named."""
        return replace(self, prefix=ANY_PREFIX, work=ANY_WORK, plain_make=True)

    def configure_args(self) -> list[str]:
        places = {"cuda": self.toolkit.root, "stubs": self.stub_dir}
        words = [word.format_map(places) for word in self.series.configure]
        words += [word for each in self.dependencies for word in each.configure_args(self)]
        words += self.scheduler_args
        by_subject = {_SUBJECT.sub("", word): word for word in words}
        args = [f"--prefix={self.configured_prefix}", *by_subject.values(), *self.hiding]
        if not self.fortran:
            args.append("--disable-mpi-fortran")
        if not self.plain_make:
            args.append("--disable-dependency-tracking")
        return self.builtin.with_ident(args + self._users_args_with_our_flags())

    def _run_paths(self) -> list[Path]:
        folders = [*dict.fromkeys(each.run_path(self) for each in self.dependencies if each.in_use)]
        folders += [Path(w.partition("=")[2]) for w in self.scheduler_args if "-libdir=" in w]
        # A system folder in a run path would outrank the libraries of loaded modules.
        folders = [folder for folder in folders if not _SYSTEM_LIBDIR.fullmatch(str(folder))]
        # Our own folder goes first, since UCX's may hold another hwloc or libevent. libtool
        # also leaves out a folder that the loader knows, which works only after ldconfig.
        if folders or self.on_loader_path:
            folders.insert(0, self.configured_prefix / "lib")
        return folders

    def _users_args_with_our_flags(self) -> list[str]:
        """The user's arguments come last, so our flags join whichever assignment wins."""
        ours = {"LDFLAGS": " ".join(f"-Wl,-rpath,{folder}" for folder in self._run_paths())}
        ours["CPPFLAGS"] = " ".join(each.cppflags for each in self.dependencies if each.cppflags)
        args = [self._in_configured_prefix(word) for word in self.extra_args]
        for name, flags in ours.items():
            if flags and name in assigned_in(args):
                args = [f"{word} {flags}" if word.startswith(f"{name}=") else word for word in args]
            elif flags:
                inherited = self.variables.get(name)
                args.insert(0, f"{name}={inherited} {flags}" if inherited else f"{name}={flags}")
        return args

    def _in_configured_prefix(self, word: str) -> str:
        """--libdir=PREFIX/lib64 must follow the build to its padded prefix."""
        found = FOLDER_OPTION.fullmatch(word)
        if not (found and Path(found[2]).is_relative_to(self.prefix)):
            return word
        return f"{found[1]}={self.configured_prefix / Path(found[2]).relative_to(self.prefix)}"

    def describe(self) -> Build:
        source, toolkit = self.source, self.toolkit
        used = (each for each in self.dependencies if each.in_use)
        homes = {each.name: str(each.root or BUNDLED) for each in used}
        return Build(
            key=self.key,
            version=source.version,
            source={"name": source.name, "sha256": source.sha256 or "", "origin": source.origin},
            toolkit={
                "root": str(toolkit.root),
                "version": toolkit.version,
                "stub": str(toolkit.stub_dir or "compiled from cuda.h"),
                "reason": toolkit.reason,
            },
            compilers=self.compilers,
            configure_args=[redact_word(word) for word in self.configure_args()],
            architecture=self.architecture,
            libc=self.libc,
            variables={name: redact_word(value) for name, value in self.variables.items()},
            modules=list(self.modules),
            ucx=homes.get("ucx", ""),
            pmix=homes.get("pmix", ""),
            relocatable=True,
            html_docs=self.html_docs,
            dependencies=homes,
            scheduler_args=list(self.scheduler_args),
            patches={patch.name: patch.sha256 for patch in self.patches},
            builtin_patches=self.builtin.applied,
            left_out_patches=list(self.builtin.left_out),
            stock=self.stock,
            stock_key=self.stock_key if self.builtin.tried else "",
        )
