"""The variables that put a rank on this install's MPI, as ompibuild-rank does in a shell."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ompibuild.openmpi.layout import libmpi_of


@dataclass(frozen=True)
class Preload:
    """Our libraries in the order in which they see a call, and the variables that they read."""

    libraries: tuple[Path, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)


def rank_variables(prefix: Path, preload: Preload, env: Mapping[str, str]) -> dict[str, str]:
    """They add to what `env` has. mpirun, srun and their daemons must not get them."""
    variables, libmpi = dict(preload.variables), libmpi_of(prefix, env)
    # So that a program linked against another Open MPI loads this one. The system's own folder
    # stays off the path, where it would hide the libraries of loaded modules.
    folders = [] if prefix == Path("/usr") else [str(libmpi.parent)]
    entries = []
    for library in preload.libraries:
        has_space = " " in str(library)  # LD_PRELOAD splits at spaces, and LD_LIBRARY_PATH does not
        entries.append(library.name if has_space else str(library))
        folders += [str(library.parent)] * has_space
    if entries:
        variables["OMPIBUILD_LIBMPI"] = str(libmpi)
        variables["LD_PRELOAD"] = _joined(env.get("LD_PRELOAD"), *entries)
        # AddressSanitizer refuses to start behind any preload. Ours replace no allocator.
        variables["ASAN_OPTIONS"] = _joined("verify_asan_link_order=0", env.get("ASAN_OPTIONS"))
    if folders:
        variables["LD_LIBRARY_PATH"] = _joined(*folders, env.get("LD_LIBRARY_PATH"))
    return variables


def _joined(*entries: str | None) -> str:
    return ":".join(filter(None, entries))
