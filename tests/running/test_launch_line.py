"""`ompibuild run` with the user's own options for the launcher."""

import os
import shlex
import subprocess
from pathlib import Path

import psutil
import pytest

from ompibuild.cli.run import separate
from ompibuild.launch.launchers import Launch
from ompibuild.records.manifest import WRAPPER_PATH
from ompibuild.running.plan import RunPlan
from ompibuild.running.rank_variables import Preload
from tests.real.jobs import run_job

TWO_NODES = {"SLURM_JOB_ID": "7", "SLURM_JOB_NUM_NODES": "2", "SLURM_GPUS_ON_NODE": "4"}
SHOW_CPUS = ["sh", "-c", "grep Cpus_allowed_list /proc/self/status | cut -f2"]


@pytest.fixture
def line_for(tmp_path):
    """The launcher's words and variables, with P for the prefix and without our -x."""
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/libmpi.so.40").touch()

    def make(line, env=None, launcher="mpirun", libraries=()):
        own, rest = separate(shlex.split(f"--launcher {launcher} {line}"))
        assert own == ["--launcher", launcher]
        launch = Launch(tmp_path, 8 if env == TWO_NODES else 2, launcher=launcher)
        text = str(RunPlan(launch, rest["programs"], Preload(libraries)).command(env or {}))
        return text.replace(str(tmp_path), "P").replace(" -x LD_LIBRARY_PATH=P/lib ", " ")

    return make


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("-- a", "-n 2 --bind-to none a"),
        (
            "--mca pml ob1 -x A=1 a -n 3 -- b",
            "-n 2 --bind-to none --mca pml ob1 -x A=1 a -n 3 -- b",
        ),
        ("--np 5 -bind-to core -- a", "--np 5 -bind-to core a"),
        ("--map-by=socket:PE=4 a", "-n 2 --map-by=socket:PE=4 a"),
        ("--map-by ppr:2:node a", "--map-by ppr:2:node a"),
        ("--mca hwloc_base_binding_policy core a", "-n 2 --mca hwloc_base_binding_policy core a"),
        (
            "--hostfile h --tag-output a",
            "--bind-to none --hostfile h --tag-output -x MPI4PY_LIBMPI a",
        ),
        (
            "--new=x -- a : -n 3 b : --bind-to core c",
            "-n 2 --new=x a : -n 3 b : -n 2 --bind-to core c",
        ),
    ],
)
def test_ours_give_way_to_the_users(line_for, line, expected):
    assert line_for(line).partition("P/bin/mpirun ")[2] == expected


@pytest.mark.parametrize(
    "name", ["OMPI_MCA_hwloc_base_binding_policy", "PRTE_MCA_rmaps_default_mapping_policy"]
)
def test_a_variable_that_places_ranks_is_neither_outranked_nor_replaced(line_for, name):
    line = line_for("a", {name: "core"})
    assert line.endswith("mpirun -n 2 a") and name not in line


def test_oversubscribing_can_be_refused(line_for):
    assert "_oversubscribe=1" in line_for("a")
    assert line_for("--nooversubscribe a").count("oversubscribe") == 1


def test_in_an_allocation_ranks_fill_a_node_first(line_for):
    assert "-n 8 --bind-to none --map-by ppr:4:node:oversubscribe" in line_for("a", TWO_NODES)
    assert "--map-by" not in line_for("--np 3 a", TWO_NODES)


def test_each_program_gets_the_library_after_its_own(line_for):
    first, second = line_for("-x LD_PRELOAD=own.so a : b", libraries=[Path("/l.so")]).split(" : ")
    assert "-x LD_PRELOAD=own.so:/l.so " in first and first.count("LD_PRELOAD") == 1
    assert "-x LD_PRELOAD=/l.so " in second


def test_srun_gets_its_options_last_and_none_of_the_ranks_variables(line_for):
    line = line_for("-lN2 --mpi pmi2 -c 4 -x n3 -- a : --ntasks=1 x=y", TWO_NODES, "srun")
    first, second = line.split(" : ")
    assert first.startswith("SLURM_OVERLAP=1 srun --mpi=pmix ") and "--overcommit" not in first
    assert " -lN2 --mpi pmi2 -c 4 -x n3 /usr/bin/env MPI4PY_LIBMPI=P/lib/libmpi.so.40 " in first
    assert second.count("--ntasks") == 1 and second.endswith("""'exec "$@"' sh x=y""")
    assert "--ntasks=8 --ntasks-per-node=4" in line_for("a", TWO_NODES, "srun")


@pytest.mark.parametrize(
    ("variable", "overcommits"),
    [
        ("SRUN_CPUS_PER_TASK=8", False),
        ("SLURM_CPUS_PER_TASK=8", False),
        ("SLURM_CPUS_PER_GPU=8", False),
        ("SLURM_TRES_PER_TASK=cpu:8", False),
        ("SLURM_TRES_PER_TASK=gres/gpu=1,cpu=8", False),
        ("SLURM_TRES_PER_TASK=gres/gpu=1", True),
        ("SLURM_CPUS_PER_TASK=", True),
    ],
)
def test_the_cpus_that_the_job_asked_for_go_to_each_rank(line_for, variable, overcommits):
    name, _, value = variable.partition("=")
    assert ("--overcommit" in line_for("a", TWO_NODES | {name: value}, "srun")) == overcommits


def test_a_binding_for_srun_stays_unless_the_shell_inherited_it(line_for):
    step = {"SLURM_STEP_ID": "0", "SLURM_CPU_BIND_TYPE": "mask_cpu:", "SLURM_CPU_BIND_LIST": "0x1"}
    assert "--cpu-bind=none" in line_for(
        "a", step | {"SLURM_CPU_BIND": "quiet,mask_cpu:0x1"}, "srun"
    )
    assert "--cpu-bind" not in line_for("a", step | {"SLURM_CPU_BIND": "cores"}, "srun")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--no-contxt -- true", "did you mean --no-context?"),
        ("--new-option x -- true", "write --new-option=x"),
        ("--bind-too core -- true", "did you mean --bind-to?"),
        ("--own-gpus -- true", "did you mean --own-gpu?"),
        ("-- true : --own-gpu true", "put it before the first program"),
        ("-- true :", "name the program"),
        ("--app file", "ompibuild-rank"),
        ("-n0 true", "above 0"),
    ],
)
def test_a_bad_line_is_named(ompibuild, words, message):
    result = ompibuild("run", *words.split())
    assert result.returncode == 2 and message in result.stderr


def test_a_script_with_windows_line_ends_is_named_and_the_fix_mends_it(ompibuild, tmp_path):
    script = tmp_path / "my job.sh"
    script.write_bytes(b"#!/bin/sh\r\necho hi\r\n")
    script.chmod(0o755)
    result = ompibuild("run", "--", script)
    assert result.returncode == 2 and "Windows line ends" in result.stderr
    subprocess.run(result.stderr.partition("fix: ")[2], shell=True, check=True)
    assert subprocess.check_output([script]) == b"hi\n"


def test_a_whole_line_runs(ompibuild, prefix, tmp_path):
    (tmp_path / "hosts").write_bytes("\ufefflocalhost slots=3\r\n".encode())
    show = "grep -q libompibuild /proc/$$/maps && echo $0 $OMPI_COMM_WORLD_SIZE $A $OMPI_MCA_btl"
    line = f"--hostfile hosts --bind-to none --mca btl self,tcp -x A=1 -n 1 -- sh -c '{show}' a"
    line += f" : -n 2 -x A=1 sh -c '{show}' b"
    result = ompibuild("run", "--prefix", prefix, *shlex.split(line))
    assert result.returncode == 0, result.stderr
    assert sorted(result.stdout.splitlines()) == [f"{name} 3 1 self,tcp" for name in "abb"]


@pytest.mark.stress
def test_a_host_file_gives_the_number_of_ranks(ompibuild, prefix, tmp_path):
    (tmp_path / "hosts").write_text("localhost slots=3\n")
    result = ompibuild("run", "--prefix", prefix, "--hostfile", "hosts", "echo", "x")
    assert result.stdout == "x\n" * 3, result.stderr


@pytest.mark.real
def test_plain_mpirun_binds_each_of_two_ranks_to_a_core_and_run_does_not(
    ompibuild, real_prefix, env
):
    if len(os.sched_getaffinity(0)) != os.cpu_count() or psutil.cpu_count(logical=False) < 2:
        pytest.skip("for a whole machine of two cores or more")
    argv = [real_prefix / "bin/mpirun", "--allow-run-as-root", "-n", 2]
    bound = run_job([*argv, real_prefix / WRAPPER_PATH, *SHOW_CPUS], 30, env=env).stdout.split()
    unbound = ompibuild("run", "--prefix", real_prefix, *SHOW_CPUS).stdout.split()
    assert unbound == subprocess.check_output(SHOW_CPUS, text=True).split() * 2
    assert len({*bound, *unbound}) == 3


@pytest.mark.stress
@pytest.mark.parametrize("way", ["option", "variable"])
def test_the_users_binding_holds(ompibuild, prefix, env, way):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("for a machine with two processors")
    words = ["run", "--prefix", prefix, "-n", 1]
    unbound = ompibuild(*words, *SHOW_CPUS).stdout
    if way == "variable":
        env["OMPI_MCA_hwloc_base_binding_policy"] = "hwthread"
        env["PRTE_MCA_hwloc_default_binding_policy"] = "hwthread"
    bound = ompibuild(*words, *["--bind-to", "hwthread"] * (way == "option"), *SHOW_CPUS)
    assert bound.stdout.strip().isdecimal() and not unbound.strip().isdecimal(), bound.stderr
