"""PREFIX/bin/ompibuild-rank, alone and under the launchers."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from ompibuild.events import Reporter
from ompibuild.installer.own_files import LIBRARY_PATH, WATCH_LIBRARY_PATH, lacking_files
from ompibuild.records.manifest import MANIFEST_PATH, WRAPPER_PATH, Build, Manifest
from ompibuild.support.files import sha256_of, write_json
from tests.conftest import CHECKOUT
from tests.standin.hosts import write_program
from tests.watch.cases import saved_summary

AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
SAY_WHERE = "from mpi4py import MPI; import os; world = MPI.COMM_WORLD; "
SAY_WHERE += "os.write(1, f'at {MPI.Get_processor_name()} {world.rank} {world.size}\\n'.encode())"


@pytest.fixture(scope="module")
def wrapper(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("wrapped")
    build = Build("key", "5.0.7", {}, {}, {}, [], "x86_64", "glibc")
    for name, file in lacking_files(prefix, build, None, os.environ, Reporter()).items():
        file.write(prefix / name)
    (prefix / "lib/libmpi.so.40").touch()
    for launcher in ("mpirun", "srun"):
        write_program(prefix / "bin" / launcher, "")
    return prefix / WRAPPER_PATH


def run(*argv, env, **options):
    return subprocess.run(argv, env=env, capture_output=True, text=True, timeout=120, **options)


def test_it_adds_to_the_ranks_variables_and_becomes_the_program(wrapper, env, tmp_path):
    prefix = wrapper.parents[1]
    (tmp_path / "link").symlink_to(wrapper)
    write_program(tmp_path / "app", 'echo "$LD_PRELOAD|$MPI4PY_LIBMPI|$prefix|$1"; exit 7')
    env |= {"LD_PRELOAD": "libm.so.6", "prefix": "mine"}
    result = run("./link", "app", "two  words", env=env, cwd=tmp_path)
    expected = f"libm.so.6:{prefix / LIBRARY_PATH}|{prefix}/lib/libmpi.so.40|mine|two  words\n"
    assert (result.returncode, result.stdout, result.stderr) == (7, expected, "")
    assert run(wrapper, "--no-context", "printenv", "LD_PRELOAD", env=env).stdout == "libm.so.6\n"


@pytest.mark.parametrize(
    ("variables", "gpus"),
    [
        ({"OMPI_COMM_WORLD_LOCAL_RANK": "1", "SLURM_LOCALID": "0"}, "1,2,0"),
        ({"SLURM_LOCALID": "5"}, "2,0,1"),
        ({"SLURM_LOCALID": "1", "CUDA_VISIBLE_DEVICES": "GPU-a,GPU-b"}, "GPU-b,GPU-a"),
        ({"SLURM_LOCALID": "1", "CUDA_VISIBLE_DEVICES": ""}, ""),
    ],
)
def test_each_rank_can_have_its_own_gpu_first_and_see_all(wrapper, env, tmp_path, variables, gpus):
    write_program(tmp_path / "nvidia-smi", "printf 'GPU %d: A\\n  MIG 1g\\n' 0 1 2")
    env |= {"PATH": f"{tmp_path}:{env['PATH']}", **variables}
    result = run(wrapper, "--own-gpu", "printenv", "CUDA_VISIBLE_DEVICES", env=env)
    assert result.stdout == f"{gpus}\n"


@pytest.mark.parametrize(
    "words",
    [
        [],
        ["--own-gpus", "true"],
        ["--watch"],
        ["--watch", "python3", "app.py"],
        ["--watch", sys.executable, "app.py"],
    ],
)
def test_bad_usage_has_a_fix(wrapper, env, words):
    result = run(wrapper, *words, env=env)
    assert result.returncode == 2 and "fix: " in result.stderr


@pytest.mark.parametrize("edited", [False, True])
def test_an_earlier_wrapper_gains_watch_unless_its_user_changed_it(tmp_path, edited):
    build = Build("key", "5.0.7", {}, {}, {}, [], "x86_64", "glibc")
    (tmp_path / MANIFEST_PATH).parent.mkdir(parents=True)
    write_program(tmp_path / WRAPPER_PATH, "earlier")
    files = {WRAPPER_PATH: "another digest" if edited else sha256_of(tmp_path / WRAPPER_PATH)}
    write_json(tmp_path / MANIFEST_PATH, Manifest(str(tmp_path), "", build, files, []).to_json())
    new = lacking_files(tmp_path, build, None, os.environ, Reporter())
    assert (WRAPPER_PATH in new, WATCH_LIBRARY_PATH in new) == (not edited, not edited)


@pytest.mark.real
def test_under_plain_mpirun_each_rank_gets_a_context(real_prefix, with_driver):
    launch = [real_prefix / "bin/mpirun", "-n", "2", "--oversubscribe", real_prefix / WRAPPER_PATH]
    program = [sys.executable, "-c", "import mpi4py.MPI"]

    def contexts(*words):
        result = run(*launch, *words, *program, env=with_driver | AS_ROOT)
        assert (result.returncode, result.stderr) == (0, "")
        return sorted(re.findall(r"(\d): cuCtxSetCurrent (\d)", result.stdout))

    assert contexts() == [("0", "0"), ("1", "1")]
    with_driver["CUDA_VISIBLE_DEVICES"] = "0,1"
    assert contexts("--own-gpu") == [("0", "0"), ("1", "0")]


@pytest.mark.parametrize("launcher", ["mpirun", "srun"])
def test_run_starts_each_program_through_it_for_own_gpu(ompibuild, wrapper, env, launcher):
    prefix = wrapper.parents[1]
    env |= {"SLURM_JOB_ID": "7", "PATH": f"{prefix}/bin:/usr/bin"}
    words = ["--prefix", prefix, "--launcher", launcher, "--own-gpu", "--dry-run"]
    line = ompibuild("run", *words, "--", "true", ":", "true").stdout
    assert line.count(f" {wrapper} --own-gpu --no-context /usr/bin/true") == 2
    assert line.count("--own-gpu") == line.count("LD_PRELOAD=") == 2
    assert "--job-name=ompibuild-rank" not in line


def test_own_gpu_names_the_wrapper_that_an_install_lacks(ompibuild, distro_prefix):
    result = ompibuild("run", "--prefix", distro_prefix, "--own-gpu", "true")
    assert result.returncode == 3 and f"needs /usr/{WRAPPER_PATH}" in result.stderr


@pytest.mark.real
def test_under_run_each_rank_has_its_own_gpu_first(ompibuild, real_prefix, with_driver):
    with_driver["CUDA_VISIBLE_DEVICES"] = "0,1"
    program = "import os, mpi4py.MPI; os.system('echo sees $CUDA_VISIBLE_DEVICES')"
    words = ["run", "--prefix", real_prefix, "--own-gpu", sys.executable, "-c", program]
    shown = ompibuild(*words, env=with_driver).stdout
    assert re.findall(r"cuCtxSetCurrent (\d)", shown) == ["0", "0"]
    assert sorted(re.findall(r"sees (.*)", shown)) == ["0,1", "1,0"]


@pytest.mark.cluster
class TestInAnAllocation:
    @pytest.fixture
    def allocated(self, slurm, with_driver, env, tmp_path):
        """Runs a command on two nodes of two CPUs. Gives each rank's node, and all output."""
        if not list(Path("/usr/lib").glob("*/pmix2/lib/libpmix.so")):
            pytest.skip("needs libpmix.so for Slurm's plug-in: apt-get install libpmix-dev")

        def start(*words):
            argv = ["salloc", "--nodes=2", "--ntasks=4", "--gres=gpu:1", *words]
            variables = with_driver | env | {"PYTHONPATH": str(CHECKOUT)}
            result = run(*argv, sys.executable, "-c", SAY_WHERE, env=variables, cwd=tmp_path)
            assert result.returncode == 0, result.stderr
            ranks = re.findall(r"at (\w+) (\d) (\d)", result.stdout)
            assert {size for _, _, size in ranks} == {str(len(ranks))}
            return [host for host, _, _ in sorted(ranks, key=lambda rank: rank[1])], result.stdout

        return start

    def test_the_wrapper_works_under_srun(self, allocated, real_prefix):
        hosts, output = allocated("srun", "--mpi=pmix", real_prefix / WRAPPER_PATH)
        assert hosts == ["node1", "node1", "node2", "node2"]
        assert sorted(re.findall(r"cuCtxSetCurrent (\d)", output)) == list("0011")

    @pytest.mark.parametrize("launcher", ["mpirun", "srun"])
    @pytest.mark.sample(1)
    def test_a_watched_job_has_each_ranks_node(self, allocated, real_prefix, launcher, tmp_path):
        ompibuild = [sys.executable, "-m", "ompibuild", "run", "--prefix", real_prefix]
        hosts, _ = allocated(*ompibuild, "--launcher", launcher, "--watch", "-n", "4")
        assert [rank["host"] for rank in saved_summary(tmp_path)["ranks"]] == hosts

    @pytest.mark.parametrize("launcher", ["mpirun", "srun"])
    @pytest.mark.sample(1)
    def test_run_fills_a_node_first_or_gives_each_gpu_a_rank(
        self, allocated, real_prefix, launcher
    ):
        words = [sys.executable, "-m", "ompibuild", "run", "--prefix", real_prefix]
        words += ["--launcher", launcher]
        hosts, output = allocated(*words, "-n", "4", "--")
        assert hosts == ["node1", "node1", "node2", "node2"]
        assert output.count("cuCtxSetCurrent") == 4
        assert allocated(*words, "--")[0] == ["node1", "node2"]
