"""One call on one rank: its buffers, how it is made, and what they must hold afterwards."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..memory import HostMemory, noise

_GUARD_COUNT = 16  # numbers behind each buffer, which must stay as they were
_OWN_TAG = 9999
_TIMING_SECONDS, _FEWEST_ROUNDS, _MOST_ROUNDS = 0.05, 2, 20


class NotHereError(Exception):
    """This MPI or this machine cannot try the call."""


def highest(comm: Any, own: float) -> float:
    """Of all ranks' values. By plain messages, so that a broken collective spoils no other call."""
    values = np.full(comm.size, own, np.float64)
    if comm.rank:
        comm.Send(values[:1], 0, _OWN_TAG)
        comm.Recv(values, 0, _OWN_TAG)
    else:
        for rank in range(1, comm.size):
            comm.Recv(values[rank : rank + 1], rank, _OWN_TAG)
        for rank in range(1, comm.size):
            comm.Send(values, rank, _OWN_TAG)
    return float(values.max())


class Space:
    """One kind of memory. Its blocks serve call after call, since allocating is slow."""

    def __init__(self, memory: HostMemory) -> None:
        self.memory = memory
        self._blocks: dict[int, Any] = {}
        self._numbers = noise(0)

    def block(self, place: int, size: int) -> Any:
        if len(self._blocks.get(place, ())) < size:
            self._blocks[place] = self.memory.empty(max(size, 4 << 20))
        return self._blocks[place][:size]

    def numbers(self, start: int, count: int) -> Any:
        """From 0 to 127, so that a float holds their sum exactly, in any order."""
        if len(self._numbers) < start + count:
            self._numbers = noise(start + count + (1 << 16)) >> 1
        return self._numbers[start : start + count]


@dataclass
class _Buffer:
    handed: Any  # what the call gets
    guarded: Any
    memory: HostMemory
    before: Any
    expected: Any = None
    undefined_from: int | None = None


class Case:
    """`count` numbers are a rank's whole message; `block` is one rank's part of it."""

    def __init__(
        self, mpi: Any, comm: Any, space: Space, call: str, count: int, folder: str
    ) -> None:
        self.mpi, self.comm, self.memory, self.folder = mpi, comm, space.memory, folder
        self.on_host = type(space.memory) is HostMemory
        self.rank, self.size = self.comm.rank, self.comm.size
        self.ranks, self.is_root = range(self.size), self.rank == 0
        self.next, self.previous = (self.rank + 1) % self.size, (self.rank - 1) % self.size
        self.count, self.block = count, max(1, count // self.size)
        self.dtype: Any = np.float32
        self.in_place = self.timed = False
        self.seconds: float | None = None
        self.wrong_elsewhere = 0  # found by an entry that compares by itself
        self._space, self.name = space, call.removeprefix("MPI_")
        self._salt = sum(call.encode())
        self._buffers: list[_Buffer] = []

    def of(self, rank: int, count: int | None = None) -> Any:
        """The numbers that this rank sends."""
        numbers = self._space.numbers(self._salt + 37 * rank, count or self.count)
        return numbers.astype(self.dtype)

    def join(self, parts: Iterable[Any]) -> Any:
        return np.concatenate(list(parts))

    def buffer(self, values: Any, on_host: bool = False) -> Any:
        """In the case's kind of memory, unless it is to be `on_host`."""
        before = np.concatenate([values, np.full(_GUARD_COUNT, -1).astype(values.dtype)])
        if on_host:
            memory, guarded = HostMemory(), np.empty_like(before)
        else:
            block = self._space.block(len(self._buffers), before.nbytes)
            memory, guarded = self.memory, block.view(values.dtype)
        memory.write(guarded, before)
        self._buffers.append(_Buffer(guarded[: len(values)], guarded, memory, before))
        return self._buffers[-1].handed

    def own(self, count: int | None = None) -> Any:
        return self.buffer(self.of(self.rank, count))

    def filler(self, count: int | None = None) -> Any:
        return np.full(count or self.count, np.array(-1).astype(self.dtype))

    def blank(self, count: int | None = None) -> Any:
        return self.buffer(self.filler(count))

    def expect(self, buffer: Any, values: Any) -> None:
        """The buffer must start with these. Every other one must stay as it was."""
        entry = next(each for each in self._buffers if each.handed is buffer)
        entry.expected = entry.before.copy()
        entry.expected[: len(values)], entry.undefined_from = values, len(values)

    def method(self, owner: Any = None, name: str = "") -> Any:
        owner, name = self.comm if owner is None else owner, name or self.name
        if not hasattr(owner, name):
            raise NotHereError(f"this mpi4py has no {name}")
        return getattr(owner, name)

    def call(self, *arguments: Any, on: Any = None, name: str = "") -> None:
        """Make the entry's call and wait for it, whether it blocks, starts or persists."""
        method = self.method(on, name)
        request = method(*arguments)
        persists = isinstance(request, self.mpi.Prequest)

        def once_more() -> None:
            if persists:
                request.Start()
                request.Wait()
            elif (started := method(*arguments)) is not None:
                started.Wait()

        if not persists and request is not None:
            request.Wait()
        if self.timed:
            self.seconds = self._best_time(once_more)
            if self.in_place:  # each round has added to the last one's result
                self._refill()
                once_more()
        elif persists:
            for _ in self.twice():
                once_more()
        if persists:
            request.Free()

    def _refill(self, zeros: bool = False) -> None:
        for each in self._buffers:
            each.memory.write(each.guarded, each.before * 0 if zeros else each.before)

    def twice(self) -> Iterator[None]:
        """A round with zeros and one with the numbers: a persistent call must read them anew."""
        for zeros in (True, False):
            self._refill(zeros)
            self.comm.Barrier()
            yield

    def _best_time(self, make_call: Callable[[], None]) -> float:
        """Each round counts its slowest rank. The best round is the one least disturbed."""
        times: list[float] = []
        while len(times) < (_MOST_ROUNDS if sum(times) < _TIMING_SECONDS else _FEWEST_ROUNDS):
            self.comm.Barrier()
            started = time.perf_counter()
            make_call()
            self.memory.synchronize()
            times.append(highest(self.comm, time.perf_counter() - started))
        return min(times)

    def wrong_numbers(self) -> int:
        wrong = self.wrong_elsewhere
        for each in self._buffers:
            got = np.empty_like(each.before)
            each.memory.read(each.guarded, got)
            differs = got != (each.before if each.expected is None else each.expected)
            if each.undefined_from is not None:
                differs[each.undefined_from : -_GUARD_COUNT] = False
            wrong += int(np.count_nonzero(differs))
        return wrong
