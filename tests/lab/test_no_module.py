"""A student who forgot `module load` is told so, and never to build Open MPI."""

import shutil

import pytest

from tests.lab.student import Student, assert_shows, need, plain_env
from tests.standin.prefixes import make_prefix

NOT_TO_BUILD = r"\A(?![\s\S]*(ompibuild install|make install|pip install|Traceback))"
LOAD_IT = [r"(?i)load\s+your\s+class's\s+module[\s\S]*ask\s+your\s+teacher", NOT_TO_BUILD]
BASICS = ("timeout", "bash", "sh", "make", "dirname", "grep", "cmake", "cc", "as", "ld", "uname")


@pytest.fixture
def with_no_mpi(tmp_path):
    need(*BASICS)
    student = Student(tmp_path, None, plain_env(tmp_path))
    for name in BASICS:
        (tmp_path / "bin" / name).symlink_to(shutil.which(name, path=student.env["PATH"]))
    student.env["PATH"] = str(tmp_path / "bin")
    return student


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("ompibuild lab .", 0),
        ("make -j8", 2),
        ("ompibuild env", 3),
        ("ompibuild run -n 2 -- sh", 3),
        ("cmake -B build-cmake -DCMAKE_IGNORE_PREFIX_PATH='/usr;/'", 1),
        ("PATH= $BASH run.sh", 1),
    ],
)
def test_with_no_mpi(with_no_mpi, command, status):
    assert_shows(with_no_mpi.run(command), LOAD_IT, status)


@pytest.mark.usefixtures("distro_prefix")
@pytest.mark.parametrize(
    "command",
    ["ompibuild lab .", "make PROGRAMS=", "ompibuild env", "ompibuild run --dry-run -- sh"],
)
def test_with_an_mpi_that_lacks_cuda(tmp_path, command):
    assert_shows(Student(tmp_path, None, plain_env(tmp_path)).run(command), LOAD_IT)


def test_outside_the_lab_the_module_comes_first_and_then_how_to_build(with_no_mpi):
    result = with_no_mpi.run("cd .. && ompibuild env")
    assert_shows(result, ["fix: load your site's module.* ompibuild install --prefix DIR$"], 3)


def test_lab_shows_the_line_for_an_install_only_until_that_is_on_path(ompibuild, env, tmp_path):
    prefix, line = make_prefix(tmp_path / "mpi"), 'eval "$(ompibuild env)"'
    named = ompibuild("lab", "lab", env=env | {"OMPIBUILD_PREFIX": str(prefix)}).stdout
    loaded = ompibuild("lab", "lab", env=env | {"PATH": f"{prefix}/bin"}).stdout
    assert line in named and line not in loaded
    assert "module" not in named + loaded
