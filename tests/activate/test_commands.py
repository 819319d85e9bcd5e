"""After `env`, a user with no virtual environment has ompibuild, and keeps their own Python."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from ompibuild.activate import commands
from ompibuild.version import __version__
from tests.standin.prefixes import make_prefix


@pytest.fixture
def after_env(ompibuild, env, tmp_path):
    prefix = make_prefix(tmp_path / "mpi")

    def run(line, when_written=None, **variables):
        admins = env | (when_written or {})
        setup = ompibuild("env", "--prefix", prefix, env=admins, cwd=prefix).stdout
        argv = ["sh", "-ec", f'eval "$0"; {line}', setup]
        return subprocess.check_output(argv, env=env | variables, cwd=tmp_path, text=True)

    return run


def test_the_commands_are_there_and_python3_is_the_users(after_env, env):
    said = after_env("ompibuild --version; command -v python3").splitlines()
    assert __version__ in said[0] and said[1] == shutil.which("python3", path=env["PATH"])
    program = "import sys, mpi4py; print(sys.executable)"
    assert after_env(f"ompibuild-python -c '{program}'") == f"{sys.executable}\n"


def test_the_users_python_settings_and_files_do_not_reach_them(after_env, tmp_path):
    for name in ("argparse", "own/argparse", "own/numpy"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the wrong one')")
    theirs = {"PYTHONHOME": "/nowhere", "PYTHONPATH": str(tmp_path / "own")}
    line = "ompibuild env 2>/dev/null; cd /; ompibuild-python -c 'import numpy'"
    assert f"MPI_HOME={tmp_path}/mpi;" in after_env(line, **theirs)


def test_a_python_from_a_module_keeps_its_libraries_and_no_others(after_env, tmp_path):
    import lzma  # noqa: F401

    maps = Path("/proc/self/maps").read_text().split()
    loaded = next((Path(word) for word in maps if "/liblzma.so" in word), None)
    if not loaded:
        pytest.skip("this Python has lzma built in")
    (own := tmp_path / "python/lib").mkdir(parents=True)
    shutil.copy(loaded, own / "liblzma.so.5")
    admins = {"LD_LIBRARY_PATH": f"/other/mpi/lib:{own}"}
    program = "import lzma; print(open('/proc/self/maps').read())"
    said = after_env(f'echo "[${{LD_LIBRARY_PATH-}}]"; ompibuild-python -c "{program}"', admins)
    assert said.startswith("[]\n") and f"{own}/liblzma" in said
    assert after_env("echo $OMPIBUILD_PYTHON_LIBS", admins) == f"{own}\n"


def test_a_shared_install_whose_tool_is_private_gets_a_warning(monkeypatch):
    with tempfile.TemporaryDirectory() as name:
        shared, home = Path(name), Path(name, "home")
        shared.chmod(0o755)
        (home / "venv").mkdir(parents=True)
        monkeypatch.setattr(sys, "executable", os.path.realpath("/bin/sh"))
        monkeypatch.setattr(sys, "prefix", str(home / "venv"))
        monkeypatch.setattr(commands, "COMMANDS_FOLDER", home / "venv")
        assert commands.out_of_others_reach(shared) is None
        home.chmod(0o700)
        warning = commands.out_of_others_reach(shared)
        assert warning.detail.endswith(f"cannot read {home}") and "install '.[plot" in warning.fix
        assert commands.out_of_others_reach(home / "venv") is None


@pytest.mark.stress
def test_verify_and_run_work_beside_another_pythons_settings(ompibuild, distro_prefix, env):
    setup = ompibuild("env", "--prefix", distro_prefix).stdout

    def after_env(line):
        argv = ["sh", "-ec", f'eval "$0"; {line}', setup]
        theirs = env | {"PYTHONHOME": "/nowhere"}
        return subprocess.run(argv, env=theirs, cwd=env["HOME"], capture_output=True, text=True)

    report = json.loads(after_env("ompibuild verify --host-only --json").stdout)
    assert {check["id"]: check["status"] for check in report["checks"]}["mpi4py"] == "pass"
    assert after_env("ompibuild run -n 1 -- printenv PYTHONHOME").stdout == "/nowhere\n"
