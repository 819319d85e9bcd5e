"""Derived types, in messages round a ring and in MPI_Pack."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .case import Case

COLUMN_ROWS = 1024
# Without our patches each block on a GPU costs a copy and a wait, so a type has few there.
_LONGEST_SIDE, _MOST_BLOCKS = 12, 100
# A derived type, the numbers that it spans, and the places that it picks among them.
Shape = tuple[Any, int, Any]


def column(case: Case) -> Shape:
    """Of a matrix: one number from each row if timed, else a few wide rows, which is quick."""
    rows = COLUMN_ROWS if case.timed else 5
    width = 1 if case.timed else case.count // rows
    places = np.arange(rows * (width + 3)).reshape(rows, -1)[:, :width]
    return case.mpi.FLOAT.Create_vector(rows, width, width + 3), rows * (width + 3), places.ravel()


def indexed(case: Case) -> Shape:
    half = case.count // 2
    places = np.r_[half + 5 : 2 * half + 5, 1:half]
    return case.mpi.FLOAT.Create_indexed([half, half - 1], [half + 5, 1]), 2 * half + 5, places


def subarray(case: Case) -> Shape:
    width = case.count // 4 + 3
    places = np.arange(6 * width).reshape(6, width)[1:5, 2:-1]
    datatype = case.mpi.FLOAT.Create_subarray([6, width], places.shape, [1, 2])
    return datatype, 6 * width, places.ravel()


def irregular(case: Case) -> Shape:
    """Blocks of many lengths, at distances with no pattern."""
    blocks = min(case.count, _MOST_BLOCKS)
    lengths, gaps = (case.of(rank, blocks).astype(int) + 1 for rank in range(2))
    ends = np.cumsum(lengths + gaps)
    places = case.join(map(np.arange, ends - lengths, ends))
    datatype = case.mpi.FLOAT.Create_indexed(lengths.tolist(), (ends - lengths).tolist())
    return datatype, int(ends[-1]), places


def face(case: Case, axis: int) -> Shape:
    """What a solver sends to a neighbour: a layer of a 3-D grid, without the halo round it."""
    side = min(case.count // 2, _LONGEST_SIDE)
    layer = tuple(slice(1, 2 if each == axis else -1) for each in range(3))
    places = np.arange(side**3).reshape(side, side, side)[layer]
    return (
        case.mpi.FLOAT.Create_subarray([side] * 3, places.shape, [1] * 3),
        side**3,
        places.ravel(),
    )


def struct(case: Case) -> Shape:
    types = [case.mpi.INT, case.mpi.FLOAT]
    datatype = case.mpi.Datatype.Create_struct([2, case.count], [0, 12], types)
    return datatype, case.count + 3, np.r_[0:2, 3 : case.count + 3]


def _picked(case: Case, shape: Shape, sender: int) -> Any:
    _, span, places = shape
    expected = case.filler(span)
    expected[places] = case.of(sender, span)[places]
    return expected


def derived(make: Callable[[Case], Shape]) -> Callable[[Case], None]:
    def entry(case: Case) -> None:
        datatype, span, _ = shape = make(case)
        sent, got = case.own(span), case.blank(span)
        case.expect(got, _picked(case, shape, case.previous))
        datatype.Commit()
        case.call([sent, 1, datatype], case.next, 0, [got, 1, datatype], case.previous, 0)

    return entry


def halo(case: Case) -> None:
    for axis in range(3):
        derived(partial(face, axis=axis))(case)


def unaligned_stride(case: Case) -> None:
    """Floats five bytes apart. With seven to a record, some fragment ends after its first."""
    case.dtype, records = np.uint8, (case.count if case.on_host else _MOST_BLOCKS) // 7
    record = case.mpi.FLOAT.Create_hvector(7, 1, 5).Create_resized(0, 36)
    places = np.arange(36 * records).reshape(-1, 36)[:, :35].reshape(-1, 7, 5)[..., :4]
    derived(lambda _: (record.Create_contiguous(records), 36 * records, places.ravel()))(case)


def from_bottom(case: Case) -> None:
    """The types hold the addresses, and the call gets MPI_BOTTOM."""
    sent, got = case.own(), case.blank()
    case.expect(got, case.of(case.previous))

    def message(buffer: Any) -> list[Any]:
        datatype = case.mpi.FLOAT.Create_hindexed([case.count], [case.mpi.Get_address(buffer)])
        return [case.mpi.BOTTOM, 1, datatype.Commit()]

    case.call(message(sent), case.next, 0, message(got), case.previous, 0)


def bcast_of_mixed_types(case: Case) -> None:
    """The root names a derived type, and the others plain numbers."""
    datatype, span, places = column(case)
    if case.is_root:
        case.call([case.own(span), 1, datatype.Commit()])
    else:
        got = case.blank(len(places))
        case.expect(got, case.of(0, span)[places])
        case.call(got)


def pack(case: Case) -> None:
    datatype, span, _ = shape = column(case)
    sent, got = case.own(span), case.blank(span)
    case.expect(got, _picked(case, shape, case.rank))
    whole = datatype.Commit().Create_resized(0, 4 * span).Commit()
    packed = bytearray(whole.Pack_size(1, case.comm))
    whole.Pack(sent, packed, 0, case.comm)
    whole.Unpack(packed, 0, got, case.comm)


def pack_host_data(case: Case) -> None:
    """Only the packed bytes lie in the case's memory."""
    datatype, span, places = shape = column(case)
    sent, got = (
        case.buffer(v, on_host=True) for v in (case.of(case.rank, span), case.filler(span))
    )
    packed = case.blank(len(places))
    case.expect(packed, case.of(case.rank, span)[places])
    case.expect(got, _picked(case, shape, case.rank))
    whole = datatype.Create_resized(0, 4 * span).Commit()
    whole.Pack(sent, packed, 0, case.comm)
    whole.Unpack(packed, 0, got, case.comm)


def pack_external(case: Case) -> None:
    case.dtype = np.int32
    sent, packed, got = case.own(), case.blank(), case.blank()
    case.expect(packed, case.of(case.rank).astype(">i4").view(np.int32))
    case.expect(got, case.of(case.rank))
    case.mpi.INT.Pack_external("external32", sent, packed, 0)
    case.mpi.INT.Unpack_external("external32", packed, 0, got)
