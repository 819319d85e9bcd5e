"""The driver, the GPU and CuPy, without MPI."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

from .journal import Journal, loaded_libraries, local_rank
from .memory import GpuMemory, noise

_COPIED_BYTES = (1 << 20) + 1


def main(journal: Journal, _words: list[str]) -> None:
    if _ask_driver(journal) and _copy_with_cupy(journal):
        _compile_kernel(journal)
    journal.record(finished=True)


def _ask_driver(journal: Journal) -> bool:
    """Whether there is a GPU to go on with."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        journal.record(no_driver=str(error))
        return False
    journal.record(libraries=loaded_libraries())
    count, version, device = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    status = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    journal.record(driver_status=status, gpus=count.value)
    if status or not count.value:
        return False
    name, bus = ctypes.create_string_buffer(256), ctypes.create_string_buffer(64)
    driver.cuDriverGetVersion(ctypes.byref(version))
    driver.cuDeviceGet(ctypes.byref(device), local_rank() % count.value)
    driver.cuDeviceGetName(name, len(name), device)
    driver.cuDeviceGetPCIBusId(bus, len(bus), device)
    journal.record(
        driver_cuda=[version.value // 1000, version.value % 1000 // 10],
        gpu=name.value.decode(errors="replace"),
        gpu_bus=bus.value.decode(errors="replace"),
    )
    return True


def _copy_with_cupy(journal: Journal) -> bool:
    try:
        import cupy

        journal.record(cupy=cupy.__version__)
        memory, sent = GpuMemory(), noise(_COPIED_BYTES)
        buffer, returned = memory.empty(len(sent)), ~sent
        memory.write(buffer, sent)
        memory.read(buffer, returned)
    except Exception as error:  # CuPy has many kinds, and each is a finding
        absent = isinstance(error, ModuleNotFoundError) and error.name == "cupy"
        journal.record(no_cupy=absent, cupy_error=_described(error))
        return False
    journal.record(wrong_copied=int(np.count_nonzero(sent != returned)))
    return True


def _compile_kernel(journal: Journal) -> None:
    import cupy

    try:
        values: Any = cupy.asarray(np.arange(4, dtype=np.int32))
        doubled = (values + values).get().tolist()
        journal.record(kernel_error="" if doubled == [0, 2, 4, 6] else f"a sum gave {doubled}")
    except Exception as error:
        journal.record(kernel_error=_described(error))


def _described(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
