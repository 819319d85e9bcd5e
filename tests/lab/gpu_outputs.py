"""The teacher's page of what a GPU printed, from the run of tests/gpu/test_lab.py.

On a machine with a GPU, this writes it anew:

    OMPIBUILD_TEST_LAB_OUTPUTS=examples/teacher/gpu-outputs.md pytest -m gpu tests/gpu/test_lab.py
"""

import re
import socket
from datetime import date

from tests.lab.pages import assert_as_the_page_says, commands_in, lesson_commands

HEADING = """\
# What a GPU printed

| GPU | Driver | CUDA | Open MPI | Date |
|---|---|---|---|---|
| {gpu} | {driver} | {cuda} | {mpi} | {date} |

Every command of lessons 1 to 5 and of their answers, with its real output. All ranks were on one
node, and were not bound to cores. The timed commands had the GPU to themselves, while other
programs were being compiled. The host is renamed `node1`, the lab's folder `LAB` and Open MPI's
`PREFIX`; other paths are cut to their last part.
"""


def recorded_commands():
    """By lesson. What only builds is left out."""
    return {
        lesson: [command for command in commands if not command.startswith("make ")]
        for lesson, commands in lesson_commands().items()
        if lesson != "6-logs"
    } | {"Marking": commands_in("teacher/README.md")}


def machine_of(student):
    query = "nvidia-smi --query-gpu=name,driver_version --format=csv,noheader"
    gpus = student.must(query).output.splitlines()
    name, driver = gpus[0].split(", ")
    return {
        "gpu": f"{len(gpus)} {name}",
        "driver": driver,
        "cuda": re.search(r"release ([\d.]+)", student.must("nvcc --version").output)[1],
        "mpi": re.search(r"\) (\S+)", student.must("mpirun --version").output)[1],
        "date": date.today(),
    }


def anonymous(text, lab, prefix):
    text = text.replace(str(lab), "LAB").replace(str(prefix), "PREFIX")
    text = re.sub(r"(?<![\w./~)-])/(?:[\w.+-]+/)+", ".../", text)
    host = socket.gethostname()
    return re.sub(rf"\b({re.escape(host)}|{re.escape(host.partition('.')[0])})\b", "node1", text)


def page(results, machine, lab, prefix):
    parts = [HEADING.format(**machine)]
    for lesson, commands in recorded_commands().items():
        parts.append(f"## {lesson}\n")
        for result in map(results.get, commands):
            lines = [f"$ {result.command}", *anonymous(result.output, lab, prefix).splitlines()]
            lines += [f"(exit status {result.status})"] * bool(result.status)
            parts.append("```console\n" + "".join(f"{line.rstrip()}\n" for line in lines) + "```\n")
            try:
                assert_as_the_page_says(result)
            except AssertionError:
                parts.append("On this machine, that was not what the lesson expects.\n")
    return "\n".join(parts)
