"""Seeded random datatypes, each with the offset of every byte in it, worked out without MPI."""

from typing import NamedTuple

import numpy as np
from mpi4py import MPI


class Layout(NamedTuple):
    datatype: MPI.Datatype
    offsets: np.ndarray
    recipe: str

    @property
    def extent(self):
        return self.datatype.extent

    def repeated(self, starts):
        return (np.asarray(starts, dtype=np.int64)[:, None] + self.offsets).ravel()


def _blocks(inner, starts, lengths):
    each = (start + np.arange(n) * inner.extent for start, n in zip(starts, lengths, strict=True))
    return inner.repeated(np.concatenate(list(each)))


def _room(inner, length):
    return int(np.ptp(_blocks(inner, [0], [length]))) + 1


def _vector(random, inner, most):
    count, length = int(random.integers(1, most)), int(random.integers(1, 5))
    gap = random.choice([0, 1, 3, 4, 8, 8, 64])
    stride = int((_room(inner, length) + gap) * random.choice([1, 1, 1, -1]))
    offsets = _blocks(inner, np.arange(count) * stride, [length] * count)
    return inner.datatype.Create_hvector(count, length, stride), offsets


def _indexed(random, inner, most):
    count = int(random.integers(1, most))
    lengths = random.integers(1, random.choice([2, 5]), count).tolist()
    unit = random.choice([1, 4, 8])
    slot = -(-_room(inner, 4) // unit) * unit
    starts = (random.permutation(2 * count)[:count] * slot + unit).tolist()
    return inner.datatype.Create_hindexed(lengths, starts), _blocks(inner, starts, lengths)


def _subarray(random, inner, most):
    sizes = random.integers(2, round(most ** (1 / 3)) + 4, 3)
    parts = random.integers(1, sizes + 1)
    starts = random.integers(0, sizes - parts + 1)
    cells = np.arange(sizes.prod()).reshape(sizes)[tuple(map(slice, starts, starts + parts))]
    datatype = inner.datatype.Create_subarray(sizes.tolist(), parts.tolist(), starts.tolist())
    return datatype, inner.repeated(cells.ravel() * inner.extent)


def _struct(random, inner, _most):
    other = _basic(random)
    start = int(inner.offsets.max()) + 1 + int(random.integers(0, 9))
    datatype = MPI.Datatype.Create_struct([1, 3], [0, start], [inner.datatype, other.datatype])
    return datatype, np.concatenate([inner.offsets, _blocks(other, [start], [3])])


def _resized(random, inner, _most):
    extent = _room(inner, 1) + int(random.choice([0, 4, 8, 24]))
    return inner.datatype.Create_resized(0, extent), inner.offsets


def _basic(random):
    name = str(random.choice(["BYTE", "SHORT", "FLOAT", "DOUBLE", "DOUBLE", "C_DOUBLE_COMPLEX"]))
    datatype = getattr(MPI, name)
    return Layout(datatype, np.arange(datatype.size), name)


def random_layout(random):
    """No two of its bytes overlap, also where it is repeated, so it can receive."""
    while True:
        layout, depth = _basic(random), int(random.integers(1, 4))
        most = int(random.choice([4, 40, 3000]) ** (1 / depth)) + 2
        for _ in range(depth):
            make = random.choice([_vector, _vector, _indexed, _subarray, _struct, _resized])
            datatype, offsets = make(random, layout, most)
            layout = Layout(datatype, offsets, f"{make.__name__[1:]}({layout.recipe})")
        thrice = layout.repeated(np.arange(3) * layout.extent)
        if np.unique(thrice).size == thrice.size and np.ptp(thrice) < 1 << 22:
            layout.datatype.Commit()
            return layout
