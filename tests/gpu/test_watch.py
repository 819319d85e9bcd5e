"""`run --watch` on a GPU, with everyday programs. tests/watch has the planted faults."""

import os

import pytest

from tests.lab.student import Student, assert_shows
from tests.watch.cases import saved_summary

pytestmark = pytest.mark.gpu

BENCH = "python3 -m mpi4py.bench"
ON_GPU_BUFFERS = [
    f"{BENCH} pingpong -a cupy -n 16777216 -l 100 --loop-large 20",
    "build/pingpong_gpu direct",
    "python3 -m mpi4py pingpong.py",
    "build/early_send",
]
OTHERS = [
    f"{BENCH} pingpong -a cupy -p -n 1048576 -l 100 --loop-large 20",
    f"{BENCH} pingpong -a numpy -o -n 1048576 -l 100 --loop-large 20",
    f"{BENCH} ringtest -n 1024 -l 1000",
    f"{BENCH} helloworld",
    "build/pingpong_gpu staged",
    "build/hello_gpu",
    "build/pi_mpi_gpu",
    "build/solution_mpi",
]


@pytest.fixture(scope="module")
def student(tmp_path_factory, default_prefix):
    student = Student(tmp_path_factory.mktemp("lab"), default_prefix, os.environ, teacher=True)
    launched = "CUDA_CHECK(cudaGetLastError());"
    student.edit("5-faults/early_send.cu", launched, f"{launched} cudaStreamSynchronize(stream);")
    student.must("make -j8")
    return student


@pytest.mark.parametrize("program", ON_GPU_BUFFERS + OTHERS)
def test_no_false_alarm(student, program):
    result = student.run(f"ompibuild run -n 2 --watch -- {program}", 120)
    print(result)
    assert_shows(result, ["^watched 2 ranks"])
    summary = saved_summary(student.lab)
    assert "missing-sync" not in [finding["id"] for finding in summary["findings"]]
    if program in ON_GPU_BUFFERS:
        assert "device" in [call["memory"] for call in summary["calls"]]


IN_FRAMEWORKS = {
    "torch": """
import os; os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
import torch
data, pinned = torch.ones(1024, device="cuda"), torch.ones(1).pin_memory()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    data += 1
    world.Bcast(pinned.numpy())
graph.replay(); torch.cuda.synchronize()
world.Allreduce(MPI.IN_PLACE, data); assert data[0] == 4
torch.cuda._sleep(10**8); data += 1
world.Bcast(data)  # FAULT
""",
    "cupy": """
import cupy
cupy.cuda.set_allocator(cupy.cuda.malloc_async)
data = cupy.zeros(1024); data += 1; cupy.cuda.runtime.deviceSynchronize()
slowly = "for (auto start = clock64(); clock64() - start < cycles;); x += 1"
cupy.ElementwiseKernel("int64 cycles", "float64 x", slowly)(10**8, data)
world.Bcast(data)  # FAULT
""",
    "jax": """
import os; os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
import cupy, jax.numpy
world.Allreduce(cupy.from_dlpack(jax.numpy.ones(4).block_until_ready()), cupy.empty(4, "float32"))
""",
}


@pytest.mark.parametrize(("name", "memory"), [("torch", "vmm"), ("cupy", "pool"), ("jax", "vmm")])
def test_frameworks_and_their_memory(student, name, memory):
    pytest.importorskip(name)
    lines = ["from mpi4py import MPI; world = MPI.COMM_WORLD", *IN_FRAMEWORKS[name].splitlines()]
    (student.lab / "app.py").write_text("\n".join(lines))
    print(student.must("ompibuild run -n 2 --watch -- python3 -m mpi4py app.py"))
    summary = saved_summary(student.lab)
    races = [each["site"] for each in summary["findings"] if each["id"] == "missing-sync"]
    assert races == [f"app.py:{len(lines)}"] * lines[-1].endswith("FAULT")
    assert memory in [call["memory"] for call in summary["calls"]]
