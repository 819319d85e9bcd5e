"""Other real builds. Each takes as long as the first, so they have a target of their own."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from ompibuild.elf.loader import resolve_all
from tests.real.builds import RealBuild
from tests.real.test_default_route import reduction_layer
from tests.real.test_real_install import hello_from, output_of

pytestmark = pytest.mark.variants


def host_checks(build, prefix):
    report = json.loads(build.run("verify", "--prefix", prefix, "--host-only", "--json").stdout)
    return {check["id"]: check for check in report["checks"]}


def test_4_1_4_installs_and_passes():
    build = RealBuild("4.1.4", version="4.1.4")
    build.install()
    checks = host_checks(build, build.prefix)
    assert "Open MPI 4.1.4" in checks["ompi-info"]["detail"]
    assert checks["stack"]["detail"].startswith("the profile ucx is in use")


def test_upstreams_own_source_without_ucx_passes(tmp_path):
    build = RealBuild("stock", "--stock", "--ucx", "no")
    build.install()
    assert "stack" not in host_checks(build, build.prefix)
    assert "Ident string: 5.0.7\n" in output_of(build.prefix / "bin/ompi_info")
    assert hello_from(build.prefix, tmp_path) == "one of 2\n" * 2


@pytest.fixture(scope="module")
def with_ucc():
    build = RealBuild("ucc", "--ucc", "prebuilt")
    build.install()
    return build


def test_ucc_on_request_runs_with_no_variable(ompibuild, with_ucc, env):
    for pml in ({}, {"OMPI_MCA_pml": "ob1"}):
        assert reduction_layer(ompibuild, with_ucc.prefix, env | pml) == "UCC (ucp)"
    shown = output_of(with_ucc.prefix / "lib/openmpi-ucx/bin/ucc_info", "-c")
    assert "UCC_TL_UCP_ALLREDUCE_SRA_KN_RADIX=4\n" in shown


def test_a_ucc_that_has_fallen_out_of_use_warns_and_the_fix_mends_it(verify, with_ucc):
    def stack():
        return verify(with_ucc.prefix, "--host-only")["by_id"]["stack"]

    conf = with_ucc.prefix / "lib/openmpi-ucx/share/ucc.conf"
    before = conf.read_text()
    try:
        conf.write_text(f"{before}UCC_TLS = ucp,self\n")
        check = stack()
        assert (check["status"], "duplicate 'UCC_TLS'" in check["detail"]) == ("warn", True)
        with_ucc.run(*shlex.split(check["fix"])[1:])
        assert stack()["status"] == "pass"
    finally:
        conf.write_text(before)


def test_libfabrics_tcp_provider_carries_messages():
    if not Path("/usr/include/rdma/fabric.h").exists():
        pytest.skip("needs libfabric: apt-get install libfabric-dev")
    build = RealBuild("with-ofi", "--ofi", "/usr")
    assert "in /usr, with" in build.install("--no-verify").stderr
    # Open MPI passes over the tcp provider unless it is named.
    build.env |= {"OMPI_MCA_pml": "cm", "OMPI_MCA_mtl": "ofi"}
    build.env["OMPI_MCA_opal_common_ofi_provider_include"] = "tcp"
    words = ["--prefix", build.prefix, "--host-only", "--max-size=1M", "--sample-time=0.01"]
    assert "every byte right, both ways (pml cm" in build.run("bench", *words).stdout


def test_ucx_is_built_from_debians_source_and_ends_up_in_the_prefix():
    build = RealBuild("ucx", "--ucx", "build")
    build.install()
    ucx = build.prefix / "lib/openmpi-ucx/lib"
    assert (ucx / "ucx/libuct_cuda.so").exists()
    assert resolve_all(build.prefix / "lib/libmpi.so", {})["libucs.so.0"].parent == ucx


def test_conda_forges_5_0_11_fails_until_cuda_is_switched_on():
    if not shutil.which("micromamba"):
        pytest.skip("needs micromamba")
    build = RealBuild("conda-forge")
    create = ["micromamba", "create", "-qy", "-p", build.prefix, "-c", "conda-forge"]
    subprocess.run([*create, "openmpi=5.0.11"], check=True)
    output = build.run("verify", "--prefix", build.prefix, "--host-only", expect=1).stdout
    assert "switched off by opal_cuda_support in" in output
    build.env["OMPI_MCA_opal_cuda_support"] = "1"
    assert host_checks(build, build.prefix)["host-pingpong"]["status"] == "pass"


def test_replay_gives_an_install_that_passes(default_build):
    prefix, work = default_build.folder / "replayed", default_build.folder / "replay-work"
    for folder in (prefix, work):
        shutil.rmtree(folder, ignore_errors=True)
    script = min(default_build.logs.glob("2*/replay.sh"))
    subprocess.run([script, prefix, work], check=True, stdout=subprocess.DEVNULL)
    assert host_checks(default_build, prefix)["c-program"]["status"] == "pass"


def test_a_stray_prte_h_and_a_libdir_give_an_install_that_passes(real_prefix, tmp_path):
    for header in real_prefix.glob("include/prte*.h"):
        shutil.copy(header, tmp_path)
    build = RealBuild("stray-header", "--ucx", "no")
    build.words += ["--", f"--libdir={build.prefix}/lib64"]
    build.env |= {"CPATH": str(tmp_path), "FC": "no-fortran-here"}
    build.install("--replace")
    assert host_checks(build, build.prefix)["c-program"]["status"] == "pass"
    assert (build.prefix / "bin/prte").exists()
    assert (build.prefix / "lib64/libmpi.so.40").exists()
