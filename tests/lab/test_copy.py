"""`ompibuild lab`, and the wheel that carries the lab."""

import re
import resource
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from ompibuild.lab import lab_files, lab_source
from tests.lab.student import CHECKOUT

LEFTOVERS = [
    "build/pi_cpu",
    "build-cmake/CMakeFiles/id.c",
    "two_gpus-7.out",
    "logs/20270101-000000-run/watch.json",
    "4-pi/run.log",
    "4-pi/__pycache__/check.cpython-311.pyc",
]


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


def the_lab(teacher=False):
    files = lab_files(lab_source(), teacher=teacher)
    return {name: file.read_bytes() for name, file in files.items()}


@pytest.fixture
def used_checkout(tmp_path):
    """A checkout in whose examples/ someone has built and run the lab."""
    checkout = tmp_path / "checkout"
    for folder in ("ompibuild", "examples", "logs/example"):
        shutil.copytree(CHECKOUT / folder, checkout / folder)
    for file in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(CHECKOUT / file, checkout)
    for name in LEFTOVERS:
        (checkout / "examples" / name).parent.mkdir(parents=True, exist_ok=True)
        (checkout / "examples" / name).write_text("left over")
    return checkout


def test_the_lab_is_copied_with_the_next_steps(ompibuild, tmp_path):
    result = ompibuild("lab", "course/my lab")
    assert result.returncode == 0
    assert contents(tmp_path / "course/my lab") == the_lab()
    assert f"cd '{tmp_path}/course/my lab'" in result.stdout


def test_every_committed_example_is_part_of_the_lab():
    listing = subprocess.run(["git", "ls-files"], cwd=lab_source(), capture_output=True, text=True)
    if not listing.stdout:
        pytest.skip("needs a git checkout")
    names = {name for name in listing.stdout.split() if not name.startswith(("ci/", "containers/"))}
    assert set(map(Path, names)) <= set(the_lab(teacher=True))


def test_only_the_teacher_gets_solutions_and_answers(ompibuild, tmp_path):
    ompibuild("lab", "student")
    assert "teacher/README.md" in ompibuild("lab", "--teacher", "teacher").stdout
    student, teacher = contents(tmp_path / "student"), contents(tmp_path / "teacher")

    assert student.items() < teacher.items()
    assert {str(name) for name in teacher.keys() - student.keys()} == {
        *("4-pi/solution_gpu.cu", "4-pi/solution_mpi.c"),
        *("teacher/README.md", "teacher/answers.md", "teacher/gpu-outputs.md"),
    }
    assert [name for name, text in student.items() if re.search(b"solution_|teacher/", text)] == []
    assert not {"ci", "containers"} & {name.parts[0] for name in teacher}


def test_a_students_copy_into_the_teachers_is_warned_of(ompibuild, tmp_path):
    assert ompibuild("lab", "--teacher", "lab").stderr == ""
    assert (
        "already holds solutions or answers: 4-pi/solution_gpu.cu" in ompibuild("lab", "lab").stderr
    )
    assert contents(tmp_path / "lab") == the_lab(teacher=True)


def test_a_repeat_keeps_the_students_work_and_restores_what_is_missing(ompibuild, tmp_path):
    ompibuild("lab", ".")
    (tmp_path / "4-pi/starter_mpi.c").write_text("my answer")
    (tmp_path / "4-pi/notes.md").write_text("my notes")
    (tmp_path / "Makefile").unlink()

    result = ompibuild("lab", ".")

    assert result.returncode == 0
    mine = {Path("4-pi/starter_mpi.c"): b"my answer", Path("4-pi/notes.md"): b"my notes"}
    assert contents(tmp_path) == the_lab() | mine
    assert "1 file(s) written" in result.stdout
    assert result.stdout.count("kept your") == 1
    assert "kept your 4-pi/starter_mpi.c" in result.stdout


def test_nothing_is_written_through_a_link_or_over_a_folder(ompibuild, tmp_path):
    (tmp_path / "lab/README.md").mkdir(parents=True)
    (tmp_path / "lab/Makefile").symlink_to(tmp_path / "elsewhere")
    result = ompibuild("lab", "lab")
    assert result.returncode == 0
    assert not (tmp_path / "elsewhere").exists()
    assert "kept your Makefile" in result.stdout
    assert "kept your README.md" in result.stdout


@pytest.mark.parametrize("name", ["lab", "lab/4-pi"])
def test_a_file_in_a_folders_place_is_refused_before_any_write(ompibuild, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    result = ompibuild("lab", "lab")
    assert result.returncode == 2
    assert f"{name} exists and is not a folder" in result.stderr
    assert contents(tmp_path) == {Path(name): b"mine"}


def test_a_failed_write_leaves_no_half_file_to_be_kept(ompibuild, env, tmp_path):
    def small_files_only():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    env["PYTHONDONTWRITEBYTECODE"] = "1"
    assert ompibuild("lab", "lab", preexec_fn=small_files_only).returncode == 1
    assert ompibuild("lab", "lab").returncode == 0
    assert contents(tmp_path / "lab") == the_lab()


def test_build_products_in_a_checkout_stay_behind(used_checkout):
    assert list(lab_files(used_checkout / "examples", teacher=False)) == list(the_lab())


def test_the_wheel_carries_the_lab_and_no_build_products(used_checkout, ompibuild, env, tmp_path):
    pytest.importorskip("hatchling", reason="needs hatchling")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path / "dist"]
    subprocess.run(build, cwd=used_checkout, check=True)
    [wheel] = (tmp_path / "dist").iterdir()
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")

    lab = the_lab(teacher=True)
    logs = {name for name in lab if name.parts[0] == "6-logs" and name.suffix != ".md"}
    assert contents(tmp_path / "site/ompibuild/examples").keys() == lab.keys() - logs
    assert len(contents(tmp_path / "site/ompibuild/logs")) == len(logs)
    assert not (tmp_path / "site/examples").exists() and not (tmp_path / "site/logs").exists()
    from_the_wheel = env | {"PYTHONPATH": str(tmp_path / "site")}
    assert ompibuild("lab", "--teacher", "lab", env=from_the_wheel).returncode == 0
    assert contents(tmp_path / "lab") == lab
