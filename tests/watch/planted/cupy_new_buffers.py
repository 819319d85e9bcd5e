"""Without CuPy's pool, each message comes from a new allocation."""

import cupy
from planted import mended, peer, world, zeros

received = zeros(1 << 18)
if not mended:
    cupy.cuda.set_allocator(None)
for _ in range(300):
    sent = cupy.empty_like(received)
    world.Sendrecv(sent, peer, recvbuf=received, source=peer)  # FAULT
    world.Barrier()
