"""The preloaded library in real ranks, of C, Fortran and Python."""

import json
import os
import re
import signal
import subprocess
import sys

import psutil
import pytest

from ompibuild.events import Reporter
from ompibuild.installer.own_files import lacking_files
from ompibuild.records.manifest import WRAPPER_PATH, Build
from ompibuild.running.preload import WATCH, library_path
from ompibuild.watch.wrappers import watched_calls
from tests.running.test_wrapper import AS_ROOT
from tests.standin.gpu import STANDIN
from tests.watch.cases import CASES, PLANTED, check_fault, program_of
from tests.watch.conftest import wait_until_blocked

START = "from mpi4py import MPI; import numpy, sys, time; world = MPI.COMM_WORLD\n"
C_TYPES = {
    **dict.fromkeys(["in", "out", "both", "unchecked"], r"void \*"),
    **dict.fromkeys(["count", "to", "from", "tag", "root", "length"], r"int \w+$"),
    **dict.fromkeys(["counts", "displs"], r"int .*\[\]"),
    **dict.fromkeys(["request", "persistent", "handle", "handles"], "MPI_Request"),
    "wide_displs": r"MPI_Aint .*\[\]",
    "type": r"MPI_Datatype \w+$",
    "op": "MPI_Op",
    "types": r"MPI_Datatype .*\[\]",
    "comm": r"MPI_Comm \w+$",
    **dict.fromkeys(["flag", "index", "indices"], r"int (\*|.*\[\])"),
    "_": "",
}
FORTRAN = """program sums
  {use}
  integer :: error, total, one = 1
  call MPI_Init(error)
  call MPI_Allreduce(one, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  print *, total
  call MPI_Barrier(MPI_COMM_WORLD, error)
  call MPI_Finalize(error)
end program
"""


@pytest.fixture
def quick_env(env):
    return env | {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader", "OMPI_MCA_osc": "^ucx"}


@pytest.fixture
def python(watch, distro_prefix, quick_env, tmp_path):
    """Watch these lines. They start at line 2 of app.py."""

    def run(lines, *flags, **options):
        (tmp_path / "app.py").write_text(START + lines)
        return watch(distro_prefix, quick_env, *flags, sys.executable, "app.py", **options)

    return run


@pytest.fixture
def gpu_job(watch, distro_prefix, pretend_prefix, pretend_env, tmp_path):
    """Watch this body of a planted program on the stand-in driver."""

    def run(body):
        source = f'#include "{PLANTED}/planted.h"\nstatic void job() {{\n{body}\n}}\n'
        (tmp_path / "app.cc").write_text(source)
        subprocess.run(
            [distro_prefix / "bin/mpicxx", "-g", "app.cc", "-ldl"], cwd=tmp_path, check=True
        )
        return watch(pretend_prefix, pretend_env | {"STANDIN_GPUS": "2"}, "./a.out")

    return run


def calls_of(job):
    return {(c["call"], c["site"]): (c["count"], c["bytes"]) for c in job.summary["calls"]}


def check_table_against(prefix):
    mpicc = [prefix / "bin/mpicc", "-E", "-include", "mpi.h", "-xc", os.devnull]
    header = " ".join(subprocess.check_output(mpicc, text=True).split())
    declared = dict(re.findall(r"\bint (MPI_\w+) ?\(([^()]*)\)", header))
    for call in (call for call in watched_calls() if call.name in declared):
        parameters = [each.strip() for each in declared[call.name].split(",") if each != "void"]
        assert len(parameters) == len(call.arguments), call
        for word, parameter in zip(call.arguments, parameters, strict=True):
            assert re.search(C_TYPES[re.split("[*@]", word)[0]], parameter), (call, parameter)
    return {call.name for call in watched_calls()} - declared.keys()


def test_the_table_has_the_arguments_of_mpi_h(distro_prefix):
    assert "MPI_Ireduce_scatter_block" not in check_table_against(distro_prefix)


@pytest.mark.real
def test_open_mpi_5_has_every_call_of_the_table(default_prefix):
    assert check_table_against(default_prefix) == set()


@pytest.mark.parametrize("use", ["include 'mpif.h'", "use mpi", "use mpi_f08"])
def test_fortran_gets_its_own_lines(watch, distro_prefix, quick_env, tmp_path, use):
    (tmp_path / "sums.f90").write_text(FORTRAN.format(use=use))
    subprocess.run([distro_prefix / "bin/mpifort", "-g", "sums.f90"], cwd=tmp_path, check=True)
    job = watch(distro_prefix, quick_env, "./a.out")
    assert job.output.split() == ["2", "2"] and job.summary["findings"] == []
    expected = {("MPI_Allreduce", "sums.f90:5"): (2, 8), ("MPI_Barrier", "sums.f90:7"): (2, 0)}
    assert calls_of(job) == expected


def test_python_gets_its_own_lines_and_keeps_its_output_and_exit_code(python, tmp_path):
    job = python(
        "from mpi4py.util import pkl5\n"
        "for _ in range(3): world.Allgather(numpy.zeros(2), numpy.zeros(4))\n"
        "pkl5.Intracomm(world).bcast(1)\n"
        "world.Gatherv(numpy.zeros(1), [numpy.zeros(9), [1, 1], [0, 8], 'd'])\n"
        "world.rank or print('mine'); sys.exit(7)\n"
    )
    assert (job.returncode, job.output) == (7, "mine\n")
    calls = calls_of(job)
    assert calls["MPI_Allgather", "app.py:3"] == (6, 6 * 32)
    assert {site for _, site in calls} == {"app.py:3", "app.py:4", "app.py:5"}
    gathers = [(c["contiguous"], c["bytes"]) for c in job.summary["calls"] if "v" in c["call"]]
    assert sorted(gathers) == [(False, 16), (True, 8)]
    assert [(rank["rank"], rank["gpu"]) for rank in job.summary["ranks"]] == [(0, ""), (1, "")]
    assert job.summary["notes"] == [] and "watched 2 ranks on 1 host" in job.errors
    assert json.loads((tmp_path / "logs/latest/run.json").read_text())["exit_code"] == 7


def test_mpi_itself_answers_a_wrong_argument(python):
    job = python(
        "cases = (world, MPI.DATATYPE_NULL, 0), (world, MPI.INT, 9), (MPI.COMM_NULL, MPI.INT, 0)\n"
        "for comm, type, to in cases:\n"
        "    try: comm.Send([None, 0, type], to)\n"
        "    except MPI.Exception as error: world.rank or print(error.error_string.split(':')[0])\n"
    )
    assert job.output.split() == ["MPI_ERR_TYPE", "MPI_ERR_RANK", "MPI_ERR_COMM"]


@pytest.mark.stress
def test_memory_does_not_grow_with_the_run(python, tmp_path):
    job = python(
        "import resource\n"
        "def run(rounds):\n"
        "    for _ in range(rounds):\n"
        "        comm = MPI.COMM_SELF.Dup(); comm.Ibarrier().Wait(); comm.Free()\n"
        "        exec('world.Barrier()', globals())  # a new place each time\n"
        "    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss\n"
        "early = run(5000); print(run(20000) - early)\n",
        "-n",
        "1",
    )
    assert int(job.output) < 500  # KiB
    assert sum(n for (call, _), (n, _) in calls_of(job).items() if call == "MPI_Barrier") == 25000
    (record,) = (tmp_path / "logs/latest/ranks").glob("*.watch")
    assert record.stat().st_size < 256 << 10


@pytest.mark.stress
def test_waits_are_told_in_world_ranks_through_polls_and_other_communicators(python):
    job = python(
        "backwards = world.Split(0, -world.rank)\n"
        "if world.rank == 0: backwards.Recv(numpy.zeros(1), 0, tag=4)\n"
        "request = backwards.Irecv(numpy.zeros(1), 2 if world.rank == 1 else 1)\n"
        "while not request.Test(): time.sleep(0.01)\n",
        *("-n", "3"),
        blocked=3,
    )
    (stuck,) = (each for each in job.summary["findings"] if each["id"] == "stuck")
    assert "0 -> 2 -> 1 -> 0" in stuck["detail"] and job.returncode
    assert "rank 2: in MPI_Test at app.py:5 on MPI_Irecv at app.py:4" in stuck["detail"]


def test_a_fatal_error_of_mpi_has_its_line(python):
    job = python(
        "world.Set_errhandler(MPI.ERRORS_ARE_FATAL)\n"
        "world.Recv(bytearray(1), 0) if world.rank else world.Ssend(bytearray(9), 1)\n"
        "world.Barrier()"
    )
    (found,) = job.summary["findings"]
    assert (found["status"], found["site"]) == ("fail", "app.py:3")
    assert found["detail"].startswith("Rank 1 ended the job for an error in MPI_Recv.")


@pytest.mark.stress
def test_a_thread_that_waits_beside_a_busy_one_is_no_deadlock(python):
    job = python(
        "import os, threading\n"
        "listen = lambda: world.Recv(bytearray(1), 1 - world.rank)\n"
        "threading.Thread(target=listen, daemon=True).start()\n"
        "while True: world.Barrier(); time.sleep(0.01)",
        blocked=2,
    )
    assert [each["status"] for each in job.summary["findings"] if each["id"] == "stuck"] == ["warn"]


def test_a_program_without_mpi_is_told_so(watch, distro_prefix, env):
    job = watch(distro_prefix, env, "sh", "-c", "exit 3")
    assert job.returncode == 3 and "no rank left a record" in job.errors


def test_in_the_users_own_line_the_record_survives_sigkill(
    ompibuild, distro_prefix, quick_env, tmp_path
):
    build = Build("key", "4.1.4", {}, {}, {}, [], "x86_64", "glibc")
    for name, file in lacking_files(tmp_path, build, None, os.environ, Reporter()).items():
        file.write(tmp_path / name)
    (tmp_path / "lib/libmpi.so.40").symlink_to(next(distro_prefix.glob("lib/**/libmpi.so.40")))
    (tmp_path / "app.c").write_text(
        "#include <mpi.h>\n#include <unistd.h>\nint main(void) { int rank;\n"
        'chdir("/"); MPI_Init(0, 0); MPI_Comm_rank(MPI_COMM_WORLD, &rank);\n'
        "MPI_Ssend(&rank, 1, MPI_INT, !rank, 0, MPI_COMM_WORLD); }"
    )
    subprocess.run([distro_prefix / "bin/mpicc", "-g", "app.c"], cwd=tmp_path, check=True)
    line = [distro_prefix / "bin/mpirun", "-n", "2", "--oversubscribe", tmp_path / WRAPPER_PATH]
    line += ["--watch", "my records/1", "./a.out"]
    with subprocess.Popen(line, cwd=tmp_path, env=quick_env | AS_ROOT) as mpirun:
        ours = psutil.Process(mpirun.pid)
        try:
            wait_until_blocked(tmp_path / "my records/1")
            assert "0 -> 1 -> 0. Now:" in ompibuild("explain", "my records/1").stdout
        finally:
            for process in (*ours.children(), ours):
                process.send_signal(signal.SIGKILL)
    assert "stuck at app.c:5" in ompibuild("explain", "my records/1").stdout
    os.utime(tmp_path / "a.out", (0, 0))
    said = ompibuild("explain", "my records/1").stdout
    assert "stuck at a.out+0x" in said and "a.out, which has changed" in said


def test_without_debug_information_the_function_is_named(watch, distro_prefix, quick_env, tmp_path):
    source = "#include <mpi.h>\nint main(void) { MPI_Init(0, 0); MPI_Barrier(MPI_COMM_WORLD); "
    (tmp_path / "app.c").write_text(source + "return MPI_Finalize(); }")
    mpicc = [distro_prefix / "bin/mpicc", "-fsanitize=address", "app.c"]
    subprocess.run(mpicc, cwd=tmp_path, check=True)
    job = watch(distro_prefix, quick_env | {"ASAN_OPTIONS": "detect_leaks=0"}, "./a.out")
    assert re.fullmatch(r"a\.out\+0x\w+ in main", job.summary["calls"][0]["site"])
    assert "compile a.out with -g" in job.errors and job.returncode == 0


def test_another_preload_still_finds_what_comes_after_it(library, library_cache, env, tmp_path):
    source = """#define _GNU_SOURCE
    #include <dlfcn.h>
    int getuid(void) { return 41 + (dlsym(RTLD_NEXT, "getuid") != (void *) getuid); }"""
    other = library(tmp_path / "libother.so", "-Wl,-Bsymbolic", source=source)
    env["LD_PRELOAD"] = f"{library_path(WATCH, library_cache)}:{other}"
    assert subprocess.check_output(["id", "-ru"], env=env) == b"42\n"


@pytest.mark.stress
def test_a_known_fault_is_named_before_the_call_crashes(
    watch, distro_prefix, pretend_prefix, pretend_env, tmp_path
):
    case = CASES["stock_iallreduce"]
    program = program_of(case, distro_prefix, tmp_path)
    job = watch(pretend_prefix, pretend_env | {"STANDIN_OPEN": "0"}, *program)
    assert job.errors.index("about to call MPI_Iallreduce") < job.errors.index("Segmentation fault")
    assert job.returncode == 128 + signal.SIGSEGV
    check_fault(case, job.summary["findings"][:1])
    job = watch(distro_prefix, pretend_env | {"STANDIN_OPEN": "0"}, *program)
    assert "has no CUDA support" in job.summary["findings"][0]["detail"]


@pytest.mark.stress
def test_an_older_driver_shows_the_default_stream_only(
    watch, library, distro_prefix, pretend_prefix, pretend_env, tmp_path
):
    parts = (STANDIN / f"libcuda_{name}.c" for name in ("ptx", "streams"))
    flags = ("-DBEFORE_12_5", "-Wl,-Bsymbolic", *parts)
    library(tmp_path / "libcuda.so.1", *flags, source=STANDIN / "libcuda.c")
    pretend_env |= {"LD_LIBRARY_PATH": str(tmp_path), "STANDIN_GPUS": "2"}
    seen, unseen = (
        watch(
            pretend_prefix, pretend_env, *program_of(CASES[name], distro_prefix, tmp_path)
        ).summary
        for name in ("early_allreduce", "early_send")
    )
    check_fault(CASES["early_allreduce"], seen["findings"])
    assert unseen["findings"] == [] and "CUDA 12.5" in unseen["notes"][0]


@pytest.mark.stress
def test_a_kernel_that_does_not_end_is_waited_for_once(gpu_job):
    job = gpu_job("""char *data = on_gpu(KIB), *other = on_gpu(KIB);
        fill_slowly(other, KIB, 1, stream, 3000);
        double start = MPI_Wtime();
        MPI_Bcast(data, KIB, MPI_CHAR, 0, WORLD);
        MPI_Bcast(data, KIB, MPI_CHAR, 1, WORLD);
        printf("%.0f\\n", MPI_Wtime() - start);""")
    assert job.output.split() == ["2", "2"] and job.summary["findings"] == []
    assert "stayed busy for over 2 s at app.cc:6" in job.summary["notes"][0]


@pytest.mark.stress
def test_looks_leave_a_long_run_its_overlap(gpu_job):
    job = gpu_job("""char *data = on_gpu(KIB), *other = on_gpu(KIB);
        int overlapped = 0;
        for (int step = 0; step < 20; step++) {
            fill_slowly(other, KIB, step, stream, 40);
            MPI_Bcast(data, KIB, MPI_CHAR, 0, MPI_COMM_SELF);
            overlapped += driver("cuStreamQuery", stream) != 0;
            cudaStreamSynchronize(stream);
        }
        printf("%d\\n", overlapped);""")
    assert all(12 <= int(count) <= 16 for count in job.output.split()) and job.output


def test_what_mpi_is_done_with_or_never_touches_is_no_race(gpu_job):
    job = gpu_job("""char *data = on_gpu(2 * KIB), *other = on_gpu(2 * KIB);
        MPI_Request requests[2];
        MPI_Send_init(data, KIB, MPI_CHAR, peer, 0, WORLD, requests);
        MPI_Recv_init(other, KIB, MPI_CHAR, peer, 0, WORLD, requests + 1);
        MPI_Startall(2, requests);
        for (int done = 0; !done;) MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE);
        fill_slowly(data, KIB, 1, stream);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        cudaStreamSynchronize(stream);
        if (rank == 0) fill_slowly(other, KIB, 2, stream);
        MPI_Exscan(data, other, 1, MPI_INT, MPI_SUM, WORLD);
        MPI_Comm line;
        int size = 2, periodic = 0;
        MPI_Cart_create(WORLD, 1, &size, &periodic, 0, &line);
        fill_slowly(other + rank * KIB, KIB, 3, stream);
        MPI_Neighbor_allgather(data, KIB, MPI_CHAR, other, KIB, MPI_CHAR, line);
        fill_slowly(data, KIB, 4, stream);
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);""")
    assert [each["site"] for each in job.summary["findings"]] == ["app.cc:20"]


def test_callbacks_exceptions_and_ignored_arguments_do_no_harm(gpu_job):
    job = gpu_job("""int key, one = 1, all[2], counts[] = {1, 1}, places[] = {0, 1};
        MPI_Comm outer, inner, next[2];
        auto free_inner = [](MPI_Comm, int, void *inner, void *) {
            return MPI_Comm_free((MPI_Comm *)inner);
        };
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_inner, &key, NULL);
        MPI_Comm_dup(MPI_COMM_SELF, &outer);
        MPI_Comm_dup(MPI_COMM_SELF, &inner);
        MPI_Barrier(inner);
        MPI_Comm_set_attr(outer, key, &inner);
        MPI_Comm_free(&outer);
        for (auto &comm : next) {
            MPI_Comm_dup(WORLD, &comm);
            int *ignored = rank ? (int *)8 : counts;
            MPI_Gatherv(&one, 1, MPI_INT, all, ignored, places, MPI_INT, 0, comm);
        }
        MPI_Errhandler thrower;
        struct Handler { static void fail(MPI_Comm *, int *, ...) { throw 1; } };
        MPI_Comm_create_errhandler(Handler::fail, &thrower);
        MPI_Comm_set_errhandler(WORLD, thrower);
        try { MPI_Send(&one, 1, MPI_INT, 9, 0, WORLD); } catch (int) {}""")
    assert (job.returncode, job.summary["findings"]) == (0, [])


@pytest.mark.real
def test_watching_goes_on_after_a_session(watch, default_prefix, env):
    lines = "import mpi4py; mpi4py.rc.initialize = False; from mpi4py import MPI\n"
    lines += "MPI.Session.Init().Finalize(); MPI.Init(); MPI.COMM_WORLD.Abort(3)"
    job = watch(default_prefix, env, "-n", 1, sys.executable, "-c", lines)
    assert "Rank 0 called MPI_Abort" in job.summary["findings"][0]["detail"]


def test_what_an_earlier_receive_writes_is_no_race(gpu_job):
    """As in a bandwidth test, two receives share a buffer. A pretend kernel plays MPI's copy."""
    job = gpu_job("""char *data = on_gpu(KIB), *sent = on_gpu(KIB);
        MPI_Request requests[2];
        MPI_Irecv(data, KIB, MPI_CHAR, peer, 0, WORLD, requests);
        fill_slowly(data, KIB, 1, stream);
        MPI_Irecv(data, KIB, MPI_CHAR, peer, 0, WORLD, requests + 1);
        for (int i = 0; i < 2; i++) MPI_Send(sent, KIB, MPI_CHAR, peer, 0, WORLD);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        fill_slowly(data, KIB, 2, stream);
        MPI_Bcast(data, KIB, MPI_CHAR, 0, WORLD);""")
    assert [each["site"] for each in job.summary["findings"]] == ["app.cc:11"]


@pytest.mark.real
def test_every_call_of_verifys_table_stays_right_when_watched(
    ompibuild, default_prefix, library_cache, pretend_hardware, env, tmp_path
):
    watched = {
        "LD_PRELOAD": str(library_path(WATCH, library_cache)),
        "OMPIBUILD_WATCH": f"{tmp_path}/w",
    }
    env |= pretend_hardware | watched | {"OMPI_MCA_mpi_yield_when_idle": "1"}
    report = json.loads(ompibuild("verify", "--prefix", default_prefix, "--json").stdout)
    cells = [cell for cell in report["calls"] if cell["memory"] == "device"]
    assert len(cells) > 140 and {cell["status"] for cell in cells} <= {"right", "slow", "skip"}
    assert any(b"MPI_Ineighbor_alltoall\0" in file.read_bytes() for file in tmp_path.glob("w/*"))
