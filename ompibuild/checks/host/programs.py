"""Programs from the install's own compilers: C, C with GPU buffers, and Fortran."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from ompibuild.checks.advice import rebuild_fix
from ompibuild.checks.facts import MPICC_LINE, OMPI_INFO, wrapper_line
from ompibuild.checks.row import Row
from ompibuild.checks.static.linkage import only_inside, only_libmpi
from ompibuild.checks.subject import Fact, Subject
from ompibuild.launch.session import SHOW_LOAD_ERRORS
from ompibuild.probing.failures import failed
from ompibuild.probing.python_ranks import check_world
from ompibuild.ranks import RANKS_FOLDER
from ompibuild.ranks.probes.results import libraries_in
from ompibuild.records.check import Check
from ompibuild.support.fix_commands import either, export
from ompibuild.support.process import Argv, Command, which

_HEADER = re.compile(r"(\d+) (\d+) (-?\d+)\n")


@dataclass(frozen=True)
class Program:
    """One of the sources in ranks/. Each of its ranks writes a report: "RANK SIZE NUMBER ..."."""

    check_id: str
    what: str
    source: str
    wrapper: str = "mpicc"
    libraries: tuple[str, ...] = ()

    def fact(
        self, judge: Callable[[Subject, Path], Check], *, library_path: bool = True
    ) -> Fact[Check]:
        """`judge` runs the built program. `library_path` is what it first does, for the dry run."""

        def commands(s: Subject) -> list[Command]:
            file = s.session.folder / Path(self.source).stem
            return [self._compile(s, file), _launch(s, file, s.session.folder, library_path)]

        return Fact(lambda s: self._build_and_judge(s, judge), commands)

    def run(
        self, s: Subject, file: Path, *, library_path: bool = True
    ) -> tuple[list[str], Check | None]:
        """The ranks' reports, and a failure unless they are those of one whole job."""
        folder, launch = s.session.new_folder(), s.session.launch
        result = s.session.run(_launch(s, file, folder, library_path))
        reports = [os.fsdecode(each.read_bytes()) for each in folder.iterdir()]
        world = [(rank, size) for rank, size, _ in numbers_in(reports)]
        if not result.ok or len(world) != launch.ranks:
            shared = "the log folder must be one that every host shares: --log-dir DIR"
            return reports, failed(self.check_id, self.what, result, shared if launch.hosts else "")
        return reports, check_world(self.check_id, world, launch)

    def check_ring(self, s: Subject, reports: list[str], passed: str) -> Check:
        if any(received != (rank - 1) % size for rank, size, received in numbers_in(reports)):
            detail = f"{self.what} received a wrong number"
            return Check(self.check_id, "fail", detail, rebuild_fix(s))
        return Check(self.check_id, "pass", f"{passed} on {s.session.launch.ranks} ranks")

    def _compile(self, s: Subject, file: Path, compiler: Path | None = None) -> Command:
        argv: Argv = [s.tool(self.wrapper), RANKS_FOLDER / self.source, "-o", file, *self.libraries]
        return Command(argv, {"OMPI_CC": str(compiler)} if compiler else {})

    def _not_tried(self, why: str, fix: str) -> Check:
        return Check(self.check_id, "warn", f"not tried: {why}", fix)

    def _build_and_judge(self, s: Subject, judge: Callable[[Subject, Path], Check]) -> Check:
        is_c = self.wrapper == "mpicc"
        if not (named := "".join(s[MPICC_LINE if is_c else _MPIFORT_LINE].split()[:1])):
            fix = "install Open MPI's development files (libopenmpi-dev or openmpi-devel)"
            return self._not_tried(f"this install has no working {self.wrapper}", fix)
        absent, stand_in = f"{self.wrapper} calls {named}, which is not here", None
        # These give the wrapper another compiler, or other flags, than the build's.
        own = ("CC", "CFLAGS") if is_c else ("FC", "FCFLAGS")
        names = (f"OMPI_{name}" for name in (*own, "CPPFLAGS", "LDFLAGS", "LIBS"))
        set_here = " ".join(name for name in names if name in s.env)
        unset = set_here and f"unset {set_here}"
        if not which(named, s.env):
            # Fortran's modules fit only the compiler that made them.
            stand_in = (which("cc", s.env) or which("gcc", s.env)) if is_c else None
            if not stand_in:
                fix = either(unset, "install that compiler, or load its module")
                if is_c and not unset:  # A compute node or an image that only runs programs.
                    detail = f"there is no C compiler here; mpicc calls {named}"
                    return Check(self.check_id, "skip", detail, f"to compile here, {fix}")
                return self._not_tried(absent, fix)
        with s.session.folder_for_programs() as folder:
            if not folder:
                why = f"{s.session.folder.parent} is mounted noexec, so no program runs there"
                return self._not_tried(why, "name another folder with --log-dir DIR")
            file = folder / Path(self.source).stem
            if not (built := s.session.run(self._compile(s, file, stand_in))).ok:
                check = failed(self.check_id, self.wrapper, built, unset or rebuild_fix(s))
                return replace(check, fix=either(unset, check.fix))
            check = judge(s, file)
        if stand_in and check.status == "pass" and self is _C:
            detail = f"{absent}; with {stand_in}, {check.detail}"
            return Check(self.check_id, "warn", detail, unset or export(OMPI_CC=stand_in))
        return check


_C = Program("c-program", "the C program", "hello.c")
_FORTRAN = Program("fortran-program", "the Fortran program", "ring.f90", "mpifort")


def numbers_in(reports: list[str]) -> list[tuple[int, ...]]:
    return [tuple(map(int, found.groups())) for found in filter(None, map(_HEADER.match, reports))]


def _launch(s: Subject, file: Path, results: Path, library_path: bool) -> Command:
    without = [] if library_path else ["/bin/sh", "-c", 'unset LD_LIBRARY_PATH; exec "$0" "$1"']
    return s.session.launch.command([*without, file, results], s.env, SHOW_LOAD_ERRORS)


def _run_c(s: Subject, file: Path, *, library_path: bool) -> Check:
    rule = only_inside(s.prefix, s[OMPI_INFO]) if s.staged else only_libmpi(s.libmpi)
    reports, failure = _C.run(s, file, library_path=library_path)
    for report in reports:
        for name, library in libraries_in(report).items():
            if problem := rule(name, Path(library)):
                return Check("c-program", "fail", f"the C program {problem}", rebuild_fix(s))
    return failure or _C.check_ring(s, reports, "a C program from mpicc runs")


def _judge_c(s: Subject, file: Path) -> Check:
    """It must run without LD_LIBRARY_PATH, which only a stage needs."""
    check = _run_c(s, file, library_path=s.staged)
    if s.staged:
        return check
    if check.status == "pass":
        return replace(check, detail=f"{check.detail}, with no LD_LIBRARY_PATH")
    if not s.env.get("LD_LIBRARY_PATH") or _run_c(s, file, library_path=True).status != "pass":
        return check
    detail = f"a C program runs only with LD_LIBRARY_PATH; without it, {check.detail}"
    return Check("c-program", "warn", detail, "load the same modules in every job")


def _judge_fortran(s: Subject, file: Path) -> Check:
    reports, failure = _FORTRAN.run(s, file)
    return failure or _FORTRAN.check_ring(s, reports, "a program that uses mpi_f08 runs")


_MPIFORT_LINE = wrapper_line("mpifort")
_C_RUN = _C.fact(_judge_c, library_path=False)
_FORTRAN_RUN = replace(_FORTRAN.fact(_judge_fortran), early=lambda s: s.passed("launch"))


@Row("c-program")
def staged_mpicc(s: Subject) -> Check | None:
    failure = Check("c-program", "fail", "the staged mpicc does not start", "read install.out")
    return None if s[MPICC_LINE] else failure


@Row("c-program", needs="launch", uses=[MPICC_LINE, _C_RUN], shown=True)
def c_program(s: Subject) -> Check:
    return s[_C_RUN]


@Row(
    "fortran-program",
    needs="c-program",
    uses=[_MPIFORT_LINE, _FORTRAN_RUN],
    when=lambda s: s.has_libmpi and any(s.libmpi.parent.glob("libmpi_usempif08.so*")),
    shown=True,
)
def fortran_program(s: Subject) -> Check:
    return s[_FORTRAN_RUN]
