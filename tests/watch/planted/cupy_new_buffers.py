"""Without CuPy's pool, each message goes into a new allocation."""

import cupy
from planted import mended, peer, world, zeros

sent = zeros(1 << 20)
if not mended:
    cupy.cuda.set_allocator(None)
for _ in range(300):
    received = cupy.empty_like(sent)
    world.Sendrecv(sent, peer, recvbuf=received, source=peer)  # FAULT
    world.Barrier()
