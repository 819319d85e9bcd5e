"""A stand-in for CuPy on top of the stand-in driver. It offers only what compiles no kernel."""

import ctypes
import os
from types import SimpleNamespace

import numpy as np

__version__ = "0.stand-in"
_driver = ctypes.CDLL("libcuda.so.1")
if error := os.environ.get("STANDIN_CUPY_ERROR"):
    raise RuntimeError(error)


def _copy(to, source, size):
    _driver.cuMemcpyAsync(ctypes.c_void_p(to), ctypes.c_void_p(source), ctypes.c_size_t(size), None)


class _Array:
    def __init__(self, pointer, count, dtype):
        self._pointer, self._count, self._dtype = pointer, count, np.dtype(dtype)

    def __len__(self):
        return self._count

    def __getitem__(self, part):
        start, stop, step = part.indices(self._count)
        assert step == 1, "a strided copy needs a kernel"
        return _Array(self._pointer + start * self._dtype.itemsize, stop - start, self._dtype)

    def __add__(self, _other):
        raise RuntimeError("the stand-in compiles no kernel")

    @property
    def __cuda_array_interface__(self):
        layout = {"shape": (self._count,), "typestr": self._dtype.str, "strides": None}
        return {**layout, "data": (self._pointer, False), "version": 3}

    @property
    def data(self):
        def copy_from_device(source, size):
            _copy(self._pointer, source.ptr, size)

        return SimpleNamespace(ptr=self._pointer, copy_from_device=copy_from_device)

    def _address_of(self, array):
        # CuPy is as strict as this.
        assert type(array) is np.ndarray
        assert (array.shape, array.dtype) == ((self._count,), self._dtype)
        assert array.flags.c_contiguous
        return array.ctypes.data

    def set(self, array):
        _copy(self._pointer, self._address_of(array), array.nbytes)

    def get(self, *, out=None):
        out = np.empty(self._count, self._dtype) if out is None else out
        _copy(self._address_of(out), self._pointer, out.nbytes)
        return out


def empty(count, dtype):
    pointer, size = ctypes.c_void_p(), ctypes.c_size_t(count * np.dtype(dtype).itemsize)
    assert _driver.cuMemAlloc_v2(ctypes.byref(pointer), size) == 0, "no context"
    return _Array(pointer.value, count, dtype)


def asarray(array):
    copy = empty(len(array), array.dtype)
    copy.set(array)
    return copy


def _device_count():
    count = ctypes.c_int()
    _driver.cuDeviceGetCount(ctypes.byref(count))
    return count.value


def _free_and_total():
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    _driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))
    return free.value, total.value


def _device(index):
    context = ctypes.c_void_p()
    _driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), index)
    return SimpleNamespace(use=lambda: _driver.cuCtxSetCurrent(context))


cuda = SimpleNamespace(
    Device=_device,
    runtime=SimpleNamespace(
        getDeviceCount=_device_count, memGetInfo=_free_and_total, deviceSynchronize=lambda: None
    ),
)
