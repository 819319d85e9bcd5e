"""Find the compilers, and try each on a real program."""

import os
import re
import shlex
import tempfile
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ompibuild.errors import writing_to
from ompibuild.support import process
from ompibuild.support.files import temporary_folder

_TIMEOUT_SECONDS = 30.0  # a commercial compiler may wait for its licence server
_MPI_WRAPPER = re.compile(r"mpi(i?cc|i?cxx|icx|icpc|icpx|c\+\+|CC|i?fort|ifx|f77|f90)(\..*)?")
_NUMBER = r"([0-9]+(?:\.[0-9]+)+)"
# Matched against `--version`, in this order: several vendors' compilers also mention clang.
_FAMILIES = (
    ("intel", rf"(?:Intel\(R\)|\((?:ICC|IFORT|IFX)\)).*?{_NUMBER}"),
    ("nvhpc", rf"^(?:nvc|nvc\+\+|nvfortran|pgcc|pgc\+\+|pgfortran) {_NUMBER}"),
    ("clang", rf"[cf]lang(?:-new)? version {_NUMBER}"),
    ("gcc", rf"\) {_NUMBER}.*\n.*Free Software Foundation"),
    ("unknown", _NUMBER),
)


@dataclass(frozen=True)
class Compiler:
    """`family` is gcc, clang, intel, nvhpc or unknown. `problem` is empty if it works."""

    command: str
    family: str
    version: str
    works: bool
    problem: str


@dataclass(frozen=True)
class Compilers:
    c: Compiler | None
    cxx: Compiler | None
    fortran: Compiler | None


@dataclass(frozen=True)
class _Language:
    variable: str
    flags: str
    usual_names: str
    file_name: str
    program: str


_C = '#include <stdio.h>\nint main(void) { return puts("") < 0; }\n'
_CXX = "#include <new>\nint main() { delete new int; return 0; }\n"
_FORTRAN = "program probe\n  print *, 1\nend program probe\n"
_C_LANGUAGE = _Language("CC", "CPPFLAGS CFLAGS LDFLAGS", "gcc cc clang", "probe.c", _C)
_LANGUAGES = (
    _C_LANGUAGE,
    _Language("CXX", "CPPFLAGS CXXFLAGS LDFLAGS", "g++ c++ clang++", "probe.cpp", _CXX),
    _Language("FC", "FCFLAGS LDFLAGS", "gfortran flang flang-new", "probe.f90", _FORTRAN),
)
# As in configure's test of Fortran's sizes. Its string is what a PIE link cannot take as it is.
_C_PART = '#include <stdio.h>\nvoid part(void) { puts("part"); }\n'


def variables_of(compiler: str) -> list[str]:
    """CC, CXX or FC, and the variables that hold its flags."""
    flags = next(language.flags for language in _LANGUAGES if language.variable == compiler)
    return [compiler, *flags.split()]


def identify(banner: str) -> tuple[str, str]:
    """The family and the version, from what `--version` printed."""
    for family, pattern in _FAMILIES:
        if match := re.search(pattern, banner, re.MULTILINE):
            return family, match[1]
    return "unknown", ""


def _first_error(result: process.Result) -> str:
    if result.timed_out:
        return f"no answer within {_TIMEOUT_SECONDS:g} s"
    lines = [line.strip() for line in result.output.splitlines() if line.strip()]
    errors = [line for line in lines if re.search("error|cannot|undefined", line, re.IGNORECASE)]
    return (errors or lines or [f"it made no program (exit status {result.returncode})"])[0][:300]


def _flags(names: str, env: Mapping[str, str]) -> list[str]:
    # Split as configure's shell does with an unquoted variable.
    return [word for name in names.split() for word in env.get(name, "").split()]


@contextmanager
def _folder_with(name: str, text: str, env: Mapping[str, str]) -> Iterator[Path]:
    scratch = env.get("TMPDIR", "")
    usable = scratch if os.access(scratch, os.W_OK | os.X_OK) else tempfile.gettempdir()
    with temporary_folder(Path(usable)) as folder, writing_to(folder):
        (folder / name).write_text(text)
        yield folder


def _compile_c(arguments: list[str], folder: Path, env: Mapping[str, str]) -> bool:
    argv = [*_command(_C_LANGUAGE, env).split(), *_flags("CPPFLAGS CFLAGS", env), *arguments]
    return process.run(argv, env=env, cwd=folder, timeout=_TIMEOUT_SECONDS).ok


def has_header(name: str, env: Mapping[str, str]) -> bool:
    """Whether the C compiler finds it, with the flags that configure would give it."""
    with _folder_with("probe.c", f"#include <{name}>\n", env) as folder:
        return _compile_c(["-E", "probe.c", "-o", "probe.i"], folder, env)


def library_problem(header: str, function: str, flags: list[str], env: Mapping[str, str]) -> str:
    """Why a C program that uses this function does not link with these flags, or nothing."""
    program = (
        f"#include <{header}>\nint main(void) {{ void *volatile f = {function}; return !f; }}\n"
    )
    if not (command := _command(_C_LANGUAGE, env).split()):
        return "there is no C compiler"
    with _folder_with("probe.c", program, env) as folder:
        argv = [*command, *_flags(_C_LANGUAGE.flags, env), "probe.c", *flags, *_flags("LIBS", env)]
        result = process.run(argv, env={**env, "LC_ALL": "C"}, cwd=folder, timeout=_TIMEOUT_SECONDS)
    return "" if result.ok else _first_error(result)


def _link_problem(words: list[str], language: _Language, env: Mapping[str, str]) -> str:
    with _folder_with(language.file_name, language.program, env) as folder:

        def link(*objects: str) -> str:
            argv = [*words, language.file_name, *objects, *_flags(language.flags, env)]
            result = process.run(
                [*argv, "-o", "probe"], env=env, cwd=folder, timeout=_TIMEOUT_SECONDS
            )
            return "" if result.ok and (folder / "probe").exists() else _first_error(result)

        (folder / "part.c").write_text(_C_PART)
        if language.variable != "FC" or not _compile_c(["-O2", "-c", "part.c"], folder, env):
            return link()
        if not (problem := link("part.o")):
            return ""
        return link() or f"it cannot link the C compiler's objects (try CFLAGS=-fPIC): {problem}"


def _find(language: _Language, env: Mapping[str, str]) -> Compiler | None:
    if not (command := _command(language, env)):
        return None
    try:
        words = shlex.split(command)
    except ValueError as error:
        return Compiler(command, "unknown", "", False, f"{language.variable}: {error}")
    if not process.which(words[0], env):
        return Compiler(command, "unknown", "", False, f"{words[0]}: command not found")
    banner = process.run([*words, "--version"], env=env, timeout=_TIMEOUT_SECONDS)
    if _MPI_WRAPPER.fullmatch(Path(words[0]).name):
        problem = "it is an MPI's wrapper, which would link that MPI into this one"
    elif "/" in words[0] and not Path(words[0]).is_absolute():
        problem = "the build runs in another folder, so give its full path"
    else:
        problem = _link_problem(words, language, env)
    return Compiler(command, *identify(banner.output if banner.ok else ""), not problem, problem)


def _command(language: _Language, env: Mapping[str, str]) -> str:
    usual = (name for name in language.usual_names.split() if process.which(name, env))
    return env.get(language.variable, "").strip() or next(usual, "")


def find_compilers(env: Mapping[str, str]) -> Compilers:
    """CC, CXX and FC, else the usual names on PATH. None where there is neither."""
    env = {**env, "LC_ALL": "C"}
    with ThreadPoolExecutor() as pool:
        return Compilers(*pool.map(lambda language: _find(language, env), _LANGUAGES))
