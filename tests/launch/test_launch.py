"""Hosts, allocations and the launcher's command line."""

import pytest

from ompibuild.errors import MissingError, UsageError
from ompibuild.launch.hostlist import parse_hosts, read_hostfile
from ompibuild.launch.launchers import Launch, plan_launch
from ompibuild.launch.options import LaunchOptions
from ompibuild.openmpi.layout import libmpi_of
from ompibuild.probing.python_ranks import check_world

JOB = {"SLURM_JOB_ID": "7"}


def planned(prefix, env, hosts=(), launcher="mpirun", ranks=None):
    return plan_launch(prefix, LaunchOptions(hosts=hosts, launcher=launcher, ranks=ranks), env)


@pytest.mark.parametrize(
    ("env", "ranks", "hosts"),
    [
        ({}, 2, 1),
        ({"SLURM_JOB_NUM_NODES": "4"}, 2, 1),
        (JOB | {"SLURM_JOB_NUM_NODES": "2", "SLURM_GPUS_ON_NODE": "1"}, 2, 2),
        (JOB | {"SLURM_JOB_NUM_NODES": "1", "SLURM_GPUS_ON_NODE": "2"}, 2, 1),
        (JOB | {"SLURM_JOB_NUM_NODES": "3", "SLURM_GPUS_PER_NODE": "a100:4"}, 12, 3),
        (JOB | {"SLURM_JOB_NUM_NODES": "many", "SLURM_GPUS_ON_NODE": "0"}, 2, 1),
    ],
)
def test_an_allocation_gets_a_rank_for_each_gpu(tmp_path, env, ranks, hosts):
    launch = planned(tmp_path, env)
    assert (launch.ranks, launch.host_count(env)) == (ranks, hosts)


def test_other_hosts_get_the_paths_and_no_secret(tmp_path):
    env = {"LD_LIBRARY_PATH": "/x", "UCX_TLS": "rc", "API_TOKEN": "t"}
    argv = planned(tmp_path, env, ("a", "b", "b")).argv(["app"], env)
    assert " ".join(argv[1:]) == (
        "-n 3 --bind-to none --host a:1,b:2 -x LD_LIBRARY_PATH -x UCX_TLS -x MPI4PY_LIBMPI app"
    )


def test_srun_uses_pmix_and_spreads_over_the_nodes(tmp_path):
    argv = Launch(tmp_path, launcher="srun").argv(["app"], JOB | {"SLURM_JOB_NUM_NODES": "2"})
    assert argv[:4] == ["srun", "--mpi=pmix", "--nodes=2", "--ntasks=2"]
    with pytest.raises(UsageError, match="needs a Slurm allocation"):
        planned(tmp_path, {}, launcher="srun")


def test_ranks_that_start_alone_are_caught(tmp_path):
    launch = Launch(tmp_path, launcher="srun")
    assert check_world("id", [(1, 2), (0, 2)], launch) is None
    alone = check_world("id", [(0, 1), (0, 1)], launch)
    assert "rank 0 of 1" in alone.detail
    assert "--mpi=pmix" in alone.fix


def test_debians_own_mpirun_and_multiarch_library_are_found(tmp_path):
    with pytest.raises(MissingError):
        libmpi_of(tmp_path, {})
    for name in ("bin/mpirun", "bin/mpirun.openmpi", "lib/riscv64-linux-gnu/libmpi.so.40"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert Launch(tmp_path).argv([], {})[0].endswith("mpirun.openmpi")
    assert libmpi_of(tmp_path, {}).parent.name == "riscv64-linux-gnu"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_host_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    text = "# our nodes\r\n a\tslots = 2 max_slots=8\r\n\r\nb.example  # spare\r\n10.0.0.3:1"
    (tmp_path / "hosts").write_bytes(text.encode(encoding))
    expected = ("a", "a", "b.example", "10.0.0.3")
    assert read_hostfile(tmp_path / "hosts") == parse_hosts("a:2, b.example,10.0.0.3,") == expected


@pytest.mark.parametrize(
    "text", ["", ",", "a b", "-x", "a:0", "a;b", "n[4-1]", "n[1-", "n[1-999999999]", "a:999999999"]
)
def test_bad_hosts_are_refused(text):
    with pytest.raises(UsageError):
        parse_hosts(text)


def test_ranges_of_hosts_are_spelled_out(tmp_path):
    assert parse_hosts("a,n[08-10,7]:1,r[1-2]c[1-2]") == (
        *("a", "n08", "n09", "n10", "n7"),
        *("r1c1", "r1c2", "r2c1", "r2c2"),
    )
    (tmp_path / "hosts").write_text("n[01-02] slots=2\n")
    assert read_hostfile(tmp_path / "hosts") == ("n01", "n01", "n02", "n02")


@pytest.mark.parametrize("line", ["a port=2222", "a slots=2 port = 2222", "a port=2222 slots=2"])
def test_an_option_of_a_host_that_cannot_be_kept_is_named(tmp_path, line):
    (tmp_path / "hosts").write_text(line)
    with pytest.raises(UsageError, match="hosts:1: ompibuild cannot pass port=") as refusal:
        read_hostfile(tmp_path / "hosts")
    assert "~/.ssh/config" in refusal.value.fix


@pytest.mark.parametrize(
    ("inherited", "words"),
    [
        ({"SLURM_MPI_TYPE": "pmi2"}, ["--mpi=pmi2"]),
        ({"SLURM_STEP_ID": "0", "SLURM_MPI_TYPE": "none"}, ["--mpi=pmix"]),
        ({"SLURM_STEP_ID": "0", "SLURM_MPI_TYPE": "pmix_v4"}, ["--mpi=pmix_v4"]),
        (
            {"SLURM_STEP_ID": "0", "SLURM_CPU_BIND": "mask_cpu:0x1"},
            ["--mpi=pmix", "--cpu-bind=none"],
        ),
    ],
)
def test_what_srun_set_for_a_shell_is_not_taken_for_the_users(tmp_path, inherited, words):
    argv = Launch(tmp_path, launcher="srun").argv(["true"], JOB | inherited)
    assert [word for word in argv if "--mpi" in word or "bind" in word] == words


@pytest.mark.parametrize("words", [["run", "--dry-run", "--", "true"], ["bench", "--dry-run"]])
def test_run_and_bench_work_in_an_allocation_of_1200_gpus(ompibuild, env, distro_prefix, words):
    env |= JOB | {"SLURM_JOB_NUM_NODES": "300", "SLURM_GPUS_ON_NODE": "4"}
    assert f" -n {1200 if 'run' in words else 2} " in ompibuild(*words).stdout


@pytest.mark.parametrize(
    ("text", "advice"),
    [("n[4-1]", "low to high"), ("n[1-", "low to high"), ("a b", "commas"), ("./f", "--hostfile")],
)
def test_each_kind_of_mistake_gets_its_own_fix(text, advice):
    with pytest.raises(UsageError) as caught:
        parse_hosts(text)
    assert advice in caught.value.fix


def test_a_second_hosts_flag_adds_to_the_first(ompibuild, distro_prefix):
    words = ["verify", "--prefix", distro_prefix, "--dry-run", "--hosts", "a", "--hosts", "b"]
    assert "--host a:1,b:1" in ompibuild(*words).stdout
