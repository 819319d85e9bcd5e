"""The programs that default_stack.py times. Rank 0 prints one JSON object.

Usage: mpirun -n RANKS python stack_ranks.py common|forms|memory
Nothing here knows of ompibuild: these stand for a user's own programs.
"""

import json
import statistics
import sys
import time
from functools import partial

import cupy
import numpy

cupy.cuda.runtime.free(0)
_before_mpi = time.perf_counter()
from mpi4py import MPI  # noqa: E402

START_MICROSECONDS = (time.perf_counter() - _before_mpi) * 1e6
MIB = 1 << 20
COMM = MPI.COMM_WORLD
PEER = COMM.rank ^ 1
wait = cupy.cuda.runtime.deviceSynchronize


def floats(size, xp=cupy):
    return xp.full(size // 4, COMM.rank + 1, numpy.float32)


def microseconds(call, on_gpu=True, seconds=0.1):
    """The median of the slower rank's times, after one call that warms up."""
    times = []
    wait()
    while len(times) < 2 or (sum(times[1:]) < seconds and len(times) < 3000):
        COMM.Barrier()
        started = time.perf_counter()
        call()
        if on_gpu:
            wait()
        times.append(COMM.allreduce(time.perf_counter() - started, MPI.MAX))
    return statistics.median(times[1:]) * 1e6


def swap(sent, received):
    COMM.Sendrecv(sent, PEER, 0, received, PEER)


def timed_allreduce(size, xp=cupy):
    return microseconds(partial(COMM.Allreduce, floats(size, xp), floats(size, xp)), xp is cupy)


def by_hand():
    sent, received = floats(64 * MIB), floats(64 * MIB)
    return microseconds(lambda: (swap(sent, received), cupy.add(sent, received, out=received)))


def halo_steps(n):
    """A Jacobi step on n^3 cells that swaps both faces of one axis, in two ways."""
    grid = cupy.random.default_rng(COMM.rank).random((n + 2,) * 3)
    new, inner = cupy.empty((n,) * 3), slice(1, -1)

    def relax():
        sides = [grid[2:, inner, inner], grid[:-2, inner, inner], grid[inner, 2:, inner]]
        sides += [grid[inner, :-2, inner], grid[inner, inner, 2:], grid[inner, inner, :-2]]
        cupy.divide(sum(sides), 6, out=new)

    def index(axis, layer):
        return tuple(layer if each == axis else inner for each in range(3))

    def subarray(axis, layer):
        shape = [1 if each == axis else n for each in range(3)]
        start = [layer if each == axis else 1 for each in range(3)]
        return [grid, 1, MPI.DOUBLE.Create_subarray(grid.shape, shape, start).Commit()]

    def with_types(faces):
        for sent, received in faces:
            swap(sent, received)
        relax()

    def hand_packed(axis):
        for layer, ghost in ((1, n + 1), (n, 0)):
            sent, received = cupy.ascontiguousarray(grid[index(axis, layer)]), cupy.empty((n, n))
            wait()
            swap(sent, received)
            grid[index(axis, ghost)] = received
        relax()

    for axis in range(3):
        faces = [(subarray(axis, a), subarray(axis, b)) for a, b in ((1, n + 1), (n, 0))]
        yield f"halo step of {n}^3, axis {axis}", partial(with_types, faces)
        yield f"halo step of {n}^3, axis {axis}, by hand", partial(hand_packed, axis)


def irregular_blocks(count=1024):
    random = numpy.random.default_rng(0)
    starts = numpy.sort(random.permutation(4 * count)[:count]) * 16
    lengths = random.integers(1, 16, count)
    datatype = MPI.FLOAT.Create_indexed(lengths.tolist(), starts.tolist()).Commit()
    runs = (numpy.arange(a, a + n) for a, n in zip(starts, lengths, strict=True))
    places = cupy.asarray(numpy.concatenate(list(runs)))
    sent, received, packed = floats(256 * count), floats(256 * count), floats(4 * places.size)

    def hand_packed():
        gathered = sent[places]
        wait()
        swap(gathered, packed)
        received[places] = packed

    yield "1,024 irregular blocks", partial(swap, [sent, 1, datatype], [received, 1, datatype])
    yield "1,024 irregular blocks, by hand", hand_packed


def slices_of(size):
    arrays = [cupy.empty(size // 4, numpy.float32) for _ in range(4)]
    return microseconds(lambda: [swap(a[: MIB // 4], a[-MIB // 4 :]) for a in arrays])


def from_a_pool():
    with cupy.cuda.using_allocator(cupy.cuda.malloc_async):
        return microseconds(partial(swap, floats(64 * MIB), floats(64 * MIB)))


def common():
    """What an unpatched install can do too."""
    if COMM.size > 2:
        reduce = partial(COMM.Reduce, floats(16 * MIB, numpy), floats(16 * MIB, numpy))
        return {
            "Allreduce": timed_allreduce(64 * MIB),
            "host Reduce, 16 MiB": microseconds(reduce, on_gpu=False),
        }
    sent, received, tiny = floats(64 * MIB), floats(64 * MIB), (floats(8), floats(8))
    column = [sent, 1, MPI.FLOAT.Create_vector(1024, 1, 1024).Commit()]
    calls = {
        "Sendrecv": lambda: swap(sent, received),
        "Allreduce in place": lambda: COMM.Allreduce(MPI.IN_PLACE, received),
        "Iallreduce": lambda: COMM.Iallreduce(sent, received).Wait(),
        "Reduce_scatter_block": lambda: COMM.Reduce_scatter_block(sent, received[: 8 * MIB]),
        "Scan": lambda: COMM.Scan(sent, received),
        "Reduce, 8 B": lambda: COMM.Reduce(*tiny),
        "a strided column of 1,024 floats": lambda: swap(column, [received, *column[1:]]),
        **{name: call for name, call in halo_steps(64) if "axis 2" in name},
    }
    return {
        "Sendrecv and an add": by_hand(),
        "Allreduce": timed_allreduce(64 * MIB),
        **{name: microseconds(call) for name, call in calls.items()},
        "Allreduce, 8 B": timed_allreduce(8),
        "Allreduce, 64 KiB": timed_allreduce(64 << 10),
        "Allreduce, 1 GiB": timed_allreduce(1024 * MIB),
        "Sendrecv from a stream-ordered pool": from_a_pool(),
        "Sendrecv from the host to the GPU": microseconds(
            partial(swap, floats(64 * MIB, numpy), received)
        ),
        "four slices of arrays of 64 MiB": slices_of(64 * MIB),
        "four slices of arrays of 3 GiB": slices_of(3072 * MIB),
        "host Allreduce, 8 B": timed_allreduce(8, numpy),
        "host Allreduce, 4 MiB": timed_allreduce(4 * MIB, numpy),
        "starting MPI": COMM.allreduce(START_MICROSECONDS, MPI.MAX),
    }


def reduction_forms():
    sent, received = floats(64 * MIB), floats(64 * MIB)
    share = sent.size // COMM.size
    for call in ("Allreduce", "Reduce", "Reduce_scatter", "Reduce_scatter_block", "Scan", "Exscan"):
        more = [[share] * COMM.size] if call == "Reduce_scatter" else []
        apart = [sent, received[:share] if "scatter" in call else received, *more]
        in_place = apart if call == "Reduce" and COMM.rank else [MPI.IN_PLACE, received, *more]
        for name, arguments in (("", apart), (" in place", in_place)):
            start = partial(getattr(COMM, f"I{call.lower()}"), *arguments)
            request = getattr(COMM, f"{call}_init")(*arguments)
            yield f"{call}{name}", partial(getattr(COMM, call), *arguments)
            yield f"I{call.lower()}{name}", lambda start=start: start().Wait()
            yield f"{call}_init{name}", lambda request=request: (request.Start(), request.Wait())
            request.Free()


def forms():
    """What needs our patches."""
    figures = {"Sendrecv and an add": by_hand()}
    for rows in (reduction_forms(), halo_steps(64), halo_steps(256), irregular_blocks()):
        figures |= {name: microseconds(call, seconds=0.04) for name, call in rows}
    return figures


def memory():
    """MiB held back after rounds of allocate, send, free; then the cost of reusing buffers."""
    cupy.cuda.set_allocator(None)
    count, figures = 16 * MIB, {}
    swap(floats(64 * MIB), floats(64 * MIB))
    COMM.Barrier()
    free = cupy.cuda.runtime.memGetInfo()[0]
    for number in range(1, 121):
        # Each larger than the last, so that it does not get the address of an earlier one.
        sent, received = (cupy.empty(count + (number << 19), numpy.float32) for _ in range(2))
        swap(sent[:count], received[:count])
        del sent, received
        COMM.Barrier()
        if number in (10, 30, 60, 120):
            figures[f"MiB held after {number}"] = (free - cupy.cuda.runtime.memGetInfo()[0]) / MIB
        COMM.Barrier()
    for many in (4, 24, 48):
        pairs = [(floats(64 * MIB), floats(64 * MIB)) for _ in range(many)]
        cycle = microseconds(lambda all_=pairs: [swap(*pair) for pair in all_])
        figures[f"us a message, reusing {many} pairs of 64 MiB"] = cycle / many
        del pairs
    return figures


result = {program.__name__: program for program in (common, forms, memory)}[sys.argv[1]]()
if COMM.rank == 0:
    print(json.dumps(result))
