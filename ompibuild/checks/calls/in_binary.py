"""binary-calls: which of a program's MPI calls this install gets wrong. The program is not run."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ompibuild.checks.calls.findings import problems
from ompibuild.checks.calls.rows import CALLS, known_faults_of
from ompibuild.checks.row import Row
from ompibuild.checks.subject import Subject
from ompibuild.elf.loader import resolve_all
from ompibuild.elf.symbols import dynamic_symbols
from ompibuild.openmpi.calls import CallFault
from ompibuild.records.call_result import BROKEN, CallResult
from ompibuild.records.check import Check
from ompibuild.support.fix_commands import either
from ompibuild.support.units import counted

ID = "binary-calls"
# C's name, or Fortran's with any compiler's ending.
_SYMBOL = re.compile(r"P?MPI_([a-z0-9_]*?[a-z0-9])(_f08(ts)?)?_*", re.IGNORECASE)
_OF_OPEN_MPI = ("libmpi.", "libmpi_", "libopen-", "libmca_", "liboshmem")


def mpi_calls_of(binary: Path, env: Mapping[str, str]) -> set[str]:
    """Those that the program and its libraries import, by their names in C."""
    libraries = (path for path in resolve_all(binary, env).values() if path)
    files = [binary, *(path for path in libraries if not path.name.startswith(_OF_OPEN_MPI))]
    imported = (_SYMBOL.fullmatch(name) for file in files for name in dynamic_symbols(file)[1])
    return {f"MPI_{match[1].capitalize()}" for match in imported if match}


def check_calls_in(
    name: str, used: set[str], cells: Sequence[CallResult], faults: Sequence[CallFault], mend: str
) -> Check:
    """What the table found counts first. A known fault stands in where it tried no such buffer."""
    broken = [cell for cell in cells if cell.call in used and cell.status in BROKEN]
    lines = [*problems(broken), *_untried_faults(used, cells, faults, mend)]
    if not lines:
        detail = f"{name} has {counted(len(used), 'MPI call')}, and none is known to go wrong here"
        return Check(ID, "pass", detail)
    details = [f"{name} has calls that this install gets wrong", *(line.detail for line in lines)]
    # Only a warning: the symbols do not tell with which buffers and types the program calls them.
    return Check(ID, "warn", "\n".join(details), "\n".join(dict.fromkeys(c.fix for c in lines)))


def _untried_faults(
    used: set[str], cells: Sequence[CallResult], faults: Sequence[CallFault], mend: str
) -> Iterator[Check]:
    tried = [cell for cell in cells if cell.status != "skip"]
    for fault in faults:
        settled = {cell.call for cell in tried if fault.covers(cell)}
        if calls := sorted(call for call in used - settled if fault.is_in(call)):
            fix = either(mend, fault.way_round) or "avoid that use of the call"
            yield Check(ID, "warn", f"{', '.join(calls)}: {fault.problem}", fix)


@Row(ID, needs="host-pingpong", when=lambda s: bool(s.binary) and s.has_libmpi, shown=True)
def binary_calls(s: Subject) -> Check:
    assert s.binary
    known, trial = known_faults_of(s), s.get(CALLS)
    used, cells = mpi_calls_of(s.binary, s.env), trial.results if trial else []
    return check_calls_in(s.binary.name, used, cells, known.faults, known.upgrade_fix)
