"""Point-to-point calls round a ring."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..memory import noise
from .case import Case, NotHereError

HUGE_BYTES = (2 << 30) + (16 << 20)
_PIECE_BYTES = 16 << 20
_PARTITIONS = 4


def _ring(case: Case, count: int | None = None) -> tuple[Any, Any]:
    sent, got = case.own(count), case.blank(count)
    case.expect(got, case.of(case.previous, count))
    return sent, got


@contextmanager
def _room_for_bsend(case: Case, on_host: bool = True) -> Iterator[None]:
    count = 2 * (case.count + case.mpi.BSEND_OVERHEAD)
    room = np.empty(count, np.float32) if on_host else case.blank(count)
    if not on_host:
        case.expect(room, [])  # MPI may leave anything in it
    case.mpi.Attach_buffer(room)
    try:
        yield
    finally:
        case.mpi.Detach_buffer()


def send(case: Case, room_on_host: bool = True) -> None:
    sent, got = _ring(case)
    with _room_for_bsend(case, room_on_host):
        receive = case.comm.Irecv(got, case.previous)
        case.comm.Barrier()  # a ready send needs its receive posted
        case.call(sent, case.next)
        receive.Wait()


def persistent(case: Case) -> None:
    sent, got = _ring(case)
    with _room_for_bsend(case):
        requests = [case.comm.Recv_init(got, case.previous), case.method()(sent, case.next)]
        for _ in case.twice():
            for request in requests:
                request.Start()
                case.comm.Barrier()
            case.mpi.Request.Waitall(requests)
        for request in requests:
            request.Free()


def partitioned(case: Case) -> None:
    sent, got = _ring(case, case.count // _PARTITIONS * _PARTITIONS)
    sending = case.method()(sent, _PARTITIONS, case.next, 0)
    requests = [case.comm.Precv_init(got, _PARTITIONS, case.previous, 0), sending]
    case.mpi.Prequest.Startall(requests)
    for partition in range(_PARTITIONS):
        sending.Pready(partition)
    case.mpi.Request.Waitall(requests)
    for request in requests:
        request.Free()


def sendrecv(case: Case) -> None:
    sent, got = _ring(case)
    case.call(sent, case.next, 0, got, case.previous, 0)


def replace(case: Case) -> None:
    both = case.own()
    case.expect(both, case.of(case.previous))
    case.call(both, case.next, 0, case.previous, 0)


def matched(case: Case) -> None:
    sent, got = _ring(case)
    request = case.comm.Isend(sent, case.next)
    case.method()(case.previous).Recv(got)
    request.Wait()


def matched_without_waiting(case: Case) -> None:
    """MPI_Waitall looks at more of a request than MPI_Wait does."""
    sent, got = _ring(case)
    sending = case.comm.Isend(sent, case.next)
    case.mpi.Request.Waitall([case.comm.Mprobe(case.previous).Irecv(got), sending])


def to_itself(case: Case) -> None:
    sent, got = case.own(), case.blank()
    case.expect(got, case.of(case.rank))
    case.call(sent, case.rank, 0, got, case.rank, 0)


def to_and_from_host(case: Case) -> None:
    sent, got = _ring(case)
    on_host = case.filler()
    case.call(sent, case.next, 0, on_host, case.previous, 0)
    case.wrong_elsewhere = int(np.count_nonzero(on_host != case.of(case.previous)))
    case.call(case.of(case.rank), case.next, 0, got, case.previous, 0)


def threads(case: Case) -> None:
    if case.mpi.Query_thread() != case.mpi.THREAD_MULTIPLE:
        raise NotHereError("this MPI did not grant MPI_THREAD_MULTIPLE")
    pairs = [_ring(case, case.count - tag) for tag in range(2)]

    def exchange(tag: int) -> None:
        case.memory.enter_thread()
        case.call(pairs[tag][0], case.next, tag, pairs[tag][1], case.previous, tag)

    with ThreadPoolExecutor(len(pairs)) as pool:
        list(pool.map(exchange, range(len(pairs))))


def huge(case: Case) -> None:
    """From rank 0 to rank 1, filled and compared in pieces so that the host holds no copy."""
    pattern = noise(_PIECE_BYTES).view(np.int64)
    whole, piece = case.memory.empty(HUGE_BYTES // 8, np.int64), np.empty_like(pattern)
    starts = range(0, len(whole), len(piece))
    for start in starts:
        np.add(pattern, start + case.rank, out=piece)
        case.memory.write(whole[start : start + len(piece)], piece)
    if case.is_root:
        case.call(whole, 1)
        return
    case.comm.Recv(whole, 0)
    for start in starts:
        case.memory.read(whole[start : start + len(piece)], piece)
        piece -= start
        case.wrong_elsewhere += int(np.count_nonzero(piece != pattern))
