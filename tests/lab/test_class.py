"""The guide, line by line: root sets a class up, and a user with only the module takes the lab."""

import os
import pwd
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest

from ompibuild.machine.toolkits import toolkit_at
from tests.lab.pages import (
    ACCEPTED,
    EXPECTED,
    HOST_TOUR,
    assert_as_the_page_says,
    both_ranks,
    commands_of,
    students_commands,
)
from tests.lab.student import CHECKOUT, SYSTEM_PATH, Shell, assert_shows, need, plain_env
from tests.real.builds import toolkit_with_nvidias_stubs

pytestmark = pytest.mark.real

LMOD = Path("/usr/share/lmod/lmod/init/bash")
# The tests' own Python may lie in a folder that is closed to other users.
PYTHON = Path(f"/usr/bin/python3.{sys.version_info.minor}")


def guide(heading, shared):
    text = (CHECKOUT / "docs/guides/lab.md").read_text().split(f"## {heading}\n")[1]
    return commands_of(text.partition("\n## ")[0].replace("/shared/", f"{shared}/"))


def install_the_tool(venv):
    """From its wheel. Its dependencies are copies of the tests' own."""
    subprocess.run([PYTHON, "-m", "venv", "--without-pip", venv], check=True)
    [packages] = venv.glob("lib/*/site-packages")
    unwanted = shutil.ignore_patterns("*ompibuild*", "mypy", "pip")
    shutil.copytree(sysconfig.get_path("purelib"), packages, ignore=unwanted, dirs_exist_ok=True)
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", venv.parent]
    subprocess.run(build, cwd=CHECKOUT, check=True)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", "--no-index"]
    subprocess.run([*pip, "--no-deps", *venv.parent.glob("*.whl")], check=True)


@pytest.fixture(scope="module")
def shared(default_prefix, tmp_path_factory):
    need("make")
    if os.geteuid() != 0 or not LMOD.exists() or not PYTHON.exists():
        pytest.skip(f"needs root, Lmod and {PYTHON}")
    with tempfile.TemporaryDirectory(dir="/tmp", prefix="") as name:
        shared, home = Path(name), tmp_path_factory.mktemp("teacher")
        shared.chmod(0o755)
        install_the_tool(shared / "ompibuild/venv")
        teacher = Shell(home, plain_env(home, f"{shared}/ompibuild/venv/bin:{SYSTEM_PATH}"))
        teacher.must(f"ompibuild pack --prefix {default_prefix} --output mpi.pack")
        install, *others, _ = guide("For the teacher", shared)
        teacher.must(f"{install} --from-pack mpi.pack --offline --no-verify")
        for command in others:
            teacher.must(command)
        shutil.copy(home / "teachers-lab/4-pi/solution_mpi.c", shared)
        yield shared


def new_user(shared):
    user, home = pwd.getpwnam("nobody"), Path(tempfile.mkdtemp(dir=shared))
    os.chown(home, user.pw_uid, user.pw_gid)
    return Shell(home, plain_env(home), user=user.pw_uid, group=user.pw_gid, extra_groups=[])


@pytest.fixture(scope="module")
def student(shared):
    student = new_user(shared)
    student.keep(f". {LMOD}")
    assert_shows(student.run("id -un; command -v ompibuild"), [r"\Anobody\n\Z"], status=1)
    *first_lines, hello = guide("For the student", shared)
    for command in first_lines:
        student.keep(command)
    assert_shows(student.run(hello), [*both_ranks("on "), f"using {shared}/ompi"])
    return student


@pytest.mark.parametrize(
    "command", [c for c in dict.fromkeys(students_commands()) if EXPECTED[c].needs == "nothing"]
)
def test_each_command_that_needs_no_gpu_does_as_its_page_says(student, command):
    assert_as_the_page_says(student.run(command))
    if "compare.py" in command:
        assert (student.lab / "build/pi.png").read_bytes().startswith(b"\x89PNG")


def test_the_tour_runs_with_no_solutions_and_the_users_own_python(student):
    assert_shows(student.run("make run"), HOST_TOUR)
    assert student.must("find . -name 'solution*' -o -name teacher").output == ""
    assert student.must("command -v python3").output == "/usr/bin/python3\n"


def test_a_solved_exercise_is_marked_right(student, shared):
    student.must(f"cp {shared}/solution_mpi.c 4-pi/mine.c && make build/mine")
    assert_shows(student.run("ompibuild-python 4-pi/check.py build/mine"), ACCEPTED)


@pytest.mark.sample(0)
def test_each_command_that_needs_only_nvcc_does_too(student, shared):
    need("nvcc", "readelf")
    # The nvcc on PATH may be of a partial toolkit, with no stub.
    toolkit = toolkit_at(toolkit_with_nvidias_stubs(), "")
    stub = shutil.copy(toolkit.stub_dir / "libcuda.so", shared)
    with_nvcc = f"STUB={stub} PATH=$PATH:{Path(shutil.which('nvcc')).parent} "
    student.must(with_nvcc + "make -j2 build/hello_driver build/query build/stubs/libcuda.so.1")
    for command in (each for each in students_commands() if EXPECTED[each].needs == "nvcc"):
        assert_shows(student.run(with_nvcc + command), EXPECTED[command].patterns, status=None)
    assert (student.lab / "build-debug/overrun").exists()


def test_the_line_for_a_machine_with_no_module_command(shared):
    student = new_user(shared)
    student.keep(guide("For the teacher", shared)[-1])
    student.keep("ompibuild lab lab && cd lab")
    assert_as_the_page_says(student.run("ompibuild run -n 2 -- ompibuild-python 1-hello/hello.py"))
