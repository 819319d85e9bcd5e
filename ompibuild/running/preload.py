"""Compile the libraries that ranks preload on first use, and keep them in the cache."""

import os
import platform
import shlex
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ompibuild.errors import MissingError, OmpibuildError
from ompibuild.ranks import RANKS_FOLDER
from ompibuild.support import process
from ompibuild.support.files import atomic_writer, can_write_in, fingerprint, temporary_folder
from ompibuild.watch.wrappers import wrappers_source

# No -fsanitize or -march=native from CFLAGS: any program on any node may load these.
_FLAGS = ("-shared", "-fPIC", "-O2")
_COMPILE_SECONDS = 120


@dataclass(frozen=True)
class Library:
    """`patterns` name its files under ranks/. `generated` gives the text of one more."""

    name: str
    in_prefix: str  # where an install has a copy
    patterns: tuple[str, ...]
    generated: Callable[[], str] = str

    def files(self) -> list[Path]:
        return [file for pattern in self.patterns for file in sorted(RANKS_FOLDER.glob(pattern))]


CONTEXT = Library("context", "lib/libompibuild-rank.so", ("preload/*.[ch]",))
_SHARED = ("preload/preload.h", "preload/next_symbol.c", "preload/warn_once.c")
WATCH = Library("watch", "lib/libompibuild-watch.so", ("watch/*.[ch]", *_SHARED), wrappers_source)


def library_path(library: Library, cache: Path) -> Path:
    """The compiler is no part of the key, so that a node without one finds the library."""
    texts = [library.generated(), *(file.read_text() for file in library.files())]
    key = fingerprint(texts, _FLAGS, platform.machine(), platform.libc_ver())
    return cache / "run" / f"libompibuild-{library.name}-{key}.so"


def cached_libraries(cache: Path) -> list[Path]:
    patterns = (f"run/libompibuild-{library.name}-*.so" for library in (CONTEXT, WATCH))
    return sorted(path for pattern in patterns for path in cache.glob(pattern))


def library_for(
    library: Library, prefix: Path, cache: Path, env: Mapping[str, str], *, dry_run: bool
) -> Path:
    """The install's copy may be an older ompibuild's, so it serves only where none can be made."""
    cached, installed = library_path(library, cache), prefix / library.in_prefix
    if not os.access(cached, os.R_OK) and installed.is_file():
        has_compiler = any(process.which(compiler[0], env) for compiler in _compilers(env))
        if not (has_compiler and can_write_in(cached.parent)):
            return installed
    return cached if dry_run else obtain_library(library, cache, env)


def obtain_library(library: Library, cache: Path, env: Mapping[str, str]) -> Path:
    """Needs no lock: runs that start together each put a whole file in place."""
    path = library_path(library, cache)
    if {":", ";"} & set(str(path)):
        raise OmpibuildError(
            f"the loader cannot take a path with a colon or semicolon: {path}",
            fix="add --cache-dir DIR with another folder",
        )
    if os.access(path, os.R_OK):
        return path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_writer(path, mode=0o755) as file:
            file.write(compile_library(library, env))
    except OSError as error:
        fix = "add --cache-dir DIR with a folder that you can write"
        raise OmpibuildError(f"cannot write {path}: {error.strerror}", fix=fix) from None
    return path


def compile_library(library: Library, env: Mapping[str, str]) -> bytes:
    evidence, files = [], library.files()
    flags = [*_FLAGS, *(f"-I{folder}" for folder in dict.fromkeys(file.parent for file in files))]
    with temporary_folder(Path(tempfile.gettempdir())) as scratch:
        output, generated = scratch / "library.so", scratch / "generated.c"
        generated.write_text(library.generated())
        sources = [str(file) for file in (*files, generated) if file.suffix == ".c"]
        for compiler in _compilers(env):
            argv = [*compiler, *flags, "-o", str(output), *sources, "-ldl", "-pthread"]
            result = process.run(argv, env=env, timeout=_COMPILE_SECONDS)
            if result.ok and output.is_file():
                return output.read_bytes()
            evidence += result.output.splitlines()[:3]
    raise MissingError(
        "no C compiler here could compile the library that the ranks preload",
        evidence=evidence,
        fix="install gcc, or repeat the command once on a machine that has it and shares the cache",
    )


def _compilers(env: Mapping[str, str]) -> list[list[str]]:
    """The system's first: CC may be mpicc, or link libraries that only its module provides."""
    try:
        named = shlex.split(env.get("CC", ""))
    except ValueError:
        named = []
    return [["cc"], ["gcc"], *([named] if named else [])]
