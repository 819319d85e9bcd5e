"""--each-node --hosts on four hosts, each with OpenSSH's server and another login shell."""

import itertools
import json
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from junitparser import Failure, JUnitXml

from tests.conftest import CHECKOUT
from tests.standin.hosts import EIGHT_NODES, network, wait_until
from tests.standin.narrowing import narrowed
from tests.standin.prefixes import make_prefix
from tests.standin.sshd import SSHD, PrivateSshd, new_key

pytestmark = pytest.mark.cluster
SHELLS = {"node1": "bash", "node2": "tcsh", "node3": "fish", "node4": "zsh"}
CHECKS = "files gpu-pingpong"


@pytest.fixture(scope="module")
def servers(can_make_hosts, socket_folder):
    shells = {name: shutil.which(shell) for name, shell in SHELLS.items()}
    if not (SSHD.exists() and all(shells.values())):
        pytest.skip("needs sshd and four shells: apt-get install openssh-server tcsh fish zsh")
    with network(socket_folder, dict(itertools.islice(EIGHT_NODES.items(), 5))) as hosts:
        yield PrivateSshd(socket_folder, hosts, shells, {"STANDIN_CHECKS": CHECKS})


@pytest.fixture
def sshd(servers, env):
    servers.reset()
    # ssh finds ~/.ssh/config by the account, and not by HOME.
    env |= narrowed(env, CHECKS) | {"PRTE_MCA_plm_ssh_args": f"-F {servers.config}"}
    return servers


@pytest.fixture
def start(sshd, env, tmp_path):
    def run(prefix, *words):
        argv = [sys.executable, "-m", "ompibuild", "verify", "--prefix", prefix, "--each-node"]
        argv = [*sshd.hosts["head"].login(), *argv, "--json", *words]
        return subprocess.Popen(argv, env=env, cwd=tmp_path, stdout=subprocess.PIPE)

    return run


def rows(verify, exit_code):
    printed = verify.communicate(timeout=120)[0]
    assert verify.returncode == exit_code, printed
    return {row["node"]: (row["verdict"], row["reason"]) for row in json.loads(printed)["nodes"]}


@contextmanager
def mounted(host, *words):
    """Only this host sees it."""
    subprocess.run(host.argv("mount", *words), check=True)
    try:
        yield
    finally:
        subprocess.run(host.argv("umount", "--lazy", words[-1]), check=True)


def is_tidy(sshd, name):
    running = subprocess.check_output(sshd.hosts[name].argv("ps", "-eo", "stat=,args="), text=True)
    ours = re.search(r"(?m)^[^Z].*(bash -s|ompi|sleep|prte)", running)
    return not ours and not any(sshd.temporary(name).glob("ompibuild-*"))


@pytest.mark.sample(1)
@pytest.mark.parametrize("flags", ["--host-only", ""], ids=["host-only", "mock-gpu"])
def test_the_guide_finds_the_one_bad_host_of_four(
    sshd, env, real_prefix, pretend_gpu, tmp_path, flags
):
    section = (CHECKOUT / "docs/guides/monitoring.md").read_text().split("\n## Without Slurm")[1]
    section = section.partition("\n## ")[0].replace("/shared/ompibuild", str(tmp_path))
    section = section.replace("/shared/ompi", f"{real_prefix} {flags}")
    save_baseline, nightly = re.findall(r"(?ms)^```sh\n(.*?)^```", section)
    (tmp_path / "venv").symlink_to(Path(sys.executable).parents[1])
    env |= {} if flags else narrowed(env | pretend_gpu, CHECKS)

    def follow(script):
        argv = [*sshd.hosts["head"].login(), "bash", "-ec", script]
        return subprocess.run(argv, env=env, capture_output=True, text=True, timeout=300)

    good = follow(save_baseline)
    assert good.returncode == 0 and "node[1-4]  passed" in good.stdout, good.stdout + good.stderr
    plugin = sorted(real_prefix.glob("lib/openmpi/*cuda*.so"))[0]
    (tmp_path / "cut.so").write_bytes(plugin.read_bytes()[:2000])
    with mounted(sshd.hosts["node3"], "--bind", tmp_path / "cut.so", plugin):
        bad = follow(nightly)
    print(bad.stdout, bad.stderr)
    assert bad.returncode == 1
    assert re.search(rf"(?m)^node3 +failed +files: damaged .*{plugin.name}", bad.stdout)
    assert "(of 4 nodes, 1 failed, 3 passed" in bad.stdout and "worse: node3" in bad.stdout
    (suite,) = JUnitXml.fromfile(str(tmp_path / "nightly.xml"))
    # The hosts share this machine's cores, so the others may be red for their speed.
    red = {case.name: one.message for case in suite for one in case.result if type(one) is Failure}
    assert [name for name in SHELLS if "damaged" in red.get(name, "")] == ["node3"]
    assert "[fail] files" in (tmp_path / "logs/latest/nodes/node3/job.out").read_text()
    assert all(is_tidy(sshd, name) for name in SHELLS)


def test_each_refusal_of_ssh_is_named_and_no_key_is_accepted(start, sshd, tmp_path):
    known = sshd.folder / "known_hosts"
    trusted = "".join(known.read_text().splitlines(keepends=True)[2:])
    known.write_text(keys := f"node2 {new_key(tmp_path / 'other')}{trusted}")
    (sshd.home("node3") / "authorized").write_text("")
    with sshd.config.open("a") as config:
        config.write("LogLevel QUIET\nRequestTTY force\n")
    prefix = make_prefix(tmp_path / "mpi")
    with mounted(sshd.hosts["node4"], "-t", "tmpfs", "empty", prefix):
        found = rows(start(prefix, "--hosts", "node[1-4],head,nowhere"), 1)
    assert found.pop("node4") == ("fail", f"there is no Open MPI in {prefix} on this host")
    assert {verdict for verdict, _ in found.values()} == {"not tested"}
    assert found["node1"][1] == "ssh does not know its host key"
    assert found["node2"][1].startswith("ssh no longer trusts its host key")
    assert found["node3"][1].startswith("ssh cannot log in without a password")
    assert found["head"][1].endswith("connect to host head port 22: Connection refused")
    assert found["nowhere"][1].startswith("ssh cannot reach it: Could not resolve hostname")
    assert known.read_text() == keys


@pytest.mark.sample(2)
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_leaves_nothing_on_the_hosts(start, sshd, tmp_path, ending):
    prefix = make_prefix(tmp_path / "mpi", ompi_info="trap '' TERM; sleep 600")
    verify = start(prefix, "--hosts", "node[1-4]", "--timeout=600")
    for name in SHELLS:
        wait_until(lambda name=name: "sleep" in sshd.hosts[name].programs(), "the checks")
        assert not is_tidy(sshd, name)
    verify.send_signal(ending)
    if ending == signal.SIGINT:
        stopped = ("not tested", "its checks were still running when the run was interrupted")
        assert rows(verify, 130) == dict.fromkeys(SHELLS, stopped)
    else:
        verify.communicate()
    seconds = 0 if ending == signal.SIGINT else 20
    wait_until(lambda: all(is_tidy(sshd, name) for name in SHELLS), "tidy hosts", seconds)


@pytest.mark.sample(0)
def test_a_host_needs_neither_the_log_folder_nor_to_run_programs_in_tmp(
    start, sshd, real_prefix, tmp_path
):
    (tmp_path / "logs").mkdir()
    node1, node2 = sshd.hosts["node1"], sshd.hosts["node2"]
    with (
        mounted(node1, "-t", "tmpfs", "-o", "ro", "empty", tmp_path / "logs"),
        mounted(node1, "-t", "tmpfs", "-o", "noexec", "empty", sshd.temporary("node1")),
        mounted(node2, "-t", "tmpfs", "empty", Path(sys.executable).parent),
    ):
        found = rows(start(real_prefix, "--hosts", "node1,node2", "--host-only"), 1)
    assert found["node1"][0] == "unproven"
    assert (
        f"{sshd.home('node1')}/ompibuild-"
        in (tmp_path / "logs/latest/nodes/node1/job.out").read_text()
    )
    assert found["node2"][1].startswith("ompibuild is not installed on this host: there is no /")
