"""Every program of the lab, and every command on its pages, on a real GPU.

The commands run once, in a fixture; each test then judges some of the results. The same run
can write the teacher's page of outputs: see tests/lab/gpu_outputs.py.
"""

import os
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from tests.lab import gpu_outputs, pages
from tests.lab.pages import EXPECTED, FOR_THE_TEACHER, RUN, assert_as_the_page_says
from tests.lab.student import Student, assert_shows

pytestmark = pytest.mark.gpu

SECONDS_EACH = 60
SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",  # the batch scripts use plain mpirun
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    # Jobs run side by side here, and each would bind its ranks to the same first cores.
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
}
TIMED = [
    "build/bandwidth",
    pages.STAGED,
    pages.DIRECT,
    pages.MPI_FIRST,
    pages.SLOW_PATH,
    pages.PYTHON_PINGPONG,
    pages.COMPARE,
    RUN + "build/pingpong_host",
    "build/pi_cpu",
    "ompibuild run -n 3 -- build/pi_mpi",
    "build/pi_gpu",
    RUN + "build/pi_mpi_gpu",
]
# Only one of these tools may have the GPU at a time.
TOOLS = ("compute-sanitizer", "cuda-gdb", "ncu")
MENDS = [
    (
        "5-faults/early_send.cu",
        "CUDA_CHECK(cudaGetLastError());",
        "CUDA_CHECK(cudaGetLastError()); CUDA_CHECK(cudaStreamSynchronize(stream));",
    ),
    ("5-faults/race.cu", "out[me] =", "__syncthreads(); out[me] ="),
    ("5-faults/overrun.cu", "numbers[i] = n - i;", "if (i < n) numbers[i] = n - i;"),
    ("Makefile", "-gencode arch=compute_$(WRONG_ARCH),code=sm_$(WRONG_ARCH)", "$(ARCH)"),
]
MENDED = {
    RUN + "../mended/early_send": ": right$",
    "ompibuild run -n 2 --watch -- ../mended/early_send": r"\A(?![\s\S]*missing-sync)",
    "../mended/race": "^0 of 64 numbers are wrong$",
    "../mended/wrong_arch": "^the kernel ran and gave 42$",
    "compute-sanitizer --tool racecheck ../mended/race": "SUMMARY: 0 hazards",
    "compute-sanitizer ../mended/overrun": "ERROR SUMMARY: 0 errors",
}


class Session:
    """Two copies of the lab: one as it comes, one with lesson 5's faults mended."""

    def __init__(self, folder, prefix):
        self.student = Student(folder / "first", prefix, os.environ | SETTINGS, teacher=True)
        self.mender = Student(folder / "second", prefix, os.environ | SETTINGS)
        self.results = {}

    def run(self, *commands, student=None):
        for command in commands:
            # There is no Slurm here, and to a shell a batch script's requests are comments.
            typed = command.replace("sbatch slurm/", "bash slurm/")
            if "-j8" in command:
                typed = f"nice {typed}"  # a build must not slow what is being timed
            result = (student or self.student).run(typed, SECONDS_EACH)
            self.results[command] = replace(result, command=command)

    def build_mended(self):
        for mend in MENDS:
            self.mender.edit(*mend)
        self.run(pages.MAKE_FOR_OTHERS, student=self.mender)
        self.mender.run(shlex.join(["cp", "-r", "build", str(self.student.lab.parent / "mended")]))
        self.run("make clean", student=self.mender)

    def run_everything(self):
        self.run(pages.MAKE)
        assert_as_the_page_says(self.results[pages.MAKE])
        # What is timed has the GPU to itself, while the other builds use spare cores.
        side_by_side(
            lambda: self.run(*TIMED),
            lambda: self.run(pages.MAKE_DEBUG, *pages.CMAKE),
            self.build_mended,
        )
        rest = [each for each in [*EXPECTED, *MENDED] if each not in self.results]
        rest = [each for each in rest if each not in FOR_THE_TEACHER]
        tools = [each for each in rest if each.startswith(TOOLS)]
        rest = [each for each in rest if each not in tools]
        side_by_side(lambda: self.run(*tools), *(lambda each=each: self.run(each) for each in rest))
        self.run(*FOR_THE_TEACHER)  # alone: some are timed, and some run make

    def transcript(self):
        for command in [*EXPECTED, *MENDED]:
            result = self.results[command]
            lines = result.output.splitlines()
            if result.status == 0 and command.startswith(("make", "cmake", "sbatch")):
                lines = lines[-1:]
            yield str(replace(result, output="\n".join(lines[:40])))


def side_by_side(*jobs):
    with ThreadPoolExecutor(max_workers=8) as pool:
        for future in [pool.submit(job) for job in jobs]:
            future.result()


@pytest.fixture(scope="module")
def session(tmp_path_factory, real_prefix):
    session = Session(tmp_path_factory.mktemp("lab"), real_prefix)
    session.run_everything()
    if file := os.environ.get("OMPIBUILD_TEST_LAB_OUTPUTS"):
        machine, lab = gpu_outputs.machine_of(session.student), session.student.lab
        Path(file).write_text(gpu_outputs.page(session.results, machine, lab, real_prefix))
    return session


def gigabytes_a_second(session, command, row=" 268435456"):
    return float(
        re.search(rf"^{row} .* ([\d.]+)( GB/s)?$", session.results[command].output, re.M)[1]
    )


def test_no_command_runs_out_of_time(session, capsys):
    with capsys.disabled():
        print("", *session.transcript(), sep="\n")
    assert [each.command for each in session.results.values() if each.status in (124, 137)] == []


@pytest.mark.parametrize("command", EXPECTED)
def test_the_command_does_as_its_page_says(session, command):
    if "ERR_NVGPUCTRPERM" in session.results[command].output:
        pytest.skip("needs the right to read the GPU's counters")
    assert_as_the_page_says(session.results[command])


@pytest.mark.parametrize("command", MENDED)
def test_one_line_mends_each_fault(session, command):
    assert_shows(session.results[command], [MENDED[command]])


def test_python_ranks_name_their_gpu(session):
    result = session.results[RUN + "ompibuild-python 1-hello/hello.py"]
    assert_shows(result, pages.both_ranks(r"on \S+: GPU \d+ \(.+\)$"))


def test_copies_inside_the_gpu_beat_pinned_ones_which_beat_pageable_ones(session):
    rows = ["device to host, pageable", "device to host, pinned", "device to device"]
    speeds = [gigabytes_a_second(session, "build/bandwidth", row) for row in rows]
    assert speeds == sorted(speeds)


@pytest.mark.parametrize("command", [pages.DIRECT, pages.PYTHON_PINGPONG, pages.FAST_AGAIN])
def test_gpu_buffers_beat_staging(session, command):
    assert gigabytes_a_second(session, command) > 2 * gigabytes_a_second(session, pages.STAGED)


def test_starting_mpi_first_is_slow_under_ob1_of_open_mpi_5(session):
    if not re.search(r"\) 5\.0\.", session.student.must("mpirun --version").output):
        pytest.skip("only Open MPI 5.0 minds the order")
    direct = gigabytes_a_second(session, pages.DIRECT)
    assert direct > 2 * gigabytes_a_second(session, pages.SLOW_PATH)


def test_pi_is_compared_on_the_gpu_too_with_a_sweep_and_a_plot(session):
    rows = [
        r"^1 GPU +3\.1415926535",
        r"^1 GPU, float +3\.14159",
        r"^2 ranks with GPUs +3\.1415926535",
    ]
    sweep = [rf"^ +{threads}( +\d+\.\d+){{6}}$" for threads in (32, 128, 256, 1024)]
    assert_shows(session.results[pages.COMPARE], [*rows, *sweep])
    pytest.importorskip("matplotlib", reason="needs matplotlib")
    assert (session.student.lab / "build/pi.png").read_bytes().startswith(b"\x89PNG")
