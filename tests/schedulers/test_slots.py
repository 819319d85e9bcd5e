"""What the launchers make of a PBS, LSF or Grid Engine job. Nothing is started."""

import shlex

import pytest

from tests.standin.prefixes import make_prefix

GRID_ENGINE = "a 1 all.q@a UNDEFINED\nb 2 all.q@b 0,0:0,1\na 1 gpu.q@a UNDEFINED\n"


@pytest.fixture
def job(env, tmp_path):
    """Sets a job's variables. A value in bytes is the content of the file that it names."""

    def enter(**variables):
        for name, value in variables.items():
            if isinstance(value, bytes):
                (tmp_path / name).write_bytes(value)
            env[name] = str(tmp_path / name) if isinstance(value, bytes) else value

    make_prefix(tmp_path / "mpi")
    return enter


@pytest.fixture
def launches(ompibuild):
    """The lines of a dry run that start mpirun."""

    def run(line):
        command, *words = shlex.split(line)
        result = ompibuild(command, "--prefix", "mpi", "--dry-run", *words)
        assert result.returncode == 0, result.stderr
        return [line for line in result.stdout.splitlines() if "/bin/mpirun -" in line]

    return run


@pytest.mark.parametrize(
    "variables",
    [
        {"PBS_NODEFILE": b"a\nb\na\nb\n"},
        {"PBS_NODEFILE": b"\xef\xbb\xbfa.site.org\r\na\r\n\r\nb.site.org\r\nb.site.org"},
        {"PE_HOSTFILE": GRID_ENGINE.encode()},
        {"LSB_MCPU_HOSTS": "a 1 b 2 a 1 ", "LSB_DJOB_HOSTFILE": "/not/in/this/container"},
        {"LSB_DJOB_HOSTFILE": b"a\na\nb\nb\n"},
        {"LSB_HOSTS": "a a b b"},
    ],
    ids=lambda variables: next(iter(variables)),
)
def test_run_fills_every_slot(job, launches, variables):
    job(**variables)
    (line,) = launches("run -- true")
    assert "-n 4 --host a:2,b:2 " in line and "-x PATH" in line


def test_the_users_count_and_hosts_come_first(job, launches):
    job(LSB_MCPU_HOSTS="10.0.0.1 2 10.0.0.2 2")
    (line,) = launches("run -n 1 -- true : -n 3 false")
    assert "-n 1 --host 10.0.0.1:2,10.0.0.2:2 " in line and ": -n 3 --host 10.0.0.1:2," in line
    assert "10.0.0.1" not in launches("run --host 10.0.0.2:2 -- true")[0]
    assert "--host c:1,d:1 " in launches("verify --hosts c,d")[0]


def test_a_job_on_one_node_names_no_host(job, launches):
    job(LSB_MCPU_HOSTS="a 3")
    (line,) = launches("run -- true")
    assert "-n 3 " in line and "--host" not in line


def test_the_checks_take_no_more_slots_than_gpus(job, launches):
    job(LSB_MCPU_HOSTS="a 64 b 3")
    assert "-n 11 --bind-to none --host a:8,b:3 " in launches("verify")[0]
    job(CUDA_VISIBLE_DEVICES="2,3")
    assert "-n 4 --bind-to none --host a:2,b:2 " in launches("verify")[0]
    assert "-n 2 --bind-to none --host a:1,b:1 " in launches("bench")[0]
    assert "-n 67 " in launches("run -- true")[0]


def test_quick_stays_here_and_reads_no_list(job, launches):
    job(PBS_NODEFILE="/gone", PBS_ENVIRONMENT="PBS_BATCH")
    (line,) = launches("verify --quick")
    assert "--host" not in line and "-u PBS_ENVIRONMENT" in line


@pytest.mark.parametrize("command", ["run -- true", "verify"])
def test_slurms_job_outranks_another_for_mpirun_too(job, launches, command):
    job(SLURM_JOB_ID="7", PBS_ENVIRONMENT="PBS_BATCH", PBS_NODEFILE=b"a\nb\nc\n")
    line = launches(command)[0]
    assert line.startswith("env -u PBS_ENVIRONMENT ") and "--host" not in line


def test_lsfs_launcher_finds_the_daemon_on_path(job, launches, tmp_path):
    job(LSB_JOBID="7", LSB_MCPU_HOSTS="a 1 b 1")
    for command in ("run -- true", "verify"):
        assert f" PATH={tmp_path}/mpi/bin:/usr/local/bin:" in launches(command)[0]


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({"PBS_NODEFILE": "/gone"}, "PBS_NODEFILE=/gone: No such file"),
        ({"PE_HOSTFILE": b"\n"}, "names no host"),
        ({"PBS_NODEFILE": b"-oProxyCommand=x\n"}, "is not a host"),
        ({"LSB_MCPU_HOSTS": "a two"}, "'a two' is not a host"),
        ({"LSB_MCPU_HOSTS": "a 999999999"}, "limit of 1,000,000 slots"),
    ],
)
def test_a_list_that_cannot_be_read_is_refused_with_a_way_out(job, ompibuild, variables, said):
    job(**variables)
    result = ompibuild("run", "--prefix", "mpi", "--dry-run", "--", "true")
    assert result.returncode == 2 and said in result.stderr
    assert result.stderr.endswith(f"unset {next(iter(variables))}\n")


def test_mps_is_refused_across_the_jobs_nodes(job, ompibuild):
    job(LSB_MCPU_HOSTS="a 1 b 1")
    result = ompibuild("run", "--prefix", "mpi", "--mps", "--no-context", "--", "true")
    assert result.returncode == 2 and "this host only" in result.stderr
