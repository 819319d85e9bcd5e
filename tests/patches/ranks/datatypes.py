"""Random datatypes through every way of moving them. Each rank picks its own kinds of memory."""

import os
import time

import numpy as np
from layouts import random_layout
from memory import Buffer, allocate, expect, free_all, full_gpu, left, rank, right, size, world
from mpi4py import MPI

ROUNDS = int(os.environ.get("PATCH_TEST_ROUNDS", 60))
UNTOUCHED = 0xEE


class Message:
    """`count` elements of a layout, or as many plain bytes, in a buffer with room around them."""

    def __init__(self, layout, count, device, plain=False, seed=None):
        offsets = layout.repeated(np.arange(count) * layout.extent)
        self.count, self.datatype = count, layout.datatype
        if plain:
            self.count, self.datatype, offsets = offsets.size, MPI.BYTE, np.arange(offsets.size)
        origin = -(-max(-int(offsets.min()), 0) // 16) * 16
        self.places = offsets + origin
        self.before = np.full(max(self.places.max(), origin) + 9, UNTOUCHED, np.uint8)
        if seed is not None:
            self.before[self.places] = payload(seed, offsets.size)
        self.buffer, self.origin = Buffer(self.before, device), origin
        self.spec = [self.buffer.at(origin), self.count, self.datatype]

    def expect(self, seed, what, nbytes=None):
        wanted = self.before.copy()
        wanted[self.places[:nbytes]] = payload(seed, self.places.size)[:nbytes]
        expect(self.buffer, wanted, what)


def payload(seed, nbytes):
    return np.random.default_rng(seed).integers(0, 256, nbytes, np.uint8)


def sendrecv(sent, got, what):
    world.Sendrecv(sent.spec, right, 0, got.spec, left)
    got.expect(left, what)


def to_itself(sent, got, what):
    world.Sendrecv(sent.spec, rank, 0, got.spec, rank)
    got.expect(rank, what)


def synchronous(sent, got, what):
    status, receiving = MPI.Status(), world.Irecv(got.spec, MPI.ANY_SOURCE, 7)
    world.Ssend(sent.spec, right, 7)
    receiving.Wait(status)
    assert (status.source, status.tag, status.count) == (left, 7, sent.places.size)
    got.expect(left, what)


def persistent(sent, got, what):
    requests = [world.Recv_init(got.spec, left), world.Send_init(sent.spec, right)]
    for _ in range(2):
        got.buffer.set(got.before)
        MPI.Prequest.Startall(requests)
        MPI.Request.Waitall(requests)
        got.expect(left, what)
    for request in requests:
        request.Free()


def matched(sent, got, what):
    for receive in (lambda found: found.Recv(got.spec), lambda found: found.Irecv(got.spec).Wait()):
        got.buffer.set(got.before)
        sending = world.Isend(sent.spec, right)
        receive(world.Mprobe(left))
        sending.Wait()
        got.expect(left, what)


def freed_early(sent, got, what):
    world.Isend(sent.spec, right).Free()
    world.Recv(got.spec, left)
    world.Barrier()
    got.expect(left, what)


def cancelled(_sent, got, what):
    status, receiving = MPI.Status(), world.Irecv(got.spec, left, 99)
    receiving.Cancel()
    receiving.Wait(status)
    assert status.Is_cancelled()
    got.expect(left, what, 0)


def shorter(sent, got, what):
    nbytes = sent.places.size // 2
    short = Buffer(payload(rank, sent.places.size)[:nbytes], sent.buffer.device)
    world.Sendrecv([short.raw, MPI.BYTE], right, 0, got.spec, left)
    got.expect(left, what, nbytes)


def local_copy(sent, got, what):
    MPI.COMM_SELF.Allgather(sent.spec, got.spec)
    got.expect(rank, what)


def broadcast(sent, got, what):
    world.Bcast((sent if rank == 0 else got).spec)
    (sent if rank == 0 else got).expect(0, what)


def packed(sent, got, what):
    nbytes = sent.places.size
    middle = Buffer(np.zeros(nbytes, np.uint8), device=nbytes % 3 > 0)
    whole = [each.datatype.Create_contiguous(each.count).Commit() for each in (sent, got)]
    views = [
        MPI.buffer.fromaddress(each.buffer.address + each.origin, datatype.extent)
        for each, datatype in zip((sent, got), whole, strict=True)
    ]
    assert whole[0].Pack(views[0], middle.raw, 0, world) == nbytes
    expect(middle, payload(rank, nbytes), what)
    whole[1].Unpack(middle.raw, 0, views[1], world)
    got.expect(rank, what)


WAYS = [
    *(sendrecv, to_itself, synchronous, persistent, matched, freed_early),
    *(cancelled, shorter, local_copy, broadcast, packed),
]


def case_random_datatypes():
    shared, own = np.random.default_rng(1), np.random.default_rng(100 + rank)
    for number in range(ROUNDS):
        layout, count = random_layout(shared), int(shared.integers(1, 4))
        for way in shared.choice(WAYS, 3, replace=False):
            device, plain = own.random(2) < 0.8, own.random(2) < 0.25
            sent = Message(layout, count, device[0], plain[0], seed=rank)
            got = Message(layout, count, device[1], plain[1])
            way(sent, got, f"{number}: {way.__name__} of {count} {layout.recipe} {device} {plain}")
        free_all()


def case_datatypes_on_a_full_gpu():
    random = np.random.default_rng(2)
    for _ in range(10):
        layout = random_layout(random)
        sent, got = Message(layout, 3, True, seed=rank), Message(layout, 3, True)
        with full_gpu():
            sendrecv(sent, got, layout.recipe)


def case_more_strips_than_one_batch():
    count = 150_000
    starts = np.random.default_rng(3).permutation(2 * count)[:count]
    datatype = MPI.INT.Create_indexed_block(1, starts.tolist()).Commit()
    sent, got = Buffer(np.arange(2 * count, dtype="i")), Buffer(np.zeros(count, "i"))
    world.Sendrecv([sent.raw, 1, datatype], right, 0, [got.raw, MPI.INT], left)
    expect(got, starts)


def case_a_truncated_message_is_an_error():
    column = MPI.INT.Create_vector(8, 1, 2).Commit()
    sent, got = Buffer(np.zeros(9, "i")), Buffer(np.full(32, 5, "i"))
    sending = world.Isend([sent.raw, MPI.INT], right)
    try:
        world.Irecv([got.raw, 1, column], left).Wait()
        raise AssertionError("no error")
    except MPI.Exception as error:
        assert error.Get_error_class() == MPI.ERR_TRUNCATE
    sending.Wait()
    expect(got.get()[15:], 5)


def case_fields_of_many_allocations():
    """From MPI_BOTTOM, all on the device and then with the first on the host."""
    for first_on_device in (True, False):
        sides = []
        for value in (rank, -1):
            fields = [
                Buffer(np.full(50, value * n, "i"), first_on_device or n > 1) for n in range(1, 41)
            ]
            allocate(1)
            addresses = [field.address for field in fields]
            sides.append((fields, MPI.INT.Create_hindexed([50] * 40, addresses).Commit()))
        world.Sendrecv([MPI.BOTTOM, 1, sides[0][1]], right, 0, [MPI.BOTTOM, 1, sides[1][1]], left)
        for n, field in enumerate(sides[1][0], 1):
            expect(field, left * n, f"field {n} of {size} ranks")


def case_many_pending_receives():
    """Their cost must not grow with the square of their number."""
    pair, count = MPI.INT.Create_vector(2, 1, 2).Commit(), 30_000
    got, started = Buffer(np.zeros(4 * count, "i")), time.process_time()
    requests = [world.Irecv([got.at(16 * n), 1, pair], left) for n in range(count)]
    world.Barrier()
    for n in range(count):
        world.Send(np.full(2, n, "i"), right)
    MPI.Request.Waitall(requests)
    expect(got.get()[::2], np.arange(2 * count) // 2)
    assert time.process_time() - started < 10


def case_every_gather_kernel():
    """There is one for each width of access, in each direction."""
    starts = np.random.default_rng(8).permutation(400)[:200]
    for dtype, basic in (("u1", MPI.BYTE), ("i2", MPI.SHORT), ("i4", MPI.INT), ("f8", MPI.DOUBLE)):
        datatype = basic.Create_indexed_block(1, starts.tolist()).Commit()
        values, wanted = np.arange(400).astype(dtype), np.zeros(400, dtype)
        sent, got = Buffer(values), Buffer(wanted)
        world.Sendrecv([sent.raw, 1, datatype], right, 0, [got.raw, 1, datatype], left)
        wanted[starts] = values[starts]
        expect(got, wanted, dtype)
