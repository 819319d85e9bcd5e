import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.standin import hosts as hosts_module
from tests.standin import private_grid_engine, private_slurm


def _need(tools, packages):
    if missing := [tool for tool in tools if not shutil.which(tool)]:
        pytest.skip(f"needs {' and '.join(missing)}: apt-get install {packages}")


@pytest.fixture(scope="module")
def socket_folder():
    """A short path, since sockets live in it."""
    with tempfile.TemporaryDirectory(prefix="ob-") as name:
        yield Path(name)


@pytest.fixture(scope="session")
def can_make_hosts():
    _need(hosts_module.TOOLS, "iproute2 util-linux")
    if os.geteuid() != 0 or subprocess.run(["unshare", "--net", "--mount", "true"]).returncode:
        pytest.skip("needs root, with the right to make namespaces")


@pytest.fixture(scope="module")
def hosts(can_make_hosts, socket_folder):
    with hosts_module.network(socket_folder) as made:
        yield made


@pytest.fixture(scope="session")
def running_slurm(can_make_hosts):
    _need(private_slurm.TOOLS, "slurm-wlm munge")
    addresses = dict(itertools.islice(hosts_module.EIGHT_NODES.items(), 5))
    with tempfile.TemporaryDirectory(prefix="ob-") as name:
        with hosts_module.network(Path(name), addresses) as made:
            cluster = private_slurm.PrivateSlurm(Path(name), made)
            cluster.start()
            yield cluster
        cluster.reap()


@pytest.fixture(scope="module")
def grid_engine(hosts, socket_folder):
    if not private_grid_engine.PROGRAMS.is_dir():
        pytest.skip("needs Grid Engine's packages, unpacked as .ci/run does")
    cell = private_grid_engine.PrivateGridEngine(socket_folder, hosts)
    cell.start()
    return cell


@pytest.fixture
def slurm(running_slurm, env):
    """An idle cluster, which `env` now leads to. Its partitions are `gpu`, of two, and `four`."""
    running_slurm.reset()
    env["PATH"] = f"{running_slurm.bin}:{env['PATH']}"
    env["SLURM_CONF"] = str(running_slurm.config)
    return running_slurm
