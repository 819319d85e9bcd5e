"""What `lab --teacher` adds: an answer to each question, durations, and a GPU's outputs."""

import re
import socket

import pytest

from ompibuild.lab import lab_source
from tests.lab import gpu_outputs
from tests.lab.pages import LESSONS, answers_to, commands_of, numbered, section
from tests.lab.student import Result, Student, plain_env

ON_THE_LOGS = numbered(answers_to("6-logs"))


@pytest.mark.parametrize("lesson", LESSONS)
def test_every_question_has_an_answer_and_the_lesson_a_duration(lesson):
    questions = numbered(section(f"{lesson}/README.md", "Questions"))
    answers = numbered(answers_to(lesson))
    assert len(questions) >= 3
    assert list(answers) == list(questions)
    assert all(len(answer.split()) > 10 for answer in answers.values())
    assert re.search(
        rf"(?m)^\| {lesson} \| \d+ \| \d+ \|", section("teacher/README.md", "Durations")
    )


@pytest.fixture(scope="module")
def student(tmp_path_factory):
    folder = tmp_path_factory.mktemp("student")
    return Student(folder, None, plain_env(folder))


@pytest.mark.parametrize("number", ON_THE_LOGS)
def test_the_logs_in_a_students_copy_bear_out_answer(student, number):
    answer = ON_THE_LOGS[number]
    printed = "".join(student.must(command).output for command in commands_of(answer))
    facts = re.findall(r"\*\*(.+?)\*\*", answer)
    assert facts
    assert [
        f for f in facts if not re.search(rf"(?<![\w./]){re.escape(f)}(?![\w/])", printed)
    ] == []


def test_the_page_of_outputs_has_each_command_and_names_its_machine():
    text = (lab_source() / "teacher/gpu-outputs.md").read_text()
    commands = [each for lesson in gpu_outputs.recorded_commands().values() for each in lesson]
    assert re.findall(r"```console\n\$ (.*)", text) == commands, "see tests/lab/gpu_outputs.py"
    assert re.search(r"(?m)^\| \d+ NVIDIA .+( \| [\d.]+){3} \| \d{4}-\d\d-\d\d \|$", text)


def test_the_page_hides_the_machine_and_marks_an_output_that_is_not_as_expected():
    said = f"on {socket.gethostname()}: /a b/lab/x.cu:8 /p/mpi/lib /home/me/y.so at 3 GB/s (1/2)\n"
    commands = [each for lesson in gpu_outputs.recorded_commands().values() for each in lesson]
    results = {command: Result(command, 7, said, 0) for command in commands}
    results["build/overrun"] = Result("build/overrun", 0, "0 of 30 numbers are wrong\n", 0)
    machine = dict.fromkeys(("gpu", "driver", "cuda", "mpi", "date"), "")

    text = gpu_outputs.page(results, machine, "/a b/lab", "/p/mpi")

    shown = "on node1: LAB/x.cu:8 PREFIX/lib .../y.so at 3 GB/s (1/2)\n(exit status 7)\n```\n\nOn"
    assert text.count(shown) == text.count("not what the lesson expects") == len(commands) - 1
