"""Finding a scheduler's library, with stand-ins for those of PBS and LSF."""

import json

import pytest

from ompibuild.doctor.examine import examine_machine
from ompibuild.records.manifest import RECIPE_PATH, read_manifest
from ompibuild.schedulers.installed import OFI_HINT, find_schedulers, may_lack_the_network


@pytest.fixture
def pbs(tmp_path, tree, library, env):
    """OpenPBS's layout. The libraries that configure links beside libpbs are stand-ins too."""
    home = tree(tmp_path / "pbs", {"include/tm.h": "int tm_init(void);"})
    library(home / "lib/libpbs.so", source="int tm_init(void) { return 0; }")
    for name in ("libcrypto.so", "libz.so"):
        library(home / "lib" / name)
    (tmp_path / "pbs.conf").write_text(f"PBS_SERVER=head\r\nPBS_EXEC={home}\r\n")
    env["PBS_CONF_FILE"] = str(tmp_path / "pbs.conf")
    return home


@pytest.fixture
def found(env, tmp_path):
    return lambda: find_schedulers(env, tmp_path, without=["slurm"])


def test_a_machine_with_none_gets_nothing(found):
    assert found() == []


def test_pbs_by_its_file_or_its_client(found, pbs, env, script):
    arguments = [f"--with-tm={pbs}", f"--with-tm-libdir={pbs}/lib"]
    assert found()[0].configure_args == arguments
    del env["PBS_CONF_FILE"]
    script(pbs / "bin/pbsdsh", "")
    env["PATH"] += f":{pbs}/bin"
    assert found()[0].configure_args == arguments


def test_torque_by_its_own_flags(found, tmp_path, tree, library, script, env):
    home = tree(tmp_path / "t", {"include/torque/tm.h": "int tm_init(void);"})
    library(home / "lib/libtorque.so", source="int tm_init(void) { return 0; }")
    flags = f"--cflags) echo -I{home}/include/torque;; --libs) echo -L{home}/lib -ltorque;;"
    script(home / "bin/pbs-config", f"case $1 in {flags} esac")
    env["PATH"] += f":{home}/bin"
    assert found()[0].configure_args == ["--with-tm"]


def test_lsf_by_its_profiles_variable(found, tmp_path, tree, library, env):
    top = tree(tmp_path / "10.1", {"include/lsf/lsbatch.h": "int lsb_launch(void);"})
    env["LSF_LIBDIR"] = str(libdir := top / "linux3.10-glibc2.17-x86_64/lib")
    library(libdir / "libbat.so", source="int lsb_launch(void) { return 0; }")
    library(libdir / "libnsl.so")
    assert "-llsf" in found()[0].problem
    library(libdir / "liblsf.so")
    assert found()[0].configure_args == [f"--with-lsf={top}", f"--with-lsf-libdir={libdir}"]


def test_a_library_that_does_not_link_means_ssh_and_no_failed_configure(pbs, library, stand_in):
    library(pbs / "lib/libpbs.so")
    said = stand_in.install("--ucx=no", "--dry-run")
    assert "warning: PBS: mpirun will reach a job's other nodes by ssh" in said
    assert "tm_init" in said and "--with-tm=" not in said
    assert "PBS:" not in stand_in.install("--ucx=no", "--dry-run", "--", "--without-tm")


@pytest.mark.stress
def test_a_repeat_keeps_what_the_prefix_has_and_replace_takes_what_is_here(pbs, stand_in):
    def install(*words):
        return stand_in.install("--no-verify", "--ucx=no", *words)

    conf = stand_in.warm().env.pop("PBS_CONF_FILE")
    assert "PBS:" not in install()
    stand_in.env["PBS_CONF_FILE"] = conf
    assert "already holds this build" in install()
    assert "through its TM library" in install("--replace")
    build = read_manifest(stand_in.prefix).build
    assert f"--with-tm={pbs}" in build.configure_args
    assert any(word.endswith(f" -Wl,-rpath,{pbs}/lib") for word in build.configure_args)
    assert str(pbs) not in (stand_in.prefix / RECIPE_PATH).read_text()
    again = ["install", "--recipe", stand_in.prefix, "--prefix", "other", "--dry-run", "--json"]
    assert f'"key": "{build.key}"' in stand_in.tool(*again)

    stand_in.tool("pack", "--prefix", stand_in.prefix, "--output", "with-pbs.pack")
    pbs.rename(pbs.with_name("gone"))
    assert "already holds this build" in install()
    stand_in.install("--no-verify", "--from-pack", "with-pbs.pack", prefix=stand_in.folder / "b")


def test_doctor_shows_each_launcher(ompibuild, pbs, env):
    env["SGE_ROOT"] = "/opt/sge"
    (pbs / "include/tm.h").unlink()
    checks = json.loads(ompibuild("doctor", "--json").stdout)["checks"]
    *_, of_pbs, of_grid_engine = (check for check in checks if check["id"] == "scheduler")
    assert of_pbs["status"] == "warn" and "by ssh" in of_pbs["detail"]
    assert of_grid_engine["status"] == "pass" and of_grid_engine["detail"].endswith("qrsh")


def test_only_a_login_node_without_a_fast_network_is_told_of_ofi(tmp_path, script, tree):
    env = {"PATH": str(tmp_path / "bin")}
    assert not may_lack_the_network(env, tmp_path)
    script(tmp_path / "bin/bsub", "")
    assert OFI_HINT in [c.detail for c in examine_machine(env, tmp_path, tmp_path, tmp_path).checks]
    assert not may_lack_the_network(env | {"LSB_JOBID": "7"}, tmp_path)
    tree(tmp_path, {"sys/class/infiniband/mlx5_0/node_type": ""})
    assert not may_lack_the_network(env, tmp_path)


def test_install_tells_of_ofi_unless_the_user_has_chosen(stand_in, script):
    script(stand_in.folder / "bin/qsub", "")
    stand_in.env["PATH"] += f":{stand_in.folder}/bin"
    if not may_lack_the_network(stand_in.env):
        pytest.skip("this machine has a fast network")
    assert stand_in.install("--ucx=no", "--dry-run").count(OFI_HINT) == 1
    assert OFI_HINT not in stand_in.install("--ucx=no", "--ofi=no", "--dry-run")
