"""Who the ranks are, what they loaded, and a ping-pong of host buffers."""

from __future__ import annotations

import ctypes
from pathlib import Path

from .exchange import Exchange
from .journal import Journal, loaded_libraries
from .memory import HostMemory


def main(journal: Journal, sizes: list[str]) -> None:
    import mpi4py
    from mpi4py import MPI

    comm = MPI.COMM_WORLD
    libraries = loaded_libraries()
    journal.record(
        rank=comm.rank,
        size=comm.size,
        mpi4py=mpi4py.__version__,
        libraries=libraries,
        cuda_query=_cuda_query(libraries.get("libmpi")),
        infiniband=_has_active_infiniband(),
    )
    numbers = [int(size) for size in sizes]
    Exchange(comm, HostMemory(), journal, max(numbers)).round_the_ring(numbers, timed=False)
    journal.record(finished=True)


def _cuda_query(libmpi: str | None) -> int | None:
    """None where the library lacks the function."""
    query = getattr(ctypes.CDLL(libmpi), "MPIX_Query_cuda_support", None)
    return query() if query else None


def _has_active_infiniband() -> bool:
    states = Path("/sys/class/infiniband").glob("*/ports/*/state")
    try:
        return any("ACTIVE" in state.read_text() for state in states)
    except OSError:
        return False
