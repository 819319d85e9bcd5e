"""What the planted CuPy programs share. Each leaves out its fault when given `mended`."""

import sys

import cupy
from mpi4py import MPI

world = MPI.COMM_WORLD
peer = world.rank ^ 1
mended = "mended" in sys.argv
_FILL = "for (long long start = clock64(); clock64() - start < cycles;) {} out = 1"
fill = cupy.ElementwiseKernel("int64 cycles", "float32 out", _FILL)


def zeros(count=1024):
    """The kernel is compiled here, so that a later launch returns at once."""
    array = cupy.empty(count, "float32")
    fill(0, array)
    array.fill(0)
    cupy.cuda.runtime.deviceSynchronize()
    world.Barrier()
    return array


def fill_slowly(array):
    fill(100_000_000, array)
