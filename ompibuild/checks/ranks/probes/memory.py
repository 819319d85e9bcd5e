"""Host and GPU buffers behind one interface. Nothing here compiles a kernel."""

from __future__ import annotations

from typing import Any

import numpy as np

from .journal import local_rank


class HostMemory:
    def empty(self, count: int, dtype: Any = np.uint8) -> Any:
        return np.empty(count, dtype)

    def write(self, buffer: Any, values: Any) -> None:
        buffer[:] = values

    def read(self, buffer: Any, out: Any) -> None:
        out[:] = buffer


class GpuMemory(HostMemory):
    """Making one makes the CUDA context, on the GPU of this local rank."""

    def __init__(self) -> None:
        import cupy

        self._cupy = cupy
        cupy.cuda.Device(local_rank() % cupy.cuda.runtime.getDeviceCount()).use()
        self.write(self.empty(1), np.zeros(1, np.uint8))

    def empty(self, count: int, dtype: Any = np.uint8) -> Any:
        return self._cupy.empty(count, dtype)

    def write(self, buffer: Any, values: Any) -> None:
        buffer.set(values)
        # mpi4py waits for no stream, and a copy from the host may return before it has landed.
        self._cupy.cuda.runtime.deviceSynchronize()

    def read(self, buffer: Any, out: Any) -> None:
        self._cupy.cuda.runtime.deviceSynchronize()
        buffer.get(out=out)


def noise(size: int) -> Any:
    """Bytes with no period, the same in every process."""
    return np.random.PCG64(0).random_raw(size // 8 + 1).view(np.uint8)[:size]
