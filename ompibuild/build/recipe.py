"""Everything that decides what gets built, and the configure arguments that follow from it."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from ompibuild.build.environment import assigned_in
from ompibuild.build.options import MAX_PREFIX_BYTES
from ompibuild.files import fingerprint
from ompibuild.machine.pmix import Pmix
from ompibuild.machine.toolkits import Toolkit
from ompibuild.machine.ucx import Ucx
from ompibuild.manifest import Build
from ompibuild.redact import redact
from ompibuild.source.request import Source

# Raise this when the same recipe starts to give other files, so that cached builds retire.
_RECIPE_REVISION = 1
PADDED_PREFIX = Path("/opt/ompibuild-relocatable-".ljust(MAX_PREFIX_BYTES, "x"))
_SYSTEM_LIBDIR = re.compile(r"(/usr)?/lib(64|/[^/]+-linux-gnu)?")
BUNDLED_UCX = "lib/openmpi-ucx"
# Stand for the two folders wherever the real ones must not matter: the key and replay.sh.
ANY_PREFIX = Path("/@PREFIX@")
ANY_WORK = Path("/@WORK@")


@dataclass(frozen=True)
class Recipe:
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
    ucx: Ucx | None = None
    ucx_source: Source | None = None
    pmix: Pmix | None = None
    on_loader_path: bool = False
    relocatable: bool = False
    plain_make: bool = False

    @property
    def configured_prefix(self) -> Path:
        return PADDED_PREFIX if self.relocatable else self.prefix

    @property
    def stub_dir(self) -> Path:
        return self.toolkit.stub_dir or self.work / "stubs"

    @property
    def ucx_prefix(self) -> Path:
        """Where `--ucx build` installs UCX for Open MPI's configure to find.

        The name is padded, so that the files can then move into the install.
        """
        if self.work == ANY_WORK:
            return self.prefix / BUNDLED_UCX
        return self.work / "ucx".ljust(len(BUNDLED_UCX), "x") / "".ljust(MAX_PREFIX_BYTES, "x")

    @property
    def movable(self) -> bool:
        """Not when something it depends on lies in the prefix: those paths must stay put."""
        outside = [*self.extra_args, *self.variables.values()]
        outside += [str(part.root) for part in (self.ucx, self.pmix) if part]
        return self.relocatable or not any(str(self.prefix) in text for text in outside)

    @property
    def key(self) -> str:
        """Digests all that changes the built files, apart from where they are installed."""
        return fingerprint(
            _RECIPE_REVISION,
            self.source.sha256,
            self.ucx_source and self.ucx_source.sha256,
            [part and part.version for part in (self.ucx, self.pmix)],
            (self.toolkit.version, self.header_sha256),
            (self.compilers, self.variables, self.modules, self.architecture, self.libc),
            replace(self.anywhere(), on_loader_path=False).configure_args(),
            self.plain_make,
        )

    def anywhere(self) -> "Recipe":
        """The same build done by hand, in folders yet to be named."""
        return replace(self, prefix=ANY_PREFIX, work=ANY_WORK, relocatable=False, plain_make=True)

    def configure_args(self) -> list[str]:
        series_5 = not self.source.version.startswith("4.")
        args = [f"--prefix={self.configured_prefix}", f"--with-cuda={self.toolkit.root}"]
        if series_5:
            args.append(f"--with-cuda-libdir={self.stub_dir}")
        # A system PMIx hides the CUDA plug-ins from the ranks, so the bundled one is the default.
        # configure refuses an external PMIx beside a bundled libevent or hwloc.
        support = "external" if self.pmix else "internal"
        args += [
            f"--with-pmix={self.pmix.root if self.pmix else 'internal'}",
            "--with-prrte=internal" if series_5 else "--enable-mpirun-prefix-by-default",
            f"--with-hwloc={support}",
            f"--with-libevent={support}",
            "--disable-oshmem",
            *self._ucx_args(),
        ]
        if not self.fortran:
            args.append("--disable-mpi-fortran")
        if not self.plain_make:
            args.append("--disable-dependency-tracking")
        return args + self._users_args_with_our_flags()

    def _ucx_args(self) -> list[str]:
        if self.ucx_source:
            return [f"--with-ucx={self.ucx_prefix}"]
        if not self.ucx:
            return ["--without-ucx"]
        usual = self.ucx.libdir == self.ucx.root / "lib"
        return [f"--with-ucx={self.ucx.root}"] + (
            [] if usual else [f"--with-ucx-libdir={self.ucx.libdir}"]
        )

    def _run_paths(self) -> list[Path]:
        folders = []
        if self.ucx_source:
            folders.append(self.ucx_prefix / "lib")
        elif self.ucx:
            # --with-ucx alone leaves no run path, and the ranks would load the system's UCX.
            folders.append(self.ucx.libdir)
        if self.pmix:
            folders.append(self.pmix.libdir)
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
        if self.pmix and self.pmix.internal_headers:
            # configure learns of these only from DIR/lib/pkgconfig, which Debian's PMIx lacks.
            ours["CPPFLAGS"] = f"-I{self.pmix.internal_headers}"
        args = list(self.extra_args)
        for name, flags in ours.items():
            if flags and name in assigned_in(args):
                args = [f"{word} {flags}" if word.startswith(f"{name}=") else word for word in args]
            elif flags:
                inherited = self.variables.get(name)
                args.insert(0, f"{name}={inherited} {flags}" if inherited else f"{name}={flags}")
        return args

    def describe(self) -> Build:
        source, toolkit = self.source, self.toolkit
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
            configure_args=[redact(word) for word in self.configure_args()],
            architecture=self.architecture,
            libc=self.libc,
            variables={name: redact(value) for name, value in self.variables.items()},
            modules=list(self.modules),
            ucx="bundled" if self.ucx_source else str(self.ucx.root if self.ucx else ""),
            pmix=str(self.pmix.root if self.pmix else ""),
            relocatable=self.relocatable,
        )
