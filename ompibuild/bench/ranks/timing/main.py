"""Time one kind of buffer: KIND SECONDS SIZE..., where KIND is host, gpu or staged."""

from __future__ import annotations

import time

from .buffers import Buffers
from .helpers import GpuMemory, HostMemory, Journal, loaded_libraries
from .links import Direct, Staged
from .loops import WINDOW, Loops, device_copy

# A window's messages get a place each only as far as this goes.
_LARGEST_CHECKED_WINDOW = 64 << 20


def main(journal: Journal, words: list[str]) -> None:
    kind, seconds, sizes = words[0], float(words[1]), [int(size) for size in words[2:]]
    # The CUDA context comes before MPI starts, or Open MPI 5 takes its slow path.
    memory = HostMemory() if kind == "host" else GpuMemory()
    import mpi4py
    from mpi4py import MPI

    comm = MPI.COMM_WORLD
    journal.record(
        rank=comm.rank, size=comm.size, mpi4py=mpi4py.__version__, libraries=loaded_libraries()
    )
    if comm.size != 2:
        return
    largest = max(sizes)
    buffers = Buffers(memory, max(largest, min(WINDOW * largest, _LARGEST_CHECKED_WINDOW)), journal)
    link = Staged(MPI, memory, largest) if kind == "staged" else Direct(MPI)
    loops = Loops(comm, link, buffers, seconds)
    latency, bandwidth = [], []
    started, cpu_started = time.perf_counter(), time.process_time()
    for size in sizes:
        journal.record(doing={"link": [0, 1], "bytes": size})
        latency.append(loops.latency(size))
        bandwidth.append(loops.bandwidth(size, latency[-1]["seconds"]))
    comm.Barrier()
    # A rank that waits for a message spins, so it uses a whole core if it can have one.
    core_share = (time.process_time() - cpu_started) / (time.perf_counter() - started)
    journal.record(doing=None, core_share=core_share)
    if comm.rank == 0:
        journal.record(times=latency, bandwidth=bandwidth)
        if kind == "gpu":
            journal.record(copy=[device_copy(buffers, size, seconds / 2) for size in sizes])
    comm.Barrier()
    journal.record(finished=True)
