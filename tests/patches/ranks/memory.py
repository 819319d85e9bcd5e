"""Host and device buffers by the driver alone, so that the stand-in and a GPU both serve."""

import ctypes
from contextlib import contextmanager
from ctypes import byref, c_long, c_size_t, c_void_p

import numpy as np

driver = ctypes.CDLL("libcuda.so.1")
_context = c_void_p()
assert driver.cuInit(0) == 0
assert driver.cuDevicePrimaryCtxRetain(byref(_context), 0) == 0


def use_gpu():
    assert driver.cuCtxSetCurrent(_context) == 0


use_gpu()

from mpi4py import MPI  # noqa: E402  (ob1 needs the context first)

world = MPI.COMM_WORLD
rank, size = world.rank, world.size
right, left = (rank + 1) % size, (rank - 1) % size
_allocations = []


def allocate(nbytes, from_pool=False):
    address = c_void_p()
    take = driver.cuMemAllocAsync if from_pool else driver.cuMemAlloc_v2
    assert take(byref(address), c_size_t(max(nbytes, 1)), None) == 0
    _allocations.append(address)
    return address.value


def free_all():
    world.Barrier()
    while _allocations:
        driver.cuMemFree_v2(_allocations.pop())


def _copy(to, source, nbytes):
    assert driver.cuMemcpyAsync(c_void_p(to), c_void_p(source), c_size_t(nbytes), None) == 0
    assert driver.cuCtxSynchronize() == 0


class Buffer:
    """A copy of an array. `raw` is what mpi4py takes."""

    def __init__(self, values, device=True, address=None):
        self._host = np.array(values)
        self.device, self.nbytes = device, self._host.nbytes
        self.address = address or (allocate(self.nbytes) if device else self._host.ctypes.data)
        self.raw = self.at(0)
        self.set(values)

    def at(self, offset):
        return MPI.buffer.fromaddress(self.address + offset, self.nbytes - offset)

    def set(self, values):
        self._host[...] = values
        if self.device and self.nbytes:
            _copy(self.address, self._host.ctypes.data, self.nbytes)

    def get(self):
        if self.device and self.nbytes:
            _copy(self._host.ctypes.data, self.address, self.nbytes)
        return self._host.copy()


def expect(got, wanted, what=""):
    got = got.get() if isinstance(got, Buffer) else got
    np.testing.assert_array_equal(got, wanted, err_msg=f"rank {rank}: {what}")


def counter(name):
    return c_long.in_dll(driver, f"standin_{name}")


@contextmanager
def counting():
    """What the stand-in driver did inside the block."""
    names = ["copies", "waits", "kernels", "host_bytes", "lookups", "slow_lookups", "allocated"]
    done = {name: counter(name).value for name in names}
    yield done
    done.update({name: counter(name).value - done[name] for name in names})


@contextmanager
def full_gpu():
    counter("full").value = 1
    yield
    counter("full").value = 0
