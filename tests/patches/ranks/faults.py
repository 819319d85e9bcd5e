"""Wrong data and crashes. Each case is named for the patch without which it fails."""

import ctypes
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from memory import Buffer, expect, left, rank, right, size, use_gpu, world
from mpi4py import MPI
from reductions import CALLS, FORMS, OPERATIONS, Reduction, call_in_form

RANKS_SUM = size * (size + 1) // 2


def ints(buffer):
    return [buffer.raw, MPI.INT]


def case_nothing():
    """Shows that the job starts."""


def case_unaligned_stride():
    """The fault needs a fragment that ends after the first block of a record."""
    for blocks in (3, 5, 7):
        extent, records = -(-5 * blocks // 4) * 4, 20_000
        record = MPI.INT.Create_hvector(blocks, 1, 5).Create_resized(0, extent).Commit()
        starts = np.arange(records)[:, None] * extent + np.arange(blocks) * 5
        places = (starts[..., None] + np.arange(4)).ravel()
        data = np.random.default_rng(6).integers(0, 256, records * extent, np.uint8)
        packed, back = np.zeros(places.size, np.uint8), np.zeros_like(data)
        world.Sendrecv([data, records, record], right, 0, [packed, MPI.INT], left)
        expect(packed, data[places])
        MPI.COMM_SELF.Allgather([packed, MPI.INT], [back, records, record])
        expect(back[places], packed)


def case_small_integer_sums():
    for dtype in ("i1", "u1", "i2", "u2"):
        values = np.full(1001, np.iinfo(dtype).max - 3, dtype)
        total = values.copy()
        MPI.SUM.Reduce_local(values, total)
        expect(total, values + values)


def case_bsend_restart():
    MPI.Attach_buffer(np.zeros(1 << 22, np.uint8))
    for count in (4, 100_000):
        sent, got = np.zeros(count, "i"), np.zeros(count, "i")
        request = world.Bsend_init(sent, right)
        for turn in range(1, 4):
            sent[:] = turn
            request.Start()
            world.Recv(got, left)
            request.Wait()
            world.Barrier()
            expect(got, turn)
        request.Free()
    MPI.Detach_buffer()


def case_device_bottom():
    sent, got = Buffer(np.full(100, rank, "i")), Buffer(np.zeros(100, "i"))
    absolute = [MPI.INT.Create_hindexed([100], [each.address]).Commit() for each in (sent, got)]
    world.Sendrecv([MPI.BOTTOM, 1, absolute[0]], right, 0, [MPI.BOTTOM, 1, absolute[1]], left)
    expect(got, left)


def case_ob1_device_get():
    got = Buffer(np.zeros(1 << 20, "i"))
    world.Sendrecv(np.full(1 << 20, 3, "i"), rank, 0, ints(got), rank)
    expect(got, 3)


def case_device_bsend_buffer():
    attached, got = Buffer(np.zeros(1 << 20, np.uint8)), Buffer(np.zeros(50_000, "i"))
    MPI.Attach_buffer(attached.raw)
    world.Bsend(ints(Buffer(np.full(50_000, rank, "i"))), right)
    world.Recv(ints(got), left)
    assert MPI.buffer(MPI.Detach_buffer()).address == attached.address
    expect(got, left)


def case_device_pack():
    values = np.arange(100, dtype="i")
    pairs = MPI.INT.Create_resized(0, 8).Commit()
    for data_on_device, packed_on_device in ((False, True), (True, True), (True, False)):
        for external in (False, True):
            data, back = Buffer(values, data_on_device), Buffer(-values, data_on_device)
            packed = Buffer(np.zeros(50, ">i4" if external else "i"), packed_on_device)
            if external:
                pairs.Pack_external("external32", data.raw, packed.raw, 0)
                pairs.Unpack_external("external32", packed.raw, 0, back.raw)
            else:
                pairs.Pack(data.raw, packed.raw, 0, world)
                pairs.Unpack(packed.raw, 0, back.raw, world)
            expect(packed, values[::2])
            expect(back, values * np.resize([1, -1], 100))
    backwards = MPI.INT.Create_vector(2, 1, 50).Create_resized(0, -4).Commit()
    data, packed, position = Buffer(values), np.zeros(100, ">i4"), ctypes.c_long()
    # mpi4py takes no negative extent here.
    words = data.address + 4 * 49, 50, backwards.handle, packed.ctypes.data, packed.nbytes
    library = ctypes.CDLL(os.environ["MPI4PY_LIBMPI"])
    library.MPI_Pack_external(b"external32", *map(ctypes.c_long, words), ctypes.byref(position))
    expect(packed, values.reshape(2, 50).T[::-1].ravel())


def case_files_in_external32():
    with tempfile.TemporaryDirectory() as folder:
        file = MPI.File.Open(MPI.COMM_SELF, f"{folder}/data", MPI.MODE_CREATE | MPI.MODE_RDWR)
        file.Set_view(0, MPI.INT, MPI.INT, "external32")
        values, back = np.arange(1000, dtype="i"), Buffer(np.zeros(1000, "i"))
        file.Write_at(0, ints(Buffer(values)))
        file.Read_at(0, ints(back))
        file.Close()
        expect(np.fromfile(f"{folder}/data", ">i4"), values)
        expect(back, values)


def case_device_operands():
    for call in CALLS:
        for form in FORMS[1:]:
            case = Reduction(call, False, OPERATIONS[0], [10] * size)
            case.run(form)
            case.check(form)
    # More than one piece, of a type that has padding and no kernel.
    pairs = np.zeros(400_000, np.dtype([("value", "f8"), ("rank", "i4")], align=True))
    pairs["value"], pairs["rank"] = (np.arange(pairs.size) + rank) % size, rank
    got = Buffer(np.zeros_like(pairs))
    world.Iallreduce(
        [Buffer(pairs).raw, MPI.DOUBLE_INT], [got.raw, MPI.DOUBLE_INT], MPI.MINLOC
    ).Wait()
    expect(got.get()["rank"], -np.arange(pairs.size) % size)


def case_in_place_reduce_scatter():
    case = Reduction("Reduce_scatter_block", True, OPERATIONS[0], [10] * size)
    case.run()
    case.check()


def case_staging_holes():
    """Ints 1 and 3 of every five, with an operation of the user's."""
    datatype = MPI.INT.Create_indexed([1, 1], [1, 3]).Create_resized(0, 20).Commit()

    def add(source, target, _datatype):
        count = len(target) // 20
        source, target = (
            np.frombuffer(MPI.buffer.fromaddress(MPI.buffer(each).address + 4, 20 * count - 8), "i")
            for each in (source, target)
        )
        target[0::5] += source[0::5]
        target[2::5] += source[2::5]

    op = MPI.Op.Create(add, commute=True)
    for call, total in (("Allreduce", RANKS_SUM), ("Scan", (rank + 1) * (rank + 2) // 2)):
        for form in FORMS:
            sent, got = Buffer(np.full(500, rank + 1, "i")), Buffer(np.full(500, -1, "i"))
            call_in_form(call, form, [sent.raw, 100, datatype], [got.raw, 100, datatype], op)
            expect(got, np.resize([-1, total, -1, total, -1], 500), f"{form} {call}")
    op.Free()


def _window(memory, dynamic, info):
    """With the displacement of rank 0's memory."""
    if not dynamic:
        return MPI.Win.Create(memory.raw, 1, info, world), 0
    window = MPI.Win.Create_dynamic(info, world)
    window.Attach(memory.raw)
    return window, world.bcast(memory.address)


def _take_tickets(dtype, datatype, window_on_device, operands_on_device, dynamic, info):
    memory = Buffer(np.zeros(2, dtype), window_on_device)
    window, start = _window(memory, dynamic, info)
    one, zero, mine, old = (
        Buffer(np.array([value], dtype), operands_on_device) for value in (1, 0, rank + 1, -1)
    )
    tickets = []
    window.Lock_all()
    for _ in range(5):
        window.Fetch_and_op([one.raw, datatype], [old.raw, datatype], 0, start)
        window.Flush(0)
        tickets.append(int(old.get()[0]))
    typed = ([each.raw, datatype] for each in (mine, zero, old))
    window.Compare_and_swap(*typed, 0, start + memory.nbytes // 2)
    window.Unlock_all()
    what = f"{dtype} {window_on_device=} {operands_on_device=} {dynamic=}"
    expect(np.sort(world.allreduce(tickets)), np.arange(5 * size), what)
    winners = world.allreduce([rank + 1] if old.get()[0] == 0 else [])
    expect(world.bcast(memory.get()), [5 * size, *winners], what)
    window.Free()


def case_device_atomics():
    single = MPI.Info.Create({"acc_single_intrinsic": "true"})
    for on_device in ((True, True), (True, False), (False, True)):
        for dynamic in (False, True):
            _take_tickets("i8", MPI.INT64_T, *on_device, dynamic, MPI.INFO_NULL)
            _take_tickets("i4", MPI.INT32_T, *on_device, dynamic, single)
        _take_tickets("i2", MPI.INT16_T, *on_device, False, MPI.INFO_NULL)


def case_atomics_of_threads_in_one_epoch():
    counter = Buffer(np.zeros(1, "i8"))
    window = MPI.Win.Create(counter.raw, comm=world)

    def count(_thread):
        use_gpu()
        one, old = np.ones(1, "i8"), np.zeros(1, "i8")
        for _ in range(100):
            window.Fetch_and_op(one, old, 1)
            window.Flush(1)

    if rank == 0:
        window.Lock(1, MPI.LOCK_EXCLUSIVE)
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(count, range(2)))
        window.Unlock(1)
    window.Free()
    expect(counter, 200 if rank == 1 else 0)


def case_ucx_without_cuda():
    for count in (1, 1 << 20):
        sent, got = Buffer(np.full(count, rank, "i")), Buffer(np.full(count, -1, "i"))
        world.Sendrecv(ints(sent), right, 0, ints(got), left)
        expect(got, left)


def case_device_buffers_and_host_windows():
    for allocated in (False, True):
        if allocated:
            window = MPI.Win.Allocate(400_000, 4, comm=world)
        else:
            window = MPI.Win.Create(np.zeros(100_000, "i"), 4, comm=world)
        sent, got = Buffer(np.full(100_000, rank + 1, "i")), Buffer(np.zeros(100_000, "i"))
        for operation, buffer in ((window.Put, sent), (window.Accumulate, sent), (window.Get, got)):
            window.Fence()
            operation(ints(buffer), right)
            window.Fence()
        expect(got, 2 * (rank + 1))
        new, same, old = (Buffer(np.array([n], "i")) for n in (-5, 2 * (rank + 1), 0))
        window.Compare_and_swap(ints(new), ints(same), ints(old), right)
        window.Fence()
        expect([old.get()[0], np.frombuffer(window, "i")[0]], [2 * (rank + 1), -5])
        window.Free()
    _take_tickets("i8", MPI.INT64_T, False, True, False, MPI.INFO_NULL)


def case_device_windows_are_refused():
    """By every rank, where only one of them has device memory."""
    memory = Buffer(np.zeros(8, "i"), device=rank == 0)
    try:
        MPI.Win.Create(memory.raw, comm=world)
    except MPI.Exception:
        return
    raise AssertionError("no error")
