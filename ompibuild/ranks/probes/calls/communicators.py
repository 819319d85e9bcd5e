"""Communicators that are not cut from MPI_COMM_WORLD: of sessions, groups and spawned processes."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .case import Case, NotHereError
from .collectives import reduced

_TAG = "ompibuild"
_CHILD = Path(__file__).with_name("spawned.py")
# What the child needs to load this MPI. It would get only the environment of its daemon.
_HANDED_ON = re.compile(r"(LD_LIBRARY_|PYTHON)PATH|(UC[XC]|FI|MPI4PY)_.*")


def use(case: Case, comm: Any = None) -> None:
    """A message round the ring, and a sum. `comm` has the same ranks in the same order."""
    comm = case.comm if comm is None else comm
    sent, got, total = case.own(), case.blank(), case.blank()
    case.expect(got, case.of(case.previous))
    case.expect(total, reduced(case, case.ranks, case.count))
    comm.Sendrecv(sent, case.next, 0, got, case.previous, 0)
    comm.Allreduce(sent, total)


def _require_mpi_4(mpi: Any) -> None:
    """mpi4py imitates some of these calls on an older MPI, which would prove nothing."""
    if mpi.get_vendor()[1] < (5,):
        raise NotImplementedError


@contextmanager
def world_of_a_session(mpi: Any) -> Iterator[Any]:
    _require_mpi_4(mpi)
    session = mpi.Session.Init()
    group = session.Create_group("mpi://WORLD")
    comm = mpi.Intracomm.Create_from_group(group, _TAG)
    yield comm
    comm.Free()
    group.Free()
    session.Finalize()


def in_a_session(case: Case) -> None:
    with world_of_a_session(case.mpi) as comm:
        use(case, comm)


def from_group(case: Case) -> None:
    _require_mpi_4(case.mpi)
    comm = case.mpi.Intracomm.Create_from_group(case.comm.Get_group(), _TAG)
    use(case, comm)
    comm.Free()


def from_groups(case: Case) -> None:
    """The first rank on one side, and the others on the other."""
    _require_mpi_4(case.mpi)
    world = case.comm.Get_group()
    sides = world.Incl([0]), world.Excl([0])
    own, other = sides if case.is_root else sides[::-1]
    between = case.mpi.Intercomm.Create_from_groups(own, 0, other, 0, _TAG)
    merged = between.Merge(high=not case.is_root)
    use(case, merged)
    merged.Free()
    between.Free()


def spawn_and_merge(case: Case) -> None:
    """One more process joins a sum. It stays off the GPU, which may have no room for it."""
    if "OMPI_COMM_WORLD_RANK" not in os.environ:
        raise NotHereError("only a job that mpirun started can spawn")
    variables = [
        f"{name}={text}" for name, text in os.environ.items() if _HANDED_ON.fullmatch(name)
    ]
    words = [*variables, sys.executable, "-m", "mpi4py", str(_CHILD), str(case.count)]
    try:
        between = case.comm.Spawn("/usr/bin/env", words)
    except case.mpi.Exception as error:
        raise NotHereError(f"the launcher started no further process ({error})") from None
    try:
        between.Send(b"", 0)
    except case.mpi.Exception as error:
        # Shared memory does not join two jobs, and ob1 leaves out the loopback interface.
        raise NotHereError(f"no network here reaches a spawned process ({error})") from None
    between.Recv(bytearray(), 0)
    merged = between.Merge(high=False)
    sent, got = case.own(), case.blank()
    case.expect(got, reduced(case, case.ranks, case.count) + 1)
    merged.Allreduce(sent, got)
    merged.Free()
    between.Disconnect()
