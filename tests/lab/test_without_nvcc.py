"""The lab on a machine with only a C compiler and an Open MPI."""

import math
import re
import shutil

import pytest

from tests.lab.pages import (
    EXPECTED,
    FOR_THE_TEACHER,
    HOST_TOUR,
    assert_as_the_page_says,
    commands_in,
    in_an_answer,
    students_commands,
    teachers_commands,
)
from tests.lab.student import SYSTEM_PATH, Student, assert_shows, need, plain_env

SPLIT = "long first = n * rank / ranks, last = n * (rank + 1) / ranks;"
AREA = "return add_heights(first, last, n) / n;"
WRONG_ANSWERS = {
    "prints pi": (AREA, "return M_PI / ranks;", "1 rank.*add up to 3.141592653590, not 3.1424"),
    "uses floats": (AREA, "return (float)add_heights(first, last, n) / n;", "double precision"),
    "forgets the width": (AREA, "return add_heights(first, last, n);", "those are heights"),
    "gives nan": (AREA, "return NAN;", "add up to nan"),
    "crashes": (AREA, "abort();", "ended with status"),
    "drops the remainder": (
        SPLIT,
        "long first = n / ranks * rank, last = first + n / ranks;",
        "3 rank.*exactly once",
    ),
    "works on one rank": (SPLIT, "long first = 0, last = rank ? 0 : n;", "do not split"),
    "repeats the work": (AREA, "return add_heights(0, n, n) / n / ranks;", "do not split"),
    "takes the largest share": ("MPI_SUM", "MPI_MAX", "shares are right, but rank 0 has"),
}


def student_without_nvcc(folder, prefix, teacher=False):
    need("make")
    if shutil.which("nvcc", path=SYSTEM_PATH):
        pytest.skip("for a machine whose nvcc is not among the system's programs")
    return Student(folder, prefix, plain_env(folder), teacher=teacher)


@pytest.fixture(scope="module")
def student(tmp_path_factory, distro_prefix):
    student = student_without_nvcc(tmp_path_factory.mktemp("student"), distro_prefix, teacher=True)
    assert_shows(student.run("make -j2"), ["^No nvcc on PATH", r"\A(?![\s\S]*warning)"])
    return student


@pytest.fixture(scope="module")
def real_student(tmp_path_factory, real_prefix):
    student = student_without_nvcc(tmp_path_factory.mktemp("student"), real_prefix)
    student.must("make -j2")
    return student


def test_every_command_on_the_pages_has_an_expected_result():
    assert set(teachers_commands()) == set(FOR_THE_TEACHER)
    assert set(students_commands()) == set(EXPECTED) - set(FOR_THE_TEACHER)


@pytest.mark.parametrize("command", [*commands_in("6-logs/README.md"), in_an_answer("for n in")])
def test_commands_that_need_no_mpi_do_as_the_page_says(student, command):
    assert_as_the_page_says(student.run(command))


@pytest.mark.parametrize("program", ["starter_mpi", "solution_mpi"])
@pytest.mark.stress
@pytest.mark.sample(1)
def test_the_checker_rejects_the_starter_and_accepts_the_solution(student, program):
    assert_as_the_page_says(student.run(f"ompibuild-python 4-pi/check.py build/{program}"))


@pytest.mark.parametrize(("program", "limit"), [("pi_cpu", 1e-13), ("pi_cpu_float", 4e-7)])
@pytest.mark.parametrize("strips", [1, 7, 1000, 65537])
def test_pi_is_the_midpoint_sum_to_its_precision(student, program, limit, strips):
    exact = math.fsum(4 / (1 + ((i + 0.5) / strips) ** 2) for i in range(strips)) / strips
    output = student.must(f"build/{program} {strips}").output
    assert float(re.search(r"pi=(\S+)", output)[1]) == pytest.approx(exact, abs=limit)


@pytest.mark.parametrize("strips", ["0", "-5", "1e6", "many", "99999999999999999999"])
def test_a_bad_number_of_strips_is_refused(student, strips):
    assert_shows(student.run(f"build/pi_cpu {strips}"), ["not a whole number"], status=2)


def test_pi_that_misses_one_strip_in_a_hundred_million_is_called_wrong(student):
    student.must("cp 4-pi/pi_cpu.c 4-pi/short.c")
    student.edit("4-pi/short.c", "add_heights(0, n, n)", "add_heights(0, n - 1, n)")
    assert_shows(student.run("make build/short && build/short"), ["WRONG$"], status=1)


def test_a_word_that_does_not_arrive_fails_the_ping_pong(student):
    student.must("cp 3-pingpong/pingpong_host.c 3-pingpong/lossy.c")
    lossy = "static void lossy(const void *b, int n, int peer) { mpi_send(b, n - 4, peer); }\n"
    student.edit("3-pingpong/lossy.c", "mpi_send", "lossy")
    student.edit("3-pingpong/lossy.c", "int main", lossy + "int main")
    result = student.run("make build/lossy && ompibuild run -n 2 -- build/lossy")
    assert_shows(result, ["arrived with wrong bytes"], status=1)


@pytest.mark.parametrize("answer", WRONG_ANSWERS)
@pytest.mark.stress
@pytest.mark.sample(2)
def test_the_checker_rejects_an_answer_that(student, answer):
    old, new, hint = WRONG_ANSWERS[answer]
    student.must("cp 4-pi/solution_mpi.c 4-pi/answer.c && rm -f build/answer")
    student.edit("4-pi/answer.c", old, new)
    student.must("make build/answer")
    assert_shows(student.run("python3 4-pi/check.py build/answer"), [hint], status=1)


def test_the_checker_grades_no_stale_program_and_none_that_needs_a_missing_gpu(student):
    student.must("cp 4-pi/solution_mpi.c 4-pi/stale.c && make build/stale")
    student.must("touch -d '1 hour ago' build/stale")
    assert_shows(student.run("python3 4-pi/check.py build/stale"), ["Run make first"], status=1)
    script = r"#!/bin/sh\necho This program needs an NVIDIA GPU; exit 3\n"
    student.must(f"printf '{script}' > build/on_gpu && chmod +x build/on_gpu")
    assert_shows(student.run("python3 4-pi/check.py build/on_gpu"), ["cannot be checked"], status=3)


def test_make_says_when_the_mpi_cannot_take_gpu_buffers(student):
    assert_shows(student.run("make"), [r"\A.*cannot take GPU", r"^This MPI cannot take .*\n\Z"])


def test_cmake_warns_too_and_does_not_keep_that_mpi_after_another_is_loaded(student):
    need("cmake")
    assert_shows(student.run("cmake -B other"), ["This MPI cannot take GPU buffers"])
    student.must("mkdir loaded && ln -s $(command -v mpicc) loaded/mpicc")
    result = student.run('PATH="$PWD/loaded:$PATH" cmake -B other')
    assert_shows(result, ["set up for another MPI"], status=1)


def test_the_python_ping_pong_says_what_it_needs(student):
    result = student.run("CUDA_VISIBLE_DEVICES= python3 pingpong.py")
    assert_shows(result, ["needs CuPy and an NVIDIA GPU"], status=1)


def test_a_float_sum_stops_growing_where_the_answer_says(student):
    student.must("mkdir sum && cp 4-pi/pi_cpu.c 4-pi/pi.h sum")
    student.edit("sum/pi.h", "double sum = 0", "float sum = 0")
    result = student.run("cc -O2 sum/pi_cpu.c -o sum/pi -lm && sum/pi")
    assert_shows(result, [r"pi=0\.67108864.* WRONG$"], status=1)


@pytest.mark.real
@pytest.mark.parametrize(
    "command", ["make run", "cmake -B build-cmake && cmake --build build-cmake --target run"]
)
@pytest.mark.sample(0)
def test_the_tour_runs_what_it_can_and_names_what_it_lacks(real_student, command):
    need(command.split()[0])
    result = real_student.run(command)
    assert_shows(result, [*HOST_TOUR, "The other programs need nvcc and an NVIDIA GPU"])
