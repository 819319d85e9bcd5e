"""The receives name a tag that no send has."""

from planted import mended, peer, world, zeros

sent, received = zeros(), zeros()
sending = world.Isend(sent, peer, tag=1)
world.Recv(received, peer, tag=1 if mended else 2)  # FAULT
sending.Wait()
