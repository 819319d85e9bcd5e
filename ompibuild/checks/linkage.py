"""Rung 3: read the install's ELF files and wrapper flags. Nothing is loaded."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from ompibuild.checks.failures import REBUILD
from ompibuild.checks.layout import tool_of
from ompibuild.machine.driver import is_stub, libcuda_on_path
from ompibuild.machine.loader import library_path, read_dynamic, resolve_all
from ompibuild.outcome import Check

DRIVER = "libcuda.so.1"
CORE_LIBRARIES = ("libmpi.", "libopen-pal.", "libopen-rte.")
_PROGRAMS = ("mpirun", "ompi_info", "opal_wrapper", "orted", "prte", "prted")


def stub_folders_of(file: Path) -> list[str]:
    dynamic = read_dynamic(file)
    entries = (*dynamic.rpath, *dynamic.runpath) if dynamic else ()
    return [entry for entry in entries if _holds_stubs(Path(entry))]


def _holds_stubs(folder: Path) -> bool:
    link_stub = folder / "libcuda.so"
    return "stubs" in folder.parts or (
        folder.is_absolute() and link_stub.is_file() and is_stub(link_stub)
    )


def _elf_files(prefix: Path, libmpi: Path, plugins: Path | None) -> Iterator[Path]:
    yield from (tool_of(prefix, name) for name in _PROGRAMS)
    for pattern in ("libmpi*", "libopen-*", "libmca_*", "libpmix*", "libprrte*"):
        yield from libmpi.parent.glob(f"{pattern}.so*")
    if plugins:
        yield from plugins.glob("*.so")


def check_run_paths(prefix: Path, libmpi: Path, plugins: Path | None, wrapper: str) -> Check:
    """`wrapper` is the command line that mpicc would run."""
    files = sorted({file.resolve() for file in _elf_files(prefix, libmpi, plugins)})
    files = [file for file in files if file.is_file()]
    found = [
        f"{entry} in the run path of {file}" for file in files for entry in stub_folders_of(file)
    ]
    folders = re.findall(r"/[^\s,:]+", wrapper)
    found += [f"{name} in mpicc's flags" for name in folders if "stubs" in Path(name).parts]
    if found:
        more = f" (and {len(found) - 1} more)" if len(found) > 1 else ""
        return Check(
            "run-paths",
            "fail",
            f"a stub can take the driver's place: {found[0]}{more}",
            "name the stubs only in --with-cuda-libdir, as `ompibuild install` does",
        )
    return Check("run-paths", "pass", f"no stubs folder in {len(files)} files or in mpicc's flags")


def check_libraries(libmpi: Path, env: Mapping[str, str]) -> Check:
    if read_dynamic(libmpi) is None:
        return Check("libraries", "fail", f"{libmpi} is damaged", REBUILD)
    resolved = resolve_all(libmpi, env)
    if missing := [name for name, path in resolved.items() if not path and name != DRIVER]:
        fix = 'load the modules of the build, and run: eval "$(ompibuild env)"'
        return Check("libraries", "fail", f"{libmpi} cannot find {', '.join(missing)}", fix)
    if DRIVER in resolved:
        detail = f"{libmpi} needs {DRIVER}, so no program starts on a node without a driver"
        return Check("libraries", "fail", detail, "build 5.0.2 or later, without --enable-static")
    strangers = {
        own: path
        for name, path in resolved.items()
        if path and (own := libmpi.parent / name).is_file() and not own.samefile(path)
    }
    if not strangers:
        return Check("libraries", "pass", "libmpi loads its own libraries and needs no driver")
    on_path = {str(path.parent) for path in strangers.values() if path.parent in library_path(env)}
    return Check(
        "libraries",
        "fail" if any(own.name.startswith(CORE_LIBRARIES) for own in strangers) else "warn",
        "; ".join(f"libmpi loads {path} and not {own}" for own, path in strangers.items()),
        f"take {' and '.join(sorted(on_path))} off LD_LIBRARY_PATH"
        if on_path
        else f"put {libmpi.parent} first on LD_LIBRARY_PATH, or {REBUILD}",
    )


def stub_fix(stub: Path, env: Mapping[str, str]) -> str:
    if stub.parent in library_path(env):
        return f"take {stub.parent} off LD_LIBRARY_PATH"
    return f"remove {stub} from the loader's path, and run ldconfig"


def check_no_stub(env: Mapping[str, str]) -> Check:
    libcuda = libcuda_on_path(env)
    if libcuda and is_stub(libcuda):
        detail = f"{libcuda} is a stub that poses as the driver; it is only for linking"
        return Check("no-stub", "fail", detail, stub_fix(libcuda, env))
    for folder in filter(_holds_stubs, library_path(env)):
        detail = f"the stubs folder {folder} is on LD_LIBRARY_PATH, and can hide real libraries"
        return Check("no-stub", "warn", detail, f"take {folder} off LD_LIBRARY_PATH")
    return Check("no-stub", "pass", f"no stub poses as {DRIVER}")
