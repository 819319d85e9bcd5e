"""Ping-pong along each link of a ring of ranks, with every byte compared."""

from __future__ import annotations

import statistics
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from .journal import Journal
from .memory import HostMemory, noise
from .ring import ring_links

# Bytes behind each message, which must stay as they were.
_GUARD_BYTES = 64
# Later links only have to be found sound, so that a large ring stays quick.
_LARGEST_ON_LATER_LINKS = 20 << 20
_TIMING_SECONDS = 0.1
_FEWEST_ROUNDS, _MOST_ROUNDS = 3, 200


class Exchange:
    """A message is fixed noise, XORed with a key that changes with its sender and round."""

    def __init__(self, comm: Any, memory: HostMemory, journal: Journal, largest: int) -> None:
        self._comm, self._memory, self._journal = comm, memory, journal
        self._noise = noise(largest + _GUARD_BYTES)
        self._scratch = np.empty_like(self._noise)
        self._outgoing = memory.empty(len(self._noise))
        self._incoming = memory.empty(len(self._noise))

    def round_the_ring(self, sizes: Sequence[int], *, timed: bool) -> None:
        """One link at a time, so that a crash or a hang points at one."""
        for number, link in enumerate(ring_links(self._comm.size)):
            for step, size in enumerate(sizes):
                if self._comm.rank in link and (number == 0 or size <= _LARGEST_ON_LATER_LINKS):
                    self._journal.record(doing={"link": link, "bytes": size})
                    # Checked before and after the timing: CUDA IPC starts with the second message.
                    self._checked_round(link, size, 2 * (number + step))
                    if timed and number == 0:
                        self._time(link, size)
                    self._checked_round(link, size, 2 * (number + step) + 1)
            self._journal.record(doing=None)
            self._comm.Barrier()

    def _peer(self, link: tuple[int, int]) -> int:
        return link[1] if self._comm.rank == link[0] else link[0]

    def _bounce(self, link: tuple[int, int], outgoing: Any, incoming: Any) -> None:
        if self._comm.rank == link[0]:
            self._comm.Send(outgoing, link[1])
            self._comm.Recv(incoming, link[1])
        else:
            self._comm.Recv(incoming, link[0])
            self._comm.Send(outgoing, link[0])

    def _fill(self, buffer: Any, size: int, key: int) -> None:
        values = np.bitwise_xor(self._noise[:size], np.uint8(key), out=self._scratch[:size])
        self._memory.write(buffer[:size], values)

    def _checked_round(self, link: tuple[int, int], size: int, round_number: int) -> None:
        peer = self._peer(link)
        expected = _key(peer, round_number)
        self._fill(self._outgoing, size, _key(self._comm.rank, round_number))
        # Every byte starts out wrong, so that one that never arrives is caught.
        self._fill(self._incoming, size + _GUARD_BYTES, expected ^ 0xFF)
        self._bounce(link, self._outgoing[:size], self._incoming[:size])

        errors = self._scratch[: size + _GUARD_BYTES]
        self._memory.read(self._incoming[: len(errors)], errors)
        errors ^= self._noise[: len(errors)]
        errors ^= np.uint8(expected)
        errors[size:] ^= np.uint8(0xFF)
        if wrong := int(np.count_nonzero(errors)):
            first = int((errors != 0).argmax())
            self._journal.append(
                "wrong", {"sender": peer, "bytes": size, "count": wrong, "offset": first}
            )

    def _time(self, link: tuple[int, int], size: int) -> None:
        outgoing, incoming = self._outgoing[:size], self._incoming[:size]

        def one_way_seconds() -> float:
            started = time.perf_counter()
            self._bounce(link, outgoing, incoming)
            return (time.perf_counter() - started) / 2

        def agreed_rounds(one_way: float) -> int:
            own = min(_MOST_ROUNDS, int(_TIMING_SECONDS / (2 * one_way)))
            peer = self._peer(link)
            return int(min(own, self._comm.sendrecv(own, peer, source=peer)))

        agreed_rounds(1.0)  # waits until the peer has compared its buffer
        rounds = agreed_rounds(one_way_seconds())
        # The GPU's clocks fall while the host compares buffers; these rounds bring them up.
        warm = [one_way_seconds() for _ in range(rounds)]
        if warm:
            rounds = agreed_rounds(statistics.median(warm))
        times = [one_way_seconds() for _ in range(max(_FEWEST_ROUNDS, rounds))]
        if self._comm.rank == link[0]:
            self._journal.append("times", {"bytes": size, "seconds": statistics.median(times)})


def _key(sender: int, round_number: int) -> int:
    return (101 * sender + 7 * round_number + 1) % 256
