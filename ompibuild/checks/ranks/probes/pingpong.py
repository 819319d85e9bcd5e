"""Ping-pong of GPU buffers. The first word says whether CUDA or MPI starts first."""

from __future__ import annotations

import importlib

from .exchange import Exchange
from .journal import Journal, loaded_libraries
from .memory import GpuMemory


def main(journal: Journal, words: list[str]) -> None:
    first, sizes = words[0], [int(size) for size in words[1:]]
    if first == "mpi":
        importlib.import_module("mpi4py.MPI")
    memory = GpuMemory()
    from mpi4py import MPI

    comm = MPI.COMM_WORLD
    journal.record(rank=comm.rank, size=comm.size, libraries=loaded_libraries())
    Exchange(comm, memory, journal, max(sizes)).round_the_ring(sizes, timed=True)
    journal.record(finished=True)
