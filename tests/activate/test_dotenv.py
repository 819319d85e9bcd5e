import subprocess

import pytest

from tests.standin.prefixes import ODD_NAME, make_prefix


def read_dotenv(text):
    """As GitHub's runner and `docker run --env-file` do: all after the first = is the value."""
    return dict(line.split("=", 1) for line in text.splitlines())


@pytest.mark.parametrize("name", ["plain", ODD_NAME])
@pytest.mark.parametrize("before", [{}, {"MANPATH": "/a b:", "PKG_CONFIG_PATH": "/$x"}])
def test_it_gives_what_a_shell_gets_also_when_read_twice(ompibuild, env, tmp_path, name, before):
    words, env = ["env", "--prefix", make_prefix(tmp_path / name)], env | before
    argv = ["sh", "-c", 'eval "$0"; env', ompibuild(*words, env=env).stdout]
    in_shell = read_dotenv(subprocess.check_output(argv, env=env, text=True))
    lines = ompibuild(*words, "--shell", "dotenv", env=env).stdout
    del in_shell["PWD"]
    assert env | read_dotenv(lines) == in_shell
    assert ompibuild(*words, "--shell", "dotenv", env=in_shell).stdout == lines


def test_another_mpis_prefix_is_emptied(ompibuild, env, tmp_path):
    words = ["env", "--prefix", make_prefix(tmp_path / "mpi"), "--shell", "dotenv"]
    values = read_dotenv(ompibuild(*words, env=env | {"OPAL_PREFIX": "/opt/hpcx"}).stdout)
    assert values["OPAL_PREFIX"] == "" and "PMIX_PREFIX" not in values


@pytest.mark.parametrize(
    ("name", "value"), [("MANPATH", "/a\nLD_PRELOAD=x"), ("MPI4PY_MPIABI", "mpich")]
)
def test_what_no_line_can_say_is_refused(ompibuild, env, tmp_path, name, value):
    words = ["env", "--prefix", make_prefix(tmp_path / "mpi"), "--shell", "dotenv"]
    result = ompibuild(*words, env=env | {name: value})
    assert (result.returncode, result.stdout) == (2, "") and name in result.stderr
