"""One-sided calls. Each rank reaches into the window of the next."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .case import Case


@contextmanager
def _window(case: Case, exposed: Any, locked: bool) -> Iterator[Any]:
    window = case.mpi.Win.Create(exposed, comm=case.comm)
    window.Lock_all() if locked else window.Fence()
    yield window
    window.Unlock_all() if locked else window.Fence()
    window.Free()


def put(case: Case, locked: bool = False) -> None:
    sent, exposed = case.own(), case.blank()
    case.expect(exposed, case.of(case.previous))
    with _window(case, exposed, locked) as window:
        case.call(sent, case.next, on=window)


def get(case: Case, locked: bool = False) -> None:
    exposed, got = case.own(), case.blank()
    case.expect(got, case.of(case.next))
    with _window(case, exposed, locked) as window:
        case.call(got, case.next, on=window)


def accumulate(case: Case) -> None:
    sent, exposed = case.own(), case.own()
    case.expect(exposed, case.of(case.rank) + case.of(case.previous))
    with _window(case, exposed, locked=False) as window:
        case.call(sent, case.next, on=window)


def fetch_and_add(case: Case) -> None:
    case.dtype = np.int64
    sent, exposed, got = case.own(1), case.own(1), case.blank(1)
    case.expect(exposed, case.of(case.rank, 1) + case.of(case.previous, 1))
    case.expect(got, case.of(case.next, 1))
    with _window(case, exposed, locked=True) as window:
        case.call(sent, got, case.next, on=window)


def compare_and_swap(case: Case) -> None:
    """Of two numbers in the window, only the first equals what it is compared with."""
    case.dtype = np.int64
    exposed, sent = (
        case.buffer(np.array([case.rank, -2])),
        case.buffer(case.of(case.rank, 1) + 1000),
    )
    compared, got = case.buffer(np.array([case.next])), case.blank(2)
    case.expect(exposed, [case.of(case.previous, 1)[0] + 1000, -2])
    case.expect(got, [case.next, -2])
    with _window(case, exposed, locked=True) as window:
        for place in range(2):
            case.call(sent, compared, got[place : place + 1], case.next, 8 * place, on=window)
