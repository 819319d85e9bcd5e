"""The build as a value. The dry run, the real run, resuming and replay.sh all come from it."""

import functools
import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from ompibuild.build.recipe import ANY_WORK, Recipe
from ompibuild.files import fingerprint
from ompibuild.runlog import Lesson
from ompibuild.source.request import Source
from ompibuild.tables import read_toml

Command = tuple[str, ...]

# Each step's serial and parallel seconds, for Open MPI 5.0.
_PLAIN_SECONDS = {"config": (160, 0), "make": (110, 720), "install": (40, 0)}
_FAST_SECONDS = {"config": (65, 100), "make": (5, 640), "install": (3, 35)}

# configure probes cuMemFree by its plain name and the code calls cuMemFree_v2, so the stub
# needs both. 34 is CUDA_ERROR_STUB_LIBRARY, which NVIDIA's own stub returns too.
_STUB_WRITER = (
    'BEGIN { open STDOUT, ">", "libcuda.c" or die; print "int ompibuild_link_stub;\\n" } '
    'print "int $_(void) { return 34; }\\n" '
    "for grep { $_ && !$seen{$_}++ } /CUDAAPI\\s+(cu\\w+)|\\b(cu[A-Z]\\w*_v\\d+)\\b/g"
)


@dataclass(frozen=True)
class Step:
    """`serial_seconds` and `parallel_seconds` are rough CPU times, for the progress bar."""

    lesson: Lesson
    cwd: Path
    commands: tuple[Command, ...]
    serial_seconds: float = 0
    parallel_seconds: float = 0
    archive: Path | None = None  # unpacked by our own checked unpacker; the command is its equal

    def seconds(self, jobs: int) -> float:
        return self.serial_seconds + self.parallel_seconds / jobs


@dataclass(frozen=True)
class Phase:
    """Steps that are done, or redone, together.

    `start` says how its folder is made fit for that: emptied, or rid of what an interrupted
    make may have left half-written.
    """

    name: str
    folder: Path
    start: Literal["empty", "scrub"]
    steps: tuple[Step, ...]
    fingerprint: str


@functools.cache
def _lessons() -> dict[str, dict[str, str]]:
    return read_toml(Path(__file__).with_name("lessons.toml"))


def lesson(name: str) -> Lesson:
    return Lesson(name, **_lessons()[name])


def plan_build(recipe: Recipe) -> list[Phase]:
    """Each phase needs all those before it."""
    phases = [_unpack("unpack", recipe.source, recipe.work / "source")]
    if not recipe.toolkit.stub_dir:
        phases.append(_link_stub(recipe))
    if recipe.ucx_source:
        phases += _ucx(recipe, recipe.ucx_source)
    return [*phases, *_open_mpi(recipe)]


def _unpack(name: str, source: Source, folder: Path, *then: Step) -> Phase:
    tar = ("tar", "-xf", str(source.path), "--strip-components=1", "--no-same-owner")
    step = Step(lesson(name), folder, (tar,), archive=source.path, serial_seconds=6)
    return Phase(name, folder, "empty", (step, *then), fingerprint(source.sha256))


def _toolchain(recipe: Recipe) -> tuple[object, ...]:
    return (recipe.compilers, recipe.variables, recipe.modules, recipe.header_sha256, recipe.libc)


def _link_stub(recipe: Recipe) -> Phase:
    compiler = shlex.split(recipe.variables.get("CC", "cc"))
    commands = (
        ("perl", "-ne", _STUB_WRITER, str(recipe.toolkit.include / "cuda.h")),
        (*compiler, "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-olibcuda.so", "libcuda.c"),
    )
    step = Step(lesson("stub"), recipe.stub_dir, commands)
    inputs = fingerprint(commands, _toolchain(recipe))
    return Phase("stub", recipe.stub_dir, "empty", (step,), inputs)


def toolkit_libdir(recipe: Recipe) -> Path:
    """Where UCX's configure looks for libcudart, and for the stubs below it."""
    lib64 = recipe.toolkit.root / "lib64"
    return lib64 if lib64.is_dir() else recipe.toolkit.root / "lib"


def needs_autogen(ucx: Source) -> bool:
    """Debian repacks UCX's git tree. Upstream's releases come with configure."""
    return ".orig." in ucx.name


def _ucx(recipe: Recipe, ucx: Source) -> list[Phase]:
    source, build = recipe.work / "ucx-source", recipe.work / "ucx-build"
    generate = (("ln", "-s", "debian.upstream", "debian"), ("./autogen.sh",))
    autogen = Step(lesson("ucx-autogen"), source, generate, serial_seconds=25)
    flags = f"-L{recipe.stub_dir} -Wl,-rpath,{toolkit_libdir(recipe)}"
    configure = (
        str(source / "contrib/configure-release"),
        f"--prefix={recipe.ucx_prefix}",
        f"--with-cuda={recipe.toolkit.root}",
        "--enable-mt",
        "--without-java",
        "--without-go",
        f"LDFLAGS={recipe.variables.get('LDFLAGS', '')} {flags}".replace("= ", "=", 1),
    )
    make = ("make", f"-j{recipe.jobs}")
    inputs = fingerprint(configure, _toolchain(recipe))
    configuring = Step(lesson("ucx-config"), build, (configure,), serial_seconds=25)
    making = (
        Step(lesson("ucx-make"), build, (make,), serial_seconds=20, parallel_seconds=200),
        Step(lesson("ucx-install"), build, (("make", "install"),), serial_seconds=15),
    )
    return [
        _unpack("ucx-unpack", ucx, source, *([autogen] if needs_autogen(ucx) else [])),
        Phase("ucx-config", build, "empty", (configuring,), inputs),
        Phase("ucx-make", build, "scrub", making, inputs),
    ]


def _open_mpi(recipe: Recipe) -> list[Phase]:
    build = recipe.work / "build"
    configure = (str(recipe.work / "source/configure"), *recipe.configure_args())
    make = ("make", f"-j{recipe.jobs}")
    if recipe.work == ANY_WORK:
        installing, staging = replace(lesson("make-install"), name="install"), []
    else:
        installing, staging = lesson("install"), [f"DESTDIR={recipe.work / 'stage'}"]
    inputs = fingerprint(configure, recipe.key)
    seconds = _PLAIN_SECONDS if recipe.plain_make else _FAST_SECONDS
    configuring = Step(lesson("config"), build, (configure,), *seconds["config"])
    making = (
        Step(lesson("make"), build, (make,), *seconds["make"]),
        Step(installing, build, (("make", "install", *staging),), *seconds["install"]),
    )
    return [
        Phase("config", build, "empty", (configuring,), inputs),
        Phase("make", build, "scrub", making, inputs),
    ]
