"""The program waits for the default stream, and the kernel is on another."""

import cupy
from planted import fill_slowly, mended, world, zeros

data, total = zeros(), zeros()
with cupy.cuda.Stream(non_blocking=True) as stream:
    fill_slowly(data)
(stream if mended else cupy.cuda.Stream.null).synchronize()
world.Iallreduce(data, total).Wait()  # FAULT
