"""Rank 0 sends an array that a kernel has yet to fill."""

import cupy
from planted import fill_slowly, mended, world, zeros

data = zeros()
if world.rank == 0:
    fill_slowly(data)
    if mended:
        cupy.cuda.get_current_stream().synchronize()
    world.Send(data, 1)  # FAULT
else:
    world.Recv(data, 0)
