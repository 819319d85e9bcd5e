"""docs/guides/schedulers.md on two pretend nodes: in real Grid Engine, and as PBS or LSF would."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import CHECKOUT
from tests.standin.hosts import write_program, write_ssh
from tests.standin.narrowing import narrowed

pytestmark = pytest.mark.cluster

GUIDE = (CHECKOUT / "docs/guides/schedulers.md").read_text()
ON_LOGIN_NODE, JOB_SCRIPT, SUBMIT = re.findall(r"```sh\n(.*?)```", GUIDE, re.S)
APP = """\
from mpi4py import MPI
hosts = MPI.COMM_WORLD.gather(MPI.Get_processor_name())
if hosts: print("app ran on", *hosts)
"""


@pytest.fixture
def shell(env, tmp_path):
    """Runs lines in a folder that holds the guide's job.sh and its app."""
    tool = shlex.join([sys.executable, "-m", "ompibuild"])
    # Without a GPU verify exits 4, and the job would end there.
    flags = 'if [ "$1" = verify ]; then set -- "$@" --host-only; fi'
    write_program(tmp_path / "bin/ompibuild", f'{flags}\nexec {tool} "$@"')
    write_program(tmp_path / "app", f"exec {sys.executable} -c {shlex.quote(APP)}")
    (tmp_path / "job.sh").write_text(JOB_SCRIPT)
    env |= narrowed(env, "network") | {"PATH": f"{tmp_path}/bin:{env['PATH']}"}

    def run(lines, start=()):
        argv = [*start, "sh", "-ec", lines]
        done = subprocess.run(
            argv, env=env, cwd=tmp_path, capture_output=True, text=True, timeout=240
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture
def in_cell(grid_engine, env):
    env |= grid_engine.variables | {"PATH": f"{grid_engine.bin}:{env['PATH']}"}


def assert_spans_both_nodes(output):
    assert re.search(r"pass +network +node[12], node[12] talk through", output), output
    assert sorted(re.search("app ran on (.*)", output)[1].split()) == 2 * ["node1"] + 2 * ["node2"]


def test_doctor_and_install_name_the_launcher(shell, in_cell):
    said = shell(f"{ON_LOGIN_NODE.strip()} --dry-run")
    assert said.count("Grid Engine: mpirun will reach a job's other nodes through qrsh") == 2
    assert "--with-sge" in said


def test_verify_and_run_span_a_grid_engine_job(shell, in_cell, real_prefix, tmp_path):
    # Grid Engine gives a job the HOME of /etc/passwd.
    (tmp_path / "job.sh").write_text(f"export HOME={tmp_path}/home\n{JOB_SCRIPT}")
    (tmp_path / "home/ompi").symlink_to(real_prefix)
    shell(SUBMIT.replace("qsub", "qsub -sync y"))
    assert_spans_both_nodes((tmp_path / "job.out").read_text())


@pytest.mark.sample(0)
def test_an_mpirun_that_reads_the_job_itself_takes_our_hosts_too(shell, in_cell, distro_prefix):
    line = f"ompibuild run --prefix {distro_prefix} --no-context -- hostname"
    shell(f"qsub -sync y -V -cwd -o job.out -pe mpi 3 -b y {line}")
    ran_on = shell("cat job.out").split()
    assert len(ran_on) == 3 and set(ran_on) == {"node1", "node2"}


@pytest.mark.sample(1)
@pytest.mark.parametrize("scheduler", ["LSF", "PBS"])
def test_without_the_launcher_ssh_spans_the_job(shell, hosts, env, real_prefix, scheduler):
    home = Path(env["HOME"])
    (home / "ompi").symlink_to(real_prefix)
    (home / "nodes").write_text("node1.site.test\nnode2.site.test\n" * 2)
    write_ssh(home.parent / "bin/ssh", hosts | {"node2.site.test": hosts["node2"]})
    env |= {
        "PBS": {"PBS_ENVIRONMENT": "PBS_BATCH", "PBS_JOBID": "7", "PBS_NODEFILE": f"{home}/nodes"},
        "LSF": {"LSB_JOBID": "7", "LSB_MCPU_HOSTS": "node1 2 node2 2 "},
    }[scheduler]
    assert_spans_both_nodes(shell("sh job.sh", hosts["node1"].login()))
