"""Jobs of a real install under plain mpirun, on the stand-in driver or on a GPU."""

import os
import re
import sys
from pathlib import Path

import pytest

from tests.real.jobs import run_job

RANKS = Path(__file__).with_name("ranks")


@pytest.fixture
def driver(request, tmp_path):
    """The stand-in's variables, with its kernels saved in tmp_path. None for a test marked gpu."""
    if request.node.get_closest_marker("gpu"):
        return {"LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", "")}
    pretend = request.getfixturevalue("pretend_gpu") | request.getfixturevalue("pretend_hardware")
    # UCX's cache rewrites the driver's code, which only the real one bears.
    return pretend | {"STANDIN_PTX": str(tmp_path), "UCX_MEMTYPE_CACHE": "n"}


@pytest.fixture
def python_job(env, driver):
    """Run a Python program as `ranks` ranks of an install."""

    def run(prefix, ranks, *program, seconds=90, **variables):
        mpirun = [prefix / "bin/mpirun", "-n", ranks]
        mpirun += ["--allow-run-as-root", "--map-by", ":OVERSUBSCRIBE", "--bind-to", "none"]
        return run_job(
            [*mpirun, sys.executable, "-m", "mpi4py", *program],
            seconds,
            env=env | driver | {"MPI4PY_LIBMPI": str(prefix / "lib/libmpi.so")} | variables,
        )

    return run


@pytest.fixture
def passes(python_job, default_prefix):
    """Run cases of ranks/ on the default install. They must pass, and print nothing else."""

    def run(ranks, *cases, **variables):
        job = python_job(default_prefix, ranks, RANKS, *cases, **variables)
        wanted = "".join(f"passed {case}\n" for case in cases)
        # UCX says this when a peer has used an address again, and then maps it anew.
        said = re.sub(r".*cuIpcOpenMemHandle.. failed: resource already mapped\n", "", job.stdout)
        assert (job.returncode, said) == (0, wanted), job.stdout

    return run
