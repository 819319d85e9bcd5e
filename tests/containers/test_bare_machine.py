"""What an image may lack: HOME, a compiler, and any folder to write in but /dev/shm."""

import os
import pwd
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ompibuild.events import Reporter
from ompibuild.prefix.access import Prefix, is_claimed, prefix_id
from ompibuild.records.runlog import log_folder
from ompibuild.running.preload import CONTEXT, WATCH
from ompibuild.support.locks import busy
from tests.conftest import CHECKOUT
from tests.standin.prefixes import make_prefix

# The distribution's build would otherwise spend a second probing for adapters.
QUICKLY = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader"}


@pytest.fixture
def no_compiler(tmp_path):
    """A PATH."""
    (folder := tmp_path / "bin").mkdir()
    for name in ("true", "sh"):
        (folder / name).symlink_to(shutil.which(name))
    (folder / "ssh").symlink_to(shutil.which("false"))  # Open MPI 4.1 insists on one.
    return str(folder)


def test_verify_sets_a_missing_home_and_says_so(verify, distro_prefix, env):
    del env["HOME"]
    checks = verify(distro_prefix, "--log-dir=logs", only="home launch-settings")["by_id"]
    assert checks["home"]["fix"] == f"export HOME={pwd.getpwuid(os.getuid()).pw_dir}"
    assert checks["launch-settings"]["detail"].endswith("HOME set")
    assert {check["status"] for check in checks.values()} == {"pass"}


@pytest.mark.parametrize(("variables", "status"), [({}, "skip"), ({"OMPI_CC": "icx"}, "warn")])
def test_no_compiler_is_a_warning_only_if_one_was_asked_for(
    verify, distro_prefix, no_compiler, variables, status
):
    report = verify(distro_prefix, "--strict", only="c-program", PATH=no_compiler, **variables)
    assert report["by_id"]["c-program"]["status"] == status
    assert report["strict_warnings"] == (["c-program"] if status == "warn" else [])


def test_run_needs_no_home_and_no_writable_tmp(distro_prefix, env):
    if os.geteuid() or subprocess.call(["unshare", "--mount", "true"]):
        pytest.skip("needs root, to mount /tmp read-only")
    del env["HOME"]
    script = 'mount --rbind /tmp /tmp && mount -o remount,bind,ro /tmp && exec "$@"'
    words = ["run", "--prefix", distro_prefix, "--no-context", "-n", "1", "--"]
    program = [sys.executable, "-m", "mpi4py.bench", "helloworld"]
    argv = ["unshare", "--mount", "sh", "-c", script, "sh", sys.executable, "-m", "ompibuild"]
    env |= QUICKLY | {"PYTHONPATH": str(CHECKOUT)}
    result = subprocess.run([*argv, *words, *program], env=env, capture_output=True, text=True)
    assert (result.returncode, "process 0 of 1" in result.stdout) == (0, True), result.stderr


@pytest.mark.parametrize("lacking", ["nothing", "a compiler", "a writable cache"])
def test_run_takes_the_installs_libraries_where_it_can_make_none(
    ompibuild, env, tmp_path, no_compiler, lacking
):
    prefix = make_prefix(tmp_path / "mpi")
    installed = [prefix / library.in_prefix for library in (WATCH, CONTEXT)]
    for file in installed:
        file.touch()
    env |= {"PATH": no_compiler} if lacking == "a compiler" else {}
    env |= {"HOME": os.devnull} if lacking == "a writable cache" else {}
    result = ompibuild("run", "--prefix", prefix, "--watch", "--dry-run", "--", "true")
    preload = f"LD_PRELOAD={installed[0]}:{installed[1]}"
    assert (preload in shlex.split(result.stdout)) == (lacking != "nothing"), result.stdout


@pytest.mark.parametrize("mounted", [None, "opt", "opt/mpi"])
def test_a_container_is_kept_out_only_if_it_mounts_the_same_prefix(tmp_path, mounted):
    if os.geteuid():
        pytest.skip("needs root, for chroot")
    prefix, root = tmp_path / "opt/mpi", tmp_path / "root"
    folder = tmp_path / (mounted or "opt")
    inside = root / folder.relative_to("/")
    folder.mkdir(parents=True)
    inside.mkdir(parents=True)
    mount = shlex.join(["mount", "--bind", str(folder), str(inside)]) if mounted else ":"
    program = f"""
import os, pathlib
from ompibuild.events import Reporter
from ompibuild.prefix.access import Prefix
os.chroot({str(root)!r})
with Prefix(pathlib.Path({str(prefix)!r}), {{"HOME": "/other"}}).exclusive(Reporter()):
    pass
"""
    argv = ["unshare", "--mount", "sh", "-c", f'{mount} && exec "$@"', "sh", sys.executable, "-c"]
    with Prefix(prefix, {"HOME": str(tmp_path)}).exclusive(Reporter()):
        prefix.mkdir(exist_ok=True)  # as a first install does, after its claim
        assert is_claimed(prefix_id(prefix), {"HOME": os.devnull})
        other = subprocess.run([*argv, program], cwd=CHECKOUT, capture_output=True, text=True)
    refused = busy(str(prefix)).message in other.stderr
    assert (other.returncode, refused) == ((1, True) if mounted else (0, False)), other.stderr


def test_the_logs_go_to_the_first_folder_that_takes_them(tmp_path, monkeypatch):
    env = {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path)}
    monkeypatch.chdir(tmp_path)
    assert log_folder(None, env) == tmp_path / "logs"
    (tmp_path / "logs").touch()
    assert log_folder(None, env) == tmp_path / "home/.local/state/ompibuild/logs"
    (tmp_path / "home").touch()
    first, second = log_folder(None, env), log_folder(None, env)
    assert first != second and first.parent == tmp_path
    assert log_folder(Path("logs"), env) == tmp_path / "logs"


def test_the_logs_do_not_move_away_from_an_earlier_run(tmp_path, monkeypatch):
    (tmp_path / "logs/latest").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "access", lambda path, _: Path(path).name != "logs")
    assert log_folder(None, {"HOME": str(tmp_path)}) == tmp_path / "logs"
