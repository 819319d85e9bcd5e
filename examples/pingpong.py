"""Ping-pong between two ranks with GPU buffers. Needs mpi4py, CuPy and a GPU.

Start it with: mpirun -n 2 ompibuild-python -m mpi4py pingpong.py
Any Python with those two will do. `-m mpi4py` ends both ranks when one fails.
"""

import os
import sys

import numpy

try:
    import cupy

    gpus = cupy.cuda.runtime.getDeviceCount()
except (ImportError, RuntimeError) as error:
    sys.exit(f"This program needs CuPy and an NVIDIA GPU with its driver.\n({error})\n")

# Start CUDA before MPI. The other way round, Open MPI 5.0 sends GPU buffers through the host.
local_rank = os.environ.get("OMPI_COMM_WORLD_LOCAL_RANK", os.environ.get("SLURM_LOCALID", 0))
cupy.cuda.Device(int(local_rank) % gpus).use()
cupy.cuda.runtime.deviceSynchronize()

from mpi4py import MPI  # noqa: E402  This import calls MPI_Init.

ROUNDS = 10
world = MPI.COMM_WORLD
if world.size != 2:
    sys.exit("Ping-pong takes two ranks: mpirun -n 2 ompibuild-python -m mpi4py pingpong.py")


def round_trip(outgoing, incoming):
    """Rank 0 sends a message, and rank 1 sends back what it got."""
    if world.rank == 0:
        world.Send(outgoing, dest=1)
        world.Recv(incoming, source=1)
    else:
        world.Recv(incoming, source=0)
        world.Send(incoming, dest=0)


for size in (8, 4 << 20, 256 << 20):
    expected = numpy.arange(1, size // 4 + 1, dtype=numpy.int32)
    outgoing = cupy.asarray(expected)
    incoming = cupy.zeros(expected.shape, expected.dtype)
    cupy.cuda.runtime.deviceSynchronize()  # MPI does not wait for the GPU's work
    round_trip(outgoing, incoming)  # the first one is slow: not timed

    world.Barrier()
    start = MPI.Wtime()
    for _ in range(ROUNDS):
        round_trip(outgoing, incoming)
    seconds = (MPI.Wtime() - start) / (2 * ROUNDS)

    if not numpy.array_equal(incoming.get(), expected):
        sys.exit(f"rank {world.rank}: the message of {size} bytes arrived wrong")
    if world.rank == 0:
        print(f"{size:10} bytes {seconds * 1e6:10.1f} us {size / seconds / 1e9:10.3f} GB/s")

world.Barrier()
if world.rank == 0:
    print("every byte arrived right")
