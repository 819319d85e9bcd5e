"""verify --binary names the program's calls that the install gets wrong."""

import json
import subprocess

from ompibuild.checks.calls.in_binary import check_calls_in, mpi_calls_of
from ompibuild.openmpi.calls import call_faults
from ompibuild.records.call_result import CallResult
from tests.standin.narrowing import narrowed
from tests.watch.cases import CASES, program_of

STOCK = call_faults("5.0.7", "ucx")


def test_calls_are_found_in_c_in_fortran_and_in_the_programs_libraries(
    distro_prefix, env, tmp_path
):
    (tmp_path / "part.c").write_text("#include <mpi.h>\nint part(void) { return MPI_Wait(0, 0); }")
    (tmp_path / "app.f90").write_text(
        "subroutine old; use mpi; call MPI_Finalize(i); end\n"
        "use mpi_f08; call MPI_Barrier(MPI_COMM_WORLD); end"
    )
    for line in (
        "mpicc -shared -fPIC part.c -o libpart.so",
        "mpifort app.f90 -Wl,--no-as-needed,-rpath,$ORIGIN -L. -lpart",
    ):
        subprocess.run(f"{distro_prefix}/bin/{line}".split(), cwd=tmp_path, check=True)
    assert mpi_calls_of(tmp_path / "a.out", env) == {"MPI_Wait", "MPI_Finalize", "MPI_Barrier"}


def test_only_the_programs_own_calls_are_named():
    cells = [CallResult(f"MPI_{name}", "", "device", 2, "crash") for name in ("Put", "Bcast")]
    check = check_calls_in("app", {"MPI_Bcast", "MPI_Send"}, cells, STOCK, "mend it")
    assert check.status == "warn" and "crashed: MPI_Bcast" in check.detail
    assert "MPI_Put" not in check.detail
    assert check_calls_in("app", {"MPI_Send"}, cells, STOCK, "mend it").status == "pass"


def test_a_known_fault_counts_until_a_gpu_has_tried_the_call():
    def check_after(memory):
        cells = [CallResult("MPI_Iallreduce", "", memory, 2, "right")]
        return check_calls_in("app", {"MPI_Iallreduce"}, cells, STOCK, "mend it")

    assert "MPI_Iallreduce: non-blocking" in check_after("host").detail
    assert (check_after("host").fix, check_after("device").status) == ("mend it", "pass")


def test_verify_names_them_without_a_gpu(
    ompibuild, distro_prefix, pretend_prefix, pretend_env, tmp_path
):
    (program,) = program_of(CASES["stock_iallreduce"], distro_prefix, tmp_path)
    words = ["--prefix", pretend_prefix, "--host-only", "--binary", program, "--json"]
    checks = json.loads(
        ompibuild("verify", *words, env=narrowed(pretend_env, "binary-calls")).stdout
    )["checks"]
    (check,) = (each for each in checks if each["id"] == "binary-calls")
    assert check["status"] == "warn" and "MPI_Iallreduce: non-blocking" in check["detail"]
    assert "ompibuild install" in check["fix"]
