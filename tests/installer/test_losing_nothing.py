"""Installs that meet links, lost libraries, other people's rights and root's copy."""

import os
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest

from ompibuild.errors import OmpibuildError, UsageError
from ompibuild.events import Reporter
from ompibuild.prefix import transaction
from ompibuild.prefix.access import Prefix
from ompibuild.prefix.placing import plan_placing
from ompibuild.prefix.uninstall import uninstall
from ompibuild.records.manifest import Build, read_manifest
from tests.conftest import CHECKOUT
from tests.standin.project import NOBODY

OTHER = ("--replace", "--ucx=no", "--", "--with-flavour=other")


@pytest.fixture
def change_for(tmp_path, tree):
    def plan(prefix, key, files):
        stage = tree(tmp_path / key, {**files, "share/ompibuild/x": ""})
        build = Build(key, "5.0.7", {}, {}, {}, [], "x86_64", "glibc")
        return plan_placing(stage, prefix, build, read_manifest(prefix), replace=True)

    return plan


def swap(prefix, change):
    transaction.apply(prefix, change)
    transaction.commit(prefix, {})


def test_a_build_that_fails_on_the_gpu_gives_the_old_one_back(stand_in, snapshot):
    stand_in.warm().install()
    assert "would run: False" in (stand_in.logs / "latest/stage.out").read_text()
    before = snapshot(stand_in.prefix)
    stand_in.env["STANDIN_BAD_ON_GPU"] = "other"
    said = stand_in.install(*OTHER, expect=1)
    assert "is back as it was\n  a byte arrived wrong" in said
    assert "--no-verify" in said
    assert "--no-cache" in said
    assert snapshot(stand_in.prefix) == before
    assert "would run: True" in (stand_in.logs / "latest/stage.out").read_text()


@pytest.mark.parametrize(("old", "new"), [("lib64", "lib"), ("lib", "lib64"), ("lib64", "lib64")])
def test_a_file_with_two_names_is_swapped_or_truly_put_back(
    tmp_path, tree, change_for, snapshot, old, new
):
    prefix = tree(tmp_path / "mpi", {"lib/theirs": "theirs", "lib64": "-> lib"})
    names = ("libmpi.so.40", "openmpi/mca_x.so")
    swap(prefix, change_for(prefix, "old", {f"{old}/{name}": "old" for name in (*names, "gone")}))
    before = snapshot(prefix)
    change = change_for(prefix, "new", {f"{new}/{name}": "new" for name in names})
    assert not any(entry["save"] for entry in change["entries"])
    transaction.apply(prefix, change)
    transaction.recover(prefix, {})
    assert snapshot(prefix) == before

    swap(prefix, change)
    assert [(prefix / "lib" / name).read_text() for name in names] == ["new", "new"]
    assert not (prefix / "lib/gone").exists()


def test_two_files_that_a_link_makes_one_are_refused(tmp_path, tree, change_for):
    prefix = tree(tmp_path / "mpi", {"lib/theirs": "theirs", "lib64": "-> lib"})
    with pytest.raises(UsageError, match="the same place"):
        change_for(prefix, "new", {"lib/x": "one", "lib64/x": "other"})


def test_a_rollback_that_fails_does_not_claim_to_have_worked(tmp_path, env, change_for):
    prefix = Prefix(tmp_path / "mpi", env)
    swap(prefix.path, change_for(prefix.path, "old", {"bin/a": "old"}))
    with pytest.raises(OmpibuildError, match="could not be undone"), prefix.swapping():
        prefix.change("apply", change_for(prefix.path, "new", {"bin/a": "new"}))
        (prefix.path / "share/ompibuild/replaced").touch()
        (prefix.path / "bin/a").write_text("edited, and there is nowhere to keep it")
        raise OmpibuildError("is back as it was")


@pytest.mark.stress
@pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("sudo"), reason="needs root, and sudo")
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL, signal.SIGINT])
@pytest.mark.sample(0)
def test_roots_copy_ends_with_the_command_and_is_undone(tmp_path, env, tree, number):
    tree(tmp_path / "stage", {"share/ompibuild/x": "", **{f"lib/{n}": "" for n in range(20_000)}})
    program = f"""
import signal
from tests.installer.test_losing_nothing import *
signal.signal(signal.SIGTERM, signal.default_int_handler)
prefix = Prefix(Path("mpi").absolute(), {env}, sudo=True)
build = Build("", "5.0.7", {{}}, {{}}, {{}}, [], "", "")
change = plan_placing(Path("stage").absolute(), prefix.path, build, None, replace=False)
with prefix.swapping():
    prefix.change("apply", change)
"""
    argv = [sys.executable, "-c", f"from pathlib import Path{program}"]
    options = {"cwd": tmp_path, "env": env | {"PYTHONPATH": str(CHECKOUT)}}
    with subprocess.Popen(argv, stderr=subprocess.DEVNULL, **options) as child:
        while not (tmp_path / "mpi/lib").exists() and child.poll() is None:
            time.sleep(0.001)
        helpers = psutil.Process(child.pid).children(recursive=True)
        child.send_signal(number)
    assert psutil.wait_procs(helpers, timeout=10)[1] == []
    assert not (tmp_path / "mpi/lib/0").exists(), "the copy went on to the swap"
    with Prefix(tmp_path / "mpi", env, sudo=True).exclusive(Reporter()):
        assert not (tmp_path / "mpi").exists()


@pytest.mark.stress
@pytest.mark.sample(0)
def test_a_build_whose_library_has_gone_is_built_again(stand_in, library):
    optional = library(stand_in.folder / "site/liboptional.so")
    site = stand_in.shared / "config.site"
    stand_in.env["CONFIG_SITE"] = str(stand_in.folder / "config.site")
    (stand_in.folder / "config.site").write_text(
        f'. {site}\nif test -f {optional}; then LIBS="-Wl,--no-as-needed -L{optional.parent} '
        f'-loptional -Wl,-rpath,{optional.parent}"; fi\n'
    )
    stand_in.install()
    optional.unlink()
    other = stand_in.folder / "other"
    said = stand_in.install(prefix=other)
    assert "not using a cached build: it needs liboptional.so" in said
    assert "flavour:plain" in stand_in.info(other)
    assert "==> Configure" not in stand_in.install("--replace")
    assert "flavour:plain" in stand_in.info()


@pytest.mark.stress
@pytest.mark.sample(0)
def test_a_build_takes_a_libdir_in_its_prefix(stand_in):
    stand_in.install("--", f"--libdir={stand_in.prefix}/lib64")
    assert (stand_in.prefix / "lib64/libmpi.so.40").exists()
    assert "flavour:plain" in stand_in.info()


def test_an_uninstall_that_stopped_after_the_manifest_is_finished(
    tmp_path, env, change_for, monkeypatch
):
    prefix = Prefix(tmp_path / "mpi", env)
    swap(prefix.path, change_for(prefix.path, "old", {"bin/a": "old"}))
    remove_if_empty = transaction._remove_if_empty

    def interrupted(path, names):
        if not read_manifest(path):
            raise KeyboardInterrupt
        remove_if_empty(path, names)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(transaction, "_remove_if_empty", interrupted)
        uninstall(prefix, Reporter())
    uninstall(prefix, Reporter())
    assert not prefix.path.exists()


@pytest.mark.parametrize("mode", [0o755, 0o1777])
def test_a_colleague_without_all_the_rights_is_refused_at_the_start(
    stand_in, change_for, snapshot, mode
):
    as_nobody, prefix = stand_in.as_nobody(), stand_in.prefix
    swap(prefix, change_for(prefix, "old", {"bin/a": "old", "lib/openmpi/b": "old"}))
    for path in (prefix, *prefix.rglob("*")):
        os.chown(path, 0 if "openmpi" in path.parts else NOBODY, NOBODY)
    (prefix / "lib/openmpi").chmod(mode)
    before = snapshot(prefix)
    said = stand_in.run(as_nobody + stand_in.command("uninstall", "--prefix", prefix), expect=2)
    assert f"you cannot change {prefix}/lib/openmpi" in said
    assert snapshot(prefix) == before


@pytest.mark.stress
@pytest.mark.sample(0)
def test_a_dry_run_says_what_the_real_run_would_do(stand_in, tree):
    def first_line(*words, **options):
        return stand_in.install("--dry-run", "--ucx=no", *words, **options).partition("# ")[2]

    assert first_line().startswith("CUDA 12.6")
    stand_in.warm()
    assert first_line().startswith("The cache holds this build")
    stand_in.install()
    assert first_line().startswith(f"{stand_in.prefix} already holds this build")
    refused = first_line("--", "CC=cc")
    assert refused.startswith(f"The real run would be refused: {stand_in.prefix} holds another")
    assert "compiler CC: gcc (gcc " in refused
    assert "{" not in refused.partition("The steps below")[0]
    theirs = tree(stand_in.folder / "theirs", {"bin/mpirun": ""})
    assert "holds an MPI that ompibuild did not install" in first_line(prefix=theirs)


def test_another_mpi_is_refused_before_the_build(stand_in, tree, snapshot):
    before = snapshot(tree(stand_in.prefix, {"lib64/libmpi.so.12": "theirs"}))
    said = stand_in.install("--ucx=no", expect=2)
    assert "holds an MPI that ompibuild did not install" in said and "==> Configure" not in said
    assert snapshot(stand_in.prefix) == before


def test_a_dry_clean_writes_nothing(stand_in, snapshot):
    (stand_in.warm().scratch / f"ompibuild-{os.getuid()}" / ("0" * 16)).mkdir(parents=True)
    before = snapshot(stand_in.folder)
    assert stand_in.tool("clean", "--dry-run").count(".pack") == 3
    assert snapshot(stand_in.folder) == before


def test_without_fortran_mpifort_says_so_and_someone_elses_stays(stand_in, tree):
    tree(stand_in.prefix, {"bin/mpif77": "theirs"})
    stand_in.warm().install()
    said = stand_in.run([stand_in.prefix / "bin/mpifort", "x.f90"], expect=1)
    assert "built without Fortran" in said
    assert (stand_in.prefix / "bin/mpif77").read_text() == "theirs"
