"""Large messages, on an MPI that started before there was a CUDA context."""

from planted import peer, world, zeros

sent, received = zeros(8 << 20), zeros(8 << 20)
for _ in range(20):
    world.Sendrecv(sent, peer, recvbuf=received, source=peer)  # FAULT
