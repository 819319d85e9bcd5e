"""Hello from every rank and its GPU, with mpi4py and CuPy. Runs without a GPU too."""

import os
import sys


def start_gpu():
    """Start CUDA on this rank's GPU, and describe it."""
    try:
        import cupy
    except ImportError:
        return "no CuPy, so no GPU"
    cuda = cupy.cuda.runtime
    local_rank = os.environ.get("OMPI_COMM_WORLD_LOCAL_RANK", os.environ.get("SLURM_LOCALID", 0))
    try:
        device = int(local_rank) % cuda.getDeviceCount()
    except cuda.CUDARuntimeError as error:
        return f"no GPU ({error})"
    cuda.setDevice(device)
    cuda.deviceSynchronize()  # makes the CUDA context
    return f"GPU {device} ({cuda.getDeviceProperties(device)['name'].decode()})"


gpu = start_gpu()

from mpi4py import MPI  # noqa: E402  This import calls MPI_Init, so it comes after CUDA's start.

world = MPI.COMM_WORLD
sys.stdout.write(f"rank {world.rank} of {world.size} on {MPI.Get_processor_name()}: {gpu}\n")
