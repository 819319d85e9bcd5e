"""Speed, as counts of what the stand-in driver was asked to do. Named as in faults.py."""

import ctypes
import mmap
from itertools import product

import numpy as np
from memory import (
    Buffer,
    allocate,
    counter,
    counting,
    expect,
    free_all,
    full_gpu,
    left,
    rank,
    right,
    size,
    world,
)
from mpi4py import MPI
from reductions import CALLS, FORMS, OPERATIONS, Reduction

MIB = 1 << 20


def _lookups_for(values):
    with counting() as done:
        for _ in range(100):
            world.Allreduce(MPI.IN_PLACE, values, MPI.MAX)
    return done


def case_pointer_lookup():
    assert _lookups_for(np.frombuffer(mmap.mmap(-1, 8)))["slow_lookups"] < 10


def case_heap_pointers():
    assert _lookups_for(np.ones(1))["lookups"] < 10


def case_cuda_kernels():
    source, target = Buffer(np.ones(MIB // 4, "f")), Buffer(np.ones(MIB // 4, "f"))
    with counting() as done:
        MPI.SUM.Reduce_local([source.raw, MPI.FLOAT], [target.raw, MPI.FLOAT])
    assert (done["kernels"], done["copies"]) == (1, 0), done
    expect(target, 2)


def _face(axis, n=64):
    sizes = [n - 2] * 3
    sizes[axis] = 1
    return MPI.DOUBLE.Create_subarray([n] * 3, sizes, [1] * 3).Commit()


def _irregular(count=1024):
    random = np.random.default_rng(7)
    starts = np.sort(random.permutation(8 * count)[:count]) * 8
    return MPI.DOUBLE.Create_indexed(
        random.integers(1, 8, count).tolist(), starts.tolist()
    ).Commit()


def case_strided_copies():
    grid = Buffer(np.zeros(64**3))
    for datatype, kernels in (*((_face(axis), 0) for axis in range(3)), (_irregular(), 1)):
        whole = MPI.buffer.fromaddress(grid.address, datatype.extent)
        with counting() as done:
            datatype.Pack(whole, np.zeros(datatype.size, np.uint8), 0, world)
        assert (done["kernels"], done["copies"], done["waits"]) == (kernels, 1 + kernels, 1), done


def case_ucx_pack_once():
    grid = Buffer(np.zeros(64**3))
    for axis in range(3):
        face = [grid.raw, 1, _face(axis)]
        with counting() as done:
            world.Sendrecv(face, right, 0, face, left)
        assert done["copies"] <= 3, done
    # A large message never visits the host, and one that is contiguous is not packed.
    sent, got = Buffer(np.zeros(4 * MIB, np.uint8)), Buffer(np.zeros(4 * MIB, np.uint8))
    rows, shifted = MPI.BYTE.Create_vector(1024, 2048, 4096), MPI.BYTE.Create_indexed([MIB], [64])
    for datatype, copies in ((rows.Commit(), 3), (shifted.Commit(), 1)):
        with counting() as done:
            world.Sendrecv([sent.raw, 1, datatype], right, 0, [got.raw, 1, datatype], left)
        assert done["host_bytes"] == 0, done
        assert done["copies"] <= copies, done


def case_pool_memory_stays_on_the_gpu():
    sent, got = (Buffer(np.full(MIB, n, "i"), True, allocate(4 * MIB, True)) for n in (rank, -1))
    with counting() as done:
        world.Sendrecv(sent.raw, right, 0, got.raw, left)
    assert done["host_bytes"] == 0, done
    assert done["allocated"] < 9 * MIB, done
    expect(got, left)


def case_ucx_full_gpu():
    for device in ((rank == 0, rank == 0), (True, False), (False, True)):
        sent, got = (
            Buffer(np.full(MIB, rank, "i"), device[0]),
            Buffer(np.zeros(MIB, "i"), device[1]),
        )
        with full_gpu():
            world.Sendrecv(sent.raw, right, 0, got.raw, left)
        expect(got, left)


def case_device_reductions():
    for call, form, in_place in product(CALLS, FORMS, (False, True)):
        case = Reduction(call, in_place, OPERATIONS[1], [MIB // 32] * size, root=1)
        with counting() as done:
            case.run(form)
        what = f"{form} {call} {in_place=}: {done}"
        assert done["host_bytes"] == 0, what
        assert done["kernels"] <= (3 if "can" in call else 1), what
        assert done["copies"] <= 2 * (size - 1), what
        case.check(what)
        free_all()


def case_small_reductions_are_staged():
    case = Reduction("Allreduce", False, OPERATIONS[0], [8192] * size)
    with counting() as done:
        case.run()
    assert (done["kernels"], done["copies"]) == (0, 2), done
    case.check()


def case_medium_reductions_take_a_kernel():
    case = Reduction("Allreduce", False, OPERATIONS[0], [8192] * size)
    with counting() as done:
        case.run()
    assert done["kernels"] == 1, done
    case.check()


def case_scratch_is_bounded():
    """With scratch_max at 4 MiB, and scratch_kept at 1 MiB."""
    cases = [Reduction("Allreduce", True, OPERATIONS[1], [40_000 + n] * size) for n in range(12)]
    before = counter("allocated").value
    requests = [world.Iallreduce(*case.arguments) for case in cases]
    assert MIB < counter("allocated").value - before <= 4 * MIB + 1
    MPI.Request.Waitall(requests)
    assert 0 < counter("allocated").value - before <= MIB + 1
    for case in cases:
        case.check()


def case_host_windows_keep_their_atomics():
    """With ucx_spy.c preloaded."""
    puts = ctypes.c_long.in_dll(ctypes.CDLL(None), "spied_puts")
    on_host, on_device = Buffer(np.zeros(1, "i8"), False), Buffer(np.zeros(1, "i8"))
    window = MPI.Win.Create_dynamic(comm=world)
    window.Attach(on_host.raw)
    window.Attach(on_device.raw)
    addresses = world.bcast([on_host.address, on_device.address])
    window.Lock_all()
    one, old = np.ones(1, "i8"), np.zeros(1, "i8")
    for address, puts_so_far in zip(addresses, (0, 1), strict=True):
        window.Fetch_and_op(one, old, 0, address)
        window.Flush(0)
        assert puts.value == puts_so_far
    window.Unlock_all()
    world.Barrier()
    window.Free()
    expect([on_host.get()[0], on_device.get()[0]], size if rank == 0 else 0)


def case_finalize_gives_all_back():
    """It comes last, since MPI ends with it."""
    Reduction("Allreduce", True, OPERATIONS[0], [40_000] * size).run()
    free_all()
    assert counter("allocated").value > 0
    assert counter("modules").value > 0
    MPI.Finalize()
    assert (counter("allocated").value, counter("modules").value) == (0, 0)
