"""Installing the stand-in project through the real command line."""

import json
import os
import re
import signal
import stat
import subprocess

import pytest

from ompibuild.build.choices import choose_build
from ompibuild.build.options import InstallOptions
from ompibuild.build.spec import PADDED_PREFIX
from ompibuild.elf.loader import read_dynamic
from ompibuild.elf.stubs import is_stub
from ompibuild.records.manifest import PKGCONFIG_PATH, read_manifest
from ompibuild.source.request import SourceRequest


def test_a_first_install_is_logged_readable_and_repeatable_by_hand(stand_in):
    stand_in.env |= {"PMIX_RANK": "0", "MAKEFLAGS": "-n", "LD_RUN_PATH": "/x/lib64/stubs"}
    output = stand_in.install(umask=0o077)

    assert f"path:prefix:{stand_in.prefix}\n" in stand_in.info()
    assert "The GPU transfer is unproven" in output
    assert f"ompibuild verify --prefix {stand_in.prefix}" in output
    for path in (stand_in.prefix, *stand_in.prefix.rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) in (0o644, 0o755), path
    plugin = read_dynamic(stand_in.prefix / "lib/openmpi/mca_accelerator_cuda.so")
    assert "libcuda.so.1" in plugin.needed
    assert not any("stubs" in entry for entry in plugin.rpath + plugin.runpath)
    assert is_stub(stand_in.prefix / "share/ompibuild/stubs/libcuda.so")
    assert not list(stand_in.scratch.glob("*/*")), "the build tree goes after success"

    logs = stand_in.logs / "latest"
    record = json.loads((logs / "run.json").read_text())
    assert (record["format"], record["exit_code"]) == (1, 0)
    for step in record["steps"]:
        lines = (logs / step["log"]).read_text().splitlines()
        assert lines[0].startswith(f"# {step['title']}. ")
        assert lines[-1].startswith("# exit status 0 after ")
    assert f"/configure --prefix={PADDED_PREFIX} " in (logs / "config.out").read_text()

    again = stand_in.folder / "by-hand"
    assert "holds an MPI" not in stand_in.run([logs / "replay.sh", again])
    assert f"path:prefix:{again}\n" in stand_in.info(again)


def test_a_repeat_builds_nothing_and_puts_back_a_lost_file(stand_in):
    stand_in.warm().install()
    after_env = stand_in.env | {"PKG_CONFIG_PATH": str(stand_in.prefix / PKGCONFIG_PATH)}
    assert "already holds this build" in stand_in.install(env=after_env)
    (stand_in.prefix / "bin/ompi_info").unlink()
    conf = stand_in.prefix / "etc/openmpi-mca-params.conf"
    conf.write_text("btl = self")
    assert "==> Configure" not in stand_in.install()
    assert conf.read_text() == "btl = self"
    assert "flavour:plain" in stand_in.info()


def test_configure_without_cuda_stops_before_make(stand_in):
    output = stand_in.install("--", "--without-cuda", expect=1)
    assert "configure finished without CUDA support" in output
    assert "CUDA support: no" in output
    assert "leave out --without-cuda" in output
    assert not (stand_in.logs / "latest/make.out").exists()
    assert not stand_in.prefix.exists()


@pytest.mark.stress
@pytest.mark.sample(0)
def test_a_compile_error_is_shown_and_changed_flags_redo_only_what_they_affect(stand_in):
    output = stand_in.install("--", "CPPFLAGS=-Drelease=42", expect=1)
    assert re.search(
        r"error: Compile: failed .*\n  make.out:\d+  .*error: expected identifier", output
    )
    assert "plugin.c:2" in output
    assert re.search(r"log: /.*/make.out\n", output)

    output = stand_in.install()
    assert "kept from an earlier run: Unpack the source" in output
    assert "==> Configure" in output
    assert (stand_in.logs / "latest/unpack.out").exists()


@pytest.mark.stress
def test_a_stage_that_fails_its_check_never_reaches_the_prefix_or_the_cache(stand_in):
    output = stand_in.install("--no-verify", "--", "--with-flavour=no-cuda", expect=1)
    assert "not a CUDA build" in output
    assert not stand_in.prefix.exists()
    assert not list(stand_in.cache.glob("builds/*.pack"))


def test_a_failed_check_exits_1_and_leaves_a_first_install_to_look_at(stand_in):
    assert "a check failed" in stand_in.warm().install("--", "--with-flavour=broken", expect=1)
    assert "flavour:broken" in stand_in.info()


@pytest.mark.stress
def test_a_damaged_cached_build_is_built_again(stand_in):
    for pack in stand_in.warm().cache.glob("builds/*.pack"):
        pack.write_bytes(pack.read_bytes()[:-2000])
    assert "==> Configure" in stand_in.install()
    assert "flavour:plain" in stand_in.info()


@pytest.mark.stress
@pytest.mark.sample(0)
def test_a_second_run_on_one_prefix_is_refused_and_one_on_the_cache_waits(stand_in):
    with stand_in.start(stand_in.argv()) as first:
        next(line for line in first.stderr if "==> Configure" in line)
        first.send_signal(signal.SIGSTOP)  # so that it is still at work for as long as we need
        try:
            elsewhere = stand_in.env | {"HOME": str(stand_in.folder)}
            assert "another ompibuild is working on" in stand_in.install(expect=1, env=elsewhere)
            assert "another ompibuild is using it" in stand_in.tool("clean")
            second = stand_in.start(stand_in.argv(prefix=stand_in.folder / "b"))
            next(line for line in second.stderr if "waiting for another ompibuild" in line)
        finally:
            first.send_signal(signal.SIGCONT)
        first.communicate()
    assert "==> Configure" not in second.communicate()[1]
    assert (first.returncode, second.returncode) == (0, 0)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--prefix", "my mpi"], "holds a space"),
        (["--prefix", "a,b"], "holds ','"),
        (["--prefix", "/"], "below /"),
        (["--prefix", "/etc/passwd/mpi"], "/etc/passwd is not a folder"),
        (["--prefix", "p", "--build-dir", "my builds"], "--build-dir"),
        (["--prefix", "p", "--", "--prefix=/elsewhere"], "out of"),
        (["--prefix", "p", "--", "--libdir=/usr/lib"], "out of"),
        (["--prefix", "p", "--", "--libdir", "/usr/lib"], "as one word"),
        (["--prefix", "/p", "--", "--libdir=/p/../usr"], "out of"),
        (["--prefix", "/p", "--", "--bindir=/p/tools"], "would lack bin/mpirun"),
        (["--prefix", "p", "--", "--disable-shared"], "a shared libmpi"),
        (["--prefix", "p", "--pmix", "nowhere"], "no PMIx"),
        (["--prefix", "p", "--from-pack", "x", "--version", "5.0.7"], "does not go with"),
        (["--prefix", "p", "--replce"], "did you mean --replace"),
        (["--prefix", "p", "stray"], "after --"),
        (["--prefix", "p", "--enable-debug"], "after --"),
        (["--prefix", "p", "-j", "0"], "above 0"),
    ],
)
def test_bad_input_is_refused_before_any_download(ompibuild, env, tmp_path, words, message):
    result = ompibuild("install", *words)
    assert result.returncode == 2
    assert message in result.stderr
    assert "fix: " in result.stderr
    assert not (tmp_path / "home/.cache").exists()


def test_all_that_the_machine_lacks_is_reported_at_once(stand_in):
    output = stand_in.install(expect=3, env=stand_in.env | {"PATH": str(stand_in.folder)})
    for lacking in ("no C compiler", "make is not on PATH", "perl is not on PATH"):
        assert lacking in output


def test_ucx_build_refuses_a_toolkit_without_nvml(stand_in):
    assert "nvml.h" in stand_in.install("--ucx", "build", expect=3)


@pytest.mark.stress
@pytest.mark.sample(0)
def test_list_and_clean_know_just_what_was_written(stand_in):
    stand_in.warm().install()
    stand_in.install("--", "--without-cuda", prefix=stand_in.folder / "failed", expect=1)
    mine = [stand_in.cache / "builds/notes.txt", next(stand_in.scratch.iterdir()) / "notes.txt"]
    for file in mine:
        file.write_text("mine")

    listed = json.loads(stand_in.tool("list", "--json"))["installs"]
    assert [(row["prefix"], row["version"]) for row in listed] == [(str(stand_in.prefix), "5.0.7")]
    stand_in.tool("clean")
    left = [*stand_in.cache.glob("builds/[!.]*"), *stand_in.scratch.glob("*/*")]
    assert sorted(left) == sorted(mine)
    assert "flavour:plain" in stand_in.info()


def test_the_python_api_installs_and_raises_the_same_errors(stand_in):
    import ompibuild

    options = {"cuda": stand_in.shared / "cuda", "tarball": stand_in.shared / "openmpi.tar.gz"}
    options |= {"log_dir": stand_in.logs, "no_verify": True, "env": stand_in.warm().env}
    result = ompibuild.install(str(stand_in.prefix), **options)
    assert (result.exit_code, result.build) == (0, read_manifest(stand_in.prefix).build)
    with pytest.raises(ompibuild.OmpibuildError) as refusal:
        ompibuild.install(stand_in.prefix, configure_args=["--with-flavour=other"], **options)
    assert refusal.value.exit_code == 2


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can mount a small disk")
@pytest.mark.parametrize("full", ["prefix", pytest.param("scratch", marks=pytest.mark.stress)])
@pytest.mark.stress
@pytest.mark.sample(1)
def test_a_full_disk_loses_nothing_and_the_same_command_then_finishes(stand_in, snapshot, full):
    stand_in.warm()
    disk = getattr(stand_in, full)
    disk.mkdir(exist_ok=True)
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=4g", "none", disk], check=False
    ).returncode:
        pytest.skip("this machine allows no mounts")
    try:
        stand_in.install()
        before = snapshot(stand_in.prefix)
        flavour = "other" if full == "prefix" else "new"
        words = ("--replace", "--ucx=no", "--", f"--with-flavour={flavour}")
        with stand_in.start(stand_in.argv(*words), stderr=subprocess.STDOUT) as child:
            next(line for line in child.stdout if "==> Get the source" in line)
            child.send_signal(
                signal.SIGSTOP
            )  # it has passed its check of free space: now the disk fills
            room = f"remount,size={disk_used(disk) + (30_000 if full == 'prefix' else 1_500_000)}"
            subprocess.run(["mount", "-o", room, disk], check=True)
            child.send_signal(signal.SIGCONT)
            output = child.stdout.read()
        assert child.returncode == 1, output
        assert "No space left" in output or "is full" in output
        assert str(disk) in output.partition("error: ")[2]
        assert snapshot(stand_in.prefix) == before

        subprocess.run(["mount", "-o", "remount,size=4g", disk], check=True)
        stand_in.install(*words)
        assert "flavour:plain" not in stand_in.info()
    finally:
        subprocess.run(["umount", disk], check=True)


def test_space_that_an_interrupted_build_already_holds_is_not_asked_for_again(stand_in):
    options = InstallOptions(
        stand_in.prefix,
        SourceRequest(tarball=str(stand_in.shared / "openmpi.tar.gz")),
        cuda=stand_in.shared / "cuda",
        dependencies={"ucx": "no"},
    )
    found = choose_build(options, stand_in.env)
    found.spec.work.mkdir(parents=True)
    with (found.spec.work / "objects").open("wb") as file:
        file.truncate(900 << 20)
    (disk,) = (check for check in found.checks() if check.id == "disk")
    assert "400 MiB needed" in disk.detail


def disk_used(folder):
    found = os.statvfs(folder)
    return (found.f_blocks - found.f_bfree) * found.f_frsize
