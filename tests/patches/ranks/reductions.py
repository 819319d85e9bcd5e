"""Every reduction in every form against NumPy, and every kernel against the host's function."""

import os
from functools import reduce
from itertools import product

import numpy as np
from memory import Buffer, expect, free_all, full_gpu, rank, size, world
from mpi4py import MPI

ROUNDS = int(os.environ.get("PATCH_TEST_ROUNDS", 60))
CALLS = ["Allreduce", "Reduce", "Reduce_scatter", "Reduce_scatter_block", "Scan", "Exscan"]
FORMS = ["blocking", "non-blocking", "persistent"]
OPERATIONS = [
    ("f4", "SUM", np.add),
    ("f8", "MAX", np.maximum),
    ("i1", "SUM", np.add),
    ("u2", "BXOR", np.bitwise_xor),
    ("i8", "PROD", np.multiply),
    ("c8", "SUM", np.add),
    ("g", "SUM", np.add),  # no kernel
]


def datatype_of(dtype):
    return MPI.Datatype.fromcode(np.dtype(dtype).char)


def values_of(of_rank, count, dtype):
    return ((np.arange(count) * 7 + of_rank * 13) % 101 - 20).astype(dtype)


def call_in_form(call, form, *arguments):
    if form == "blocking":
        getattr(world, call)(*arguments)
    elif form == "non-blocking":
        getattr(world, f"I{call.lower()}")(*arguments).Wait()
    else:
        request = getattr(world, f"{call}_init")(*arguments)
        request.Start()
        request.Wait()
        request.Free()


class Reduction:
    def __init__(self, call, in_place, operation, counts, root=0, device=(True, True)):
        dtype, name, function = operation
        counts = [counts[0]] * size if call == "Reduce_scatter_block" else counts
        total, start = sum(counts), sum(counts[:rank])
        last = {"Scan": rank + 1, "Exscan": rank}.get(call, size)
        self.wanted = np.zeros(0, dtype)
        if last and (call != "Reduce" or rank == root):
            self.wanted = reduce(function, (values_of(each, total, dtype) for each in range(last)))
        if "scatter" in call:
            self.wanted = self.wanted[start : start + counts[rank]]
        self.in_place = in_place and (call != "Reduce" or rank == root)
        self.own = values_of(rank, total, dtype)
        self.sent = Buffer(self.own, device[0])
        room = self.wanted.size if "scatter" in call else total
        self.got = self.sent if self.in_place else Buffer(np.zeros(room, dtype), device[1])
        datatype = datatype_of(dtype)
        self.call = call
        self.arguments = [
            MPI.IN_PLACE if self.in_place else [self.sent.raw, datatype],
            [self.got.raw, datatype],
            *([counts] if call == "Reduce_scatter" else []),
            getattr(MPI, name),
            *([root] if call == "Reduce" else []),
        ]

    def run(self, form="blocking"):
        call_in_form(self.call, form, *self.arguments)

    def check(self, what=""):
        expect(self.got.get()[: self.wanted.size], self.wanted, f"{self.call} {what}")
        if not self.in_place:
            expect(self.sent, self.own, f"the input of {self.call} {what}")


def case_random_reductions():
    """Sizes lie on both sides of every threshold, and each rank picks its own kinds of memory."""
    shared, own = np.random.default_rng(4), np.random.default_rng(200 + rank)
    every = list(product(CALLS, FORMS, (False, True)))
    for number in range(max(ROUNDS, len(every))):
        call, form, in_place = every[number % len(every)]
        operation = OPERATIONS[shared.integers(len(OPERATIONS))]
        most = int(shared.choice([40, 30_000, 30_000, 150_000])) // np.dtype(operation[0]).itemsize
        counts = shared.integers(most // 2 + 1, most + 2, size)
        counts[1:] *= shared.random(size - 1) < 0.85
        device = own.random(2) < 0.85
        case = Reduction(call, in_place, operation, counts.tolist(), shared.integers(size), device)
        case.run(form)
        case.check(f"{number} {form} {in_place=} {operation[:2]} {counts} {device}")
        free_all()


def case_reductions_in_segments():
    """Host memory runs the same plans, and quickly enough for messages of two segments."""
    counts = [(270 << 20) // 4 // (size - 1) + 3] * size
    for call, in_place in (("Reduce", False), ("Reduce_scatter", True), ("Exscan", True)):
        shares = counts if "scatter" in call else counts[1:]
        case = Reduction(call, in_place, ("i4", "SUM", np.add), shares, 1, (False, False))
        case.run()
        assert np.array_equal(case.got.get()[: case.wanted.size], case.wanted), call


def case_paced_reductions():
    """Host ranks take large pieces one by one, and the others all at once."""
    for call, form in product(("Allreduce", "Reduce"), FORMS):
        device = (rank == 1,) * 2
        case = Reduction(call, False, OPERATIONS[0], [300_000] * size, 0, device)
        case.run(form)
        case.check(form)


def case_reductions_at_once():
    """They end in any order, a persistent one runs again, and the communicator is freed early."""
    cases = [Reduction(call, False, OPERATIONS[0], [20_000] * size) for call in CALLS]
    own = world.Dup()
    requests = [getattr(own, f"I{case.call.lower()}")(*case.arguments) for case in cases]
    again = Reduction("Allreduce", False, OPERATIONS[0], [20_000] * size)
    repeated = world.Allreduce_init(*again.arguments)
    own.Free()
    for _ in range(2):
        again.got.set(0)
        repeated.Start()
        repeated.Wait()
        again.check()
    repeated.Free()
    for request in requests[:: 1 if rank else -1]:
        request.Wait()
    for case in cases:
        case.check()


def case_reductions_on_a_full_gpu():
    for call, in_place in product(CALLS, (False, True)):
        case = Reduction(call, in_place, OPERATIONS[0], [50_000] * size)
        if rank == 0:
            with full_gpu():
                case.run()
        else:
            case.run()
        case.check()


def case_every_kernel():
    random = np.random.default_rng(5)
    whole = ["SUM", "PROD", "MAX", "MIN", "LAND", "LOR", "LXOR", "BAND", "BOR", "BXOR"]
    pairs = [
        *product([f"{kind}{width}" for kind in "iu" for width in (1, 2, 4, 8)], whole),
        *product(["f4", "f8"], whole[:4]),
        *product(["?"], whole[4:7]),
        *product(["c8", "c16"], whole[:2]),
    ]
    for dtype, name in pairs[rank::size]:
        count = 20_000 // np.dtype(dtype).itemsize + 1
        operands = random.integers(0, 256, (2, count * np.dtype(dtype).itemsize), np.uint8)
        operands = operands % 2 if dtype == "?" else operands
        operands = operands.view(dtype)
        if dtype[0] in "fc":  # any bits but a NaN's, so infinities and subnormals too
            operands[np.isnan(operands)] = np.inf if dtype[0] == "f" else 1
        operands[random.random(operands.shape) < 0.2] = 0
        source, target, datatype = Buffer(operands[0]), Buffer(operands[1]), datatype_of(dtype)
        getattr(MPI, name).Reduce_local([source.raw, datatype], [target.raw, datatype])
        getattr(MPI, name).Reduce_local([operands[0], datatype], [operands[1], datatype])
        expect(target, operands[1], f"{name} of {dtype}")
