"""Collectives. One function serves a call's blocking, non-blocking and persistent forms."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np

from .case import Case


class _Parts:
    """Each rank's part of a whole: all alike, or for the v forms each one number longer."""

    def __init__(self, case: Case, uneven: bool) -> None:
        self.counts = [case.block + (rank if uneven else 0) for rank in case.ranks]
        self.starts = [sum(self.counts[:rank]) for rank in case.ranks]
        self.total, self.own = sum(self.counts), self.counts[case.rank]
        self.place = slice(self.starts[case.rank], self.starts[case.rank] + self.own)
        self._uneven = uneven

    def of(self, whole: Any) -> Any:
        return [whole, (self.counts, self.starts)] if self._uneven else whole


def bcast(case: Case) -> None:
    both = case.own()
    case.expect(both, case.of(0))
    case.call(both)


def gather(case: Case, uneven: bool = False, to_all: bool = False) -> None:
    parts = _Parts(case, uneven)
    if not (to_all or case.is_root):
        case.call(case.own(parts.own), None)
        return
    before = case.filler(parts.total)
    if case.in_place:
        before[parts.place] = case.of(case.rank, parts.own)
    whole = case.buffer(before)
    case.expect(whole, case.join(map(case.of, case.ranks, parts.counts)))
    case.call(case.mpi.IN_PLACE if case.in_place else case.own(parts.own), parts.of(whole))


def scatter(case: Case, uneven: bool = False) -> None:
    parts = _Parts(case, uneven)
    whole = parts.of(case.own(parts.total)) if case.is_root else None
    if case.in_place and case.is_root:
        case.call(whole, case.mpi.IN_PLACE)
        return
    got = case.blank(parts.own)
    case.expect(got, case.of(0, parts.total)[parts.place])
    case.call(whole, got)


def alltoall(case: Case, form: str = "") -> None:
    def counts_of(rank: int) -> list[int]:
        # The same both ways, as MPI_IN_PLACE needs.
        return [case.block + (rank + other if form else 0) for other in case.ranks]

    def sent_by(rank: int) -> Any:
        *earlier, count = counts_of(rank)[: case.rank + 1]
        return case.of(rank, sum(earlier) + count)[-count:]

    counts = counts_of(case.rank)
    starts = [sum(counts[:rank]) for rank in case.ranks]
    layout = {
        "v": [counts, starts, case.mpi.FLOAT],
        "w": [counts, [4 * start for start in starts], [case.mpi.FLOAT] * case.size],
    }.get(form, [case.mpi.FLOAT])
    sent = case.own(sum(counts))
    got = sent if case.in_place else case.blank(sum(counts))
    case.expect(got, case.join(map(sent_by, case.ranks)))
    case.call(case.mpi.IN_PLACE if case.in_place else [sent, *layout], [got, *layout])


def neighbours(case: Case, to_all: bool = False, form: str = "") -> None:
    """On a ring, where each rank hears the one before it."""
    ring = case.comm.Create_dist_graph_adjacent([case.previous], [case.next])
    layout = [[case.count], [0], [case.mpi.FLOAT] if form == "w" else case.mpi.FLOAT]
    sent, got = case.own(), case.blank()
    case.expect(got, case.of(case.previous))
    sent = [sent, *layout] if form and not to_all else sent
    case.call(sent, [got, *layout] if form else got, on=ring)
    ring.Free()


def reduced(case: Case, ranks: Iterable[int], count: int, combine: Any = np.add) -> Any:
    return functools.reduce(combine, (case.of(rank, count) for rank in ranks))


def reduce_to(case: Case, count: int, expected: Any, *more: Any) -> None:
    sent = case.own(count)
    got = sent if case.in_place else case.blank(len(expected))
    case.expect(got, expected)
    case.call(case.mpi.IN_PLACE if case.in_place else sent, got, *more)


def allreduce(case: Case) -> None:
    reduce_to(case, case.count, reduced(case, case.ranks, case.count))


def reduce(case: Case) -> None:
    if case.is_root:
        allreduce(case)
    else:
        case.call(case.own(), None)


def reduce_scatter(case: Case, uneven: bool = False) -> None:
    parts = _Parts(case, uneven)
    expected = reduced(case, case.ranks, parts.total)[parts.place]
    reduce_to(case, parts.total, expected, *([parts.counts] if uneven else []))


def scan(case: Case) -> None:
    reduce_to(case, case.count, reduced(case, range(case.rank + 1), case.count))


def exscan(case: Case) -> None:
    if not case.is_root:
        reduce_to(case, case.count, reduced(case, range(case.rank), case.count))
        return
    sent = case.own()
    got = sent if case.in_place else case.blank()
    case.expect(got, [])  # the first rank's result is undefined
    case.call(case.mpi.IN_PLACE if case.in_place else sent, got)


def reduce_local(case: Case) -> None:
    sent, both = case.own(), case.buffer(case.of(case.next))
    case.expect(both, reduced(case, (case.rank, case.next), case.count))
    case.call(sent, both, on=case.mpi.SUM)
