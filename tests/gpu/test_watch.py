"""Right programs on a GPU get no missing-sync. tests/watch/test_planted.py has the wrong ones."""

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
    student = Student(tmp_path_factory.mktemp("lab"), default_prefix, os.environ)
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
