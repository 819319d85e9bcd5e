"""Programs with one planted fault each: the right finding and line, and none once mended."""

import os
import shutil

import pytest

from tests.watch.cases import CASES, check_fault, program_of

RACES = [name for name, case in CASES.items() if case.id == "missing-sync" and "cupy" not in name]
ON_ANY_MPI = [*RACES, "both_send", "lonely_allreduce", "bad_pointer", "uneven_work", "many_threads"]
ON_THE_STAND_IN_ONLY = ["first_gpu", "stock_iallreduce"]  # for two GPUs, and for no patches
QUICK = ["early_send", "wide_interior", "after_capture", "first_gpu"]


def check_both_forms(watch, case, prefix, env, program):
    faulty = watch(prefix, env, *case.flags.split(), "--", *program, blocked=2 * case.hangs)
    check_fault(case, faulty.summary["findings"])
    assert f"{case.id}{' at ' * bool(case.site)}{case.site}\n" in faulty.errors
    mended = watch(prefix, env, *case.mended_flags.split(), "--", *program, "mended")
    assert (mended.returncode, mended.summary["findings"]) == (0, [])
    assert "found nothing wrong" in mended.errors


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[] if name in QUICK else pytest.mark.stress)
        for name in ON_ANY_MPI + ON_THE_STAND_IN_ONLY
    ],
)
def test_on_the_stand_in_driver(watch, distro_prefix, pretend_prefix, pretend_env, tmp_path, name):
    program = program_of(CASES[name], distro_prefix, tmp_path)
    check_both_forms(
        watch, CASES[name], pretend_prefix, pretend_env | {"STANDIN_GPUS": "2"}, program
    )


@pytest.mark.real
@pytest.mark.parametrize("name", ["large_exchange", "large_arrays", "wide_interior"])
def test_on_the_default_install(watch, default_prefix, pretend_hardware, env, tmp_path, name):
    program = program_of(CASES[name], default_prefix, tmp_path)
    env |= pretend_hardware | {"OMPI_MCA_mpi_yield_when_idle": "1"} | {"STANDIN_UNDER_MPS": "1"}
    check_both_forms(watch, CASES[name], default_prefix, env, program)


@pytest.mark.gpu
@pytest.mark.parametrize("name", [name for name in CASES if name not in ON_THE_STAND_IN_ONLY])
def test_on_a_gpu(watch, default_prefix, tmp_path, name):
    if not (nvcc := shutil.which("nvcc")):
        pytest.skip("needs nvcc")
    program = program_of(CASES[name], default_prefix, tmp_path, nvcc)
    check_both_forms(watch, CASES[name], default_prefix, dict(os.environ), program)
