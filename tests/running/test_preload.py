"""The preloaded library alone, between a recording driver and a recording MPI."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from ompibuild.errors import MissingError, OmpibuildError
from ompibuild.ranks import RANKS_FOLDER
from ompibuild.running import preload

MPI = r"""
#include <stdio.h>
int PMPI_Init(int *argc, char ***argv) { puts("MPI starts"); return argc ? *argc + 40 : 0; }
int PMPI_Init_thread(int *argc, char ***argv, int level, int *got)
{ puts("MPI starts"); *got = level; return 0; }
int PMPI_Initialized(int *flag) { return 0; }
int MPI_Finalize(void) { return 5; }
int MPI_Sendrecv(int a, int b, int c, int d, int e, int f, int g, int h, int i, int j, int k, int l)
{ return a + 2*b + 3*c + 4*d + 5*e + 6*f + 7*g + 8*h + 9*i + 10*j + 11*k + 12*l; }
int MPI_Init(int *, char ***) __attribute__((weak, alias("PMPI_Init")));
int MPI_Init_thread(int *, char ***, int, int *) __attribute__((weak, alias("PMPI_Init_thread")));
"""
PROGRAM = r"""
#include <string.h>
int MPI_Init(int *, char ***), PMPI_Init(int *, char ***);
int MPI_Init_thread(int *, char ***, int, int *), PMPI_Init_thread(int *, char ***, int, int *);
int start(void) { return MPI_Init(0, 0); }
int main(int argc, char **argv)
{
    int got = 0, profiling = argv[1][0] == 'P';
    if (!strstr(argv[1], "thread"))
        return (profiling ? PMPI_Init : MPI_Init)(&argc, &argv);
    return (profiling ? PMPI_Init_thread : MPI_Init_thread)(&argc, &argv, 42, &got) + got;
}
"""
PROFILER = r"""
#include <stdio.h>
int PMPI_Init(int *, char ***);
int MPI_Init(int *argc, char ***argv) { puts("profiler"); return PMPI_Init(argc, argv); }
"""


def context_on(gpu):
    return ["cuInit 0", f"cuDevicePrimaryCtxRetain {gpu}", f"cuCtxSetCurrent {gpu}", "MPI starts"]


@pytest.fixture(scope="module")
def built(tmp_path_factory, mock_driver):
    folder = tmp_path_factory.mktemp("preload")
    shared, linked = ["-shared", "-fPIC"], ["-L.", "-lmpi", f"-Wl,-rpath,{folder}"]
    for name, source, flags in [
        ("libmpi.so", MPI, shared),
        ("program", PROGRAM, linked),
        ("extension.so", PROGRAM, shared + linked),
        ("profiler.so", PROFILER, shared),
    ]:
        argv = ["cc", "-x", "c", "-", "-o", name, *flags]
        subprocess.run(argv, input=source, text=True, cwd=folder, check=True)
    return folder


@pytest.fixture
def start(built, mock_driver):
    library = preload.obtain_library(preload.CONTEXT, built, os.environ)

    def run(*argv, preloads="{}", **variables):
        env = {"LD_PRELOAD": preloads.format(library), "LD_LIBRARY_PATH": str(mock_driver)}
        argv = argv or ("./program", "MPI_Init")
        options = {"cwd": built, "capture_output": True, "text": True, "timeout": 60}
        return subprocess.run(argv, env=env | variables, check=False, **options)

    return run


@pytest.mark.parametrize("call", ["MPI_Init", "MPI_Init_thread", "PMPI_Init", "PMPI_Init_thread"])
def test_a_context_is_current_before_mpi_starts(start, call):
    result = start("./program", call)
    assert (result.stdout.splitlines(), result.stderr) == (context_on(0), "")
    assert result.returncode == 42  # the arguments and the result passed through


@pytest.mark.parametrize(("rank", "gpus", "gpu"), [(1, 2, 1), (1, 1, 0), (6, 4, 2)])
def test_local_ranks_take_the_gpus_in_turn(start, rank, gpus, gpu):
    result = start(OMPI_COMM_WORLD_LOCAL_RANK=str(rank), MOCK_GPUS=str(gpus))
    assert result.stdout.splitlines() == context_on(gpu)


def test_the_gpu_that_another_thread_uses_wins(start):
    assert start(MOCK_ACTIVE="1").stdout.splitlines() == context_on(1)


@pytest.mark.parametrize(
    "driver",
    [
        {"MOCK_CURRENT": "1"},
        {"MOCK_INIT_STATUS": "34"},
        {"MOCK_INIT_STATUS": "100"},
        {"MOCK_GPUS": "0"},
    ],
    ids=["own context", "stub", "no device", "none counted"],
)
def test_no_context_is_made_and_nothing_is_said(start, driver):
    result = start(**driver)
    assert (result.stdout, result.stderr) == ("cuInit 0\nMPI starts\n", "")


def test_it_is_silent_without_a_driver(start):
    result = start(LD_LIBRARY_PATH="", CUDA_VISIBLE_DEVICES="")
    assert (result.returncode, result.stdout, result.stderr) == (42, "MPI starts\n", "")


def test_a_busy_gpu_is_a_warning_and_mpi_still_starts(start):
    result = start(MOCK_RETAIN_STATUS="46")
    assert result.stdout.splitlines() == ["cuInit 0", "cuDevicePrimaryCtxRetain 0", "MPI starts"]
    assert "CUDA error 46" in result.stderr


def test_a_program_that_never_starts_mpi_never_touches_cuda(start):
    result = start("/bin/echo", "hello")
    assert (result.stdout, result.stderr) == ("hello\n", "")


def test_an_mpi_loaded_with_rtld_local_is_found(start):
    script = "import ctypes, os; exit(ctypes.CDLL('./extension.so', os.RTLD_LOCAL).start())"
    result = start(sys.executable, "-c", script)
    assert (result.returncode, result.stdout.splitlines()) == (0, context_on(0))


def test_a_call_with_no_mpi_loaded_is_an_error_and_no_crash(start):
    result = start(sys.executable, "-c", "import ctypes; exit(ctypes.CDLL(None).MPI_Init(0, 0))")
    assert result.returncode == 16 and "no MPI library" in result.stderr


@pytest.mark.parametrize("preloads", ["./profiler.so:{}", "{}:./profiler.so"])
def test_a_profiler_still_sees_mpi_start(start, preloads):
    lines = start(preloads=preloads).stdout.splitlines()
    lines.remove("profiler")
    assert lines == context_on(0)


def obtain(cache, env):
    return preload.obtain_library(preload.CONTEXT, cache, env)


def test_runs_that_start_together_share_one_whole_library(tmp_path, env, mock_driver):
    with ThreadPoolExecutor() as pool:
        libraries = set(pool.map(lambda _: obtain(tmp_path, env), range(3)))
    assert libraries == set((tmp_path / "run").iterdir())
    assert obtain(tmp_path, {"PATH": "/nowhere"}).read_bytes()[:4] == b"\x7fELF"


def test_a_changed_source_gets_a_new_library(tmp_path, monkeypatch):
    before = preload.library_path(preload.CONTEXT, tmp_path)
    changed = shutil.copytree(RANKS_FOLDER / "preload", tmp_path / "preload")
    (changed / "preload.h").write_text((changed / "preload.h").read_text() + "\n")
    monkeypatch.setattr(preload, "RANKS_FOLDER", tmp_path)
    assert preload.library_path(preload.CONTEXT, tmp_path) != before


def test_a_failure_leaves_nothing_in_the_cache(tmp_path):
    with pytest.raises(MissingError, match="no C compiler"):
        obtain(tmp_path, {"PATH": "/nowhere", "CC": "'unclosed"})
    assert not list((tmp_path / "run").iterdir())
    with pytest.raises(OmpibuildError, match="cannot write"):
        obtain(RANKS_FOLDER / "hello.c", {})


def test_srun_s_local_rank_counts_only_without_mpirun_s(start):
    assert start(SLURM_LOCALID="1").stdout.splitlines() == context_on(1)
    both = start(SLURM_LOCALID="1", OMPI_COMM_WORLD_LOCAL_RANK="0")
    assert both.stdout.splitlines() == context_on(0)


@pytest.mark.parametrize(("gpu", "warnings"), [(0, 0), (1, 1)])
@pytest.mark.parametrize("call", ["MPI_Sendrecv", "MPI_Finalize"])
def test_another_context_after_the_start_gets_one_warning(start, call, gpu, warnings):
    script = f"""if True:
        import ctypes
        ctypes.CDLL("./libmpi.so"); mpi = ctypes.CDLL(None)
        mpi.MPI_Init(None, None)
        ctypes.CDLL("libcuda.so.1").cuCtxSetCurrent(ctypes.c_long({gpu} + 1))
        print([mpi.{call}(*range(-3, 9)) for _ in range(2)])"""
    result = start(sys.executable, "-c", script)
    assert result.stdout.splitlines()[-1] == str([{"MPI_Sendrecv": 338}.get(call, 5)] * 2)
    assert result.stderr.count(f"called {call} with another GPU or CUDA context") == warnings


def test_another_libmpi_is_named_with_its_cause(start, built, tmp_path):
    (tmp_path / "libmpi.so").touch()
    assert start(OMPIBUILD_LIBMPI=str(built / "libmpi.so")).stderr == ""
    said = start(OMPIBUILD_LIBMPI=str(tmp_path / "libmpi.so")).stderr
    assert f"loaded {built}/libmpi.so\n  wanted {tmp_path}/libmpi.so" in said
    assert "RPATH" in said and "mpicc" in said
    assert "another kind of MPI" in start(OMPIBUILD_LIBMPI="/lib/libmpi.so.40").stderr
    preloaded = start(preloads="{}:./libmpi.so", OMPIBUILD_LIBMPI=str(tmp_path / "libmpi.so"))
    assert "take it out of LD_PRELOAD" in preloaded.stderr
