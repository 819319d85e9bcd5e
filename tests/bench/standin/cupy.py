"""verify's stand-in for CuPy, with the one more call that bench makes."""

import runpy
from pathlib import Path

_base = runpy.run_path(str(Path(__file__).parents[2] / "checks/standin/cupy.py"))
globals().update({name: _base[name] for name in ("__version__", "asarray", "cuda", "empty")})


class _MemoryPointer:
    def __init__(self, array):
        self.ptr = array.__cuda_array_interface__["data"][0]

    def copy_from_device(self, src, size):
        _base["_copy"](self.ptr, src.ptr, size)


_base["_Array"].data = property(_MemoryPointer)
