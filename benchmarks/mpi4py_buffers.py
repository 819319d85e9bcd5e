"""mpi4py's own tests of buffers on CuPy arrays of int and float, with its skips for GPUs removed.

Usage: mpirun -n 2 python -m mpi4py mpi4py_buffers.py TEST_FOLDER MODULE ...
TEST_FOLDER is test/ of mpi4py's source package. Rank 0 prints one JSON object.
"""

import importlib
import json
import sys
import unittest

from mpi4py import MPI

sys.path.insert(0, sys.argv[1])
sys.modules["numba"] = None
arrayimpl, mpiunittest = map(importlib.import_module, ("arrayimpl", "mpiunittest"))

# It sends from a buffer without waiting for the kernel that fills it.
FAULTY_TEST = "testNeighborAlltoallwBottom"

mpiunittest.is_mpi_gpu = lambda *_: False
arrays = arrayimpl.GPUArrayCuPy
arrays.TypeMap = {code: arrays.TypeMap[code] for code in "if"}
arrayimpl.ArrayBackends[:] = [arrays]

result = unittest.TestResult()
for name in sys.argv[2:]:
    for group in unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module(name)):
        for test in group:
            if not type(test).__name__.endswith(("Self", "Dup")) and FAULTY_TEST not in test.id():
                unittest.TestSuite([test]).run(result)

problems = {test.id(): text[-600:] for test, text in result.failures + result.errors}
failed = {name: text for each in MPI.COMM_WORLD.allgather(problems) for name, text in each.items()}
if MPI.COMM_WORLD.rank == 0:
    skipped = [f"{test.id()}: {why}" for test, why in result.skipped]
    print(json.dumps({"run": result.testsRun, "skipped": skipped, "failed": failed}))
