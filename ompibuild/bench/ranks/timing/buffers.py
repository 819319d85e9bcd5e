"""A rank's two buffers, and the check of what arrived. Neither runs inside a timer."""

from __future__ import annotations

import numpy as np

from .helpers import HostMemory, Journal, noise


class Buffers:
    """Every message is fixed noise, XORed with a key that changes with each use."""

    def __init__(self, memory: HostMemory, capacity: int, journal: Journal) -> None:
        self.outgoing, self.incoming = memory.empty(capacity), memory.empty(capacity)
        self._memory, self._journal = memory, journal
        self._noise = noise(capacity)
        self._scratch = np.empty_like(self._noise)
        self._key = 0

    def prepare(self, size: int, *, sends: bool, receives: bool) -> None:
        """Both ranks call this equally often, which keeps their keys alike."""
        self._key = (self._key + 7) % 256
        # Every incoming byte starts out wrong, so that one that never arrives is caught.
        fills = [(self.outgoing, self._key)] * sends + [
            (self.incoming, self._key ^ 0xFF)
        ] * receives
        for buffer, key in fills:
            values = np.bitwise_xor(self._noise[:size], np.uint8(key), out=self._scratch[:size])
            self._memory.write(buffer[:size], values)

    def check(self, sender: int, size: int, messages: int = 1) -> None:
        """Compares `messages` messages that lie one after another."""
        errors = self._scratch[: size * messages]
        self._memory.read(self.incoming[: len(errors)], errors)
        errors ^= self._noise[: len(errors)]
        errors ^= np.uint8(self._key)
        if wrong := int(np.count_nonzero(errors)):
            offset = int((errors != 0).argmax()) % size
            self._journal.append(
                "wrong", {"sender": sender, "bytes": size, "count": wrong, "offset": offset}
            )
