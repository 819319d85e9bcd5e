"""Rank 1 launches all the kernels."""

import cupy
from planted import fill_slowly, mended, world, zeros

data = zeros()
for _ in range(4):
    for _ in range(1 if mended else 12 * world.rank):
        fill_slowly(data)
    cupy.cuda.runtime.deviceSynchronize()
    world.Bcast(data, root=1)  # FAULT
