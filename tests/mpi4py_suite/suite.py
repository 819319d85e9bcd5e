"""Fetch mpi4py's tests, and run one file of them at a time, so that a crash costs only that."""

import hashlib
import re
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import pytest

from tests.real.builds import REAL
from tests.real.jobs import run_job

VERSION = "4.1.2"
SHA256 = "56860286dc45f20e8821e93cb06669e30462348bf866f685553fa4b712d58d02"
SECONDS_FOR_A_FILE = 300
TIMED_OUT = (124, 137)


def fetched_tests():
    """The folder of tests in mpi4py's source package, which pip fetches once."""
    if (installed := metadata.version("mpi4py")) != VERSION:
        pytest.fail(f"these tests are for mpi4py {VERSION}, not {installed}: pip install it")
    name = f"mpi4py-{VERSION}"
    if not (REAL / name).exists():
        REAL.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=REAL) as scratch:
            words = ["--quiet", "--no-deps", "--no-binary", "mpi4py", "--dest", scratch]
            pip = [sys.executable, "-m", "pip", "download"]
            subprocess.run([*pip, *words, f"mpi4py=={VERSION}"], check=True)
            package = Path(scratch, f"{name}.tar.gz")
            assert hashlib.sha256(package.read_bytes()).hexdigest() == SHA256
            with tarfile.open(package) as archive:
                archive.extractall(scratch)
            Path(scratch, name).rename(REAL / name)
    return REAL / name / "test"


@dataclass
class Suite:
    folder: Path
    prefix: Path
    env: dict[str, str]

    def files(self):
        return sorted(file.stem for file in self.folder.glob("test_*.py"))

    def failure(self, name, ranks):
        """What went wrong in a file, or "" if every rank passed."""
        mpirun = [self.prefix / "bin/mpirun", "--allow-run-as-root", "-n", str(ranks)]
        # After a failure on one rank the others may wait for ever, so it ends them all.
        python = [sys.executable, "-m", "mpi4py", self.folder / "main.py", "--failfast"]
        options = ["--verbose", "--no-builddir"]
        job = run_job(
            [*mpirun, *python, *options, name],
            SECONDS_FOR_A_FILE,
            env=self.env | self._variables(),
            cwd=self.env["HOME"],
        )
        if job.returncode == 0 and len(re.findall(r"Ran \d+ tests? in", job.stdout)) == ranks:
            return ""
        how = "hung" if job.returncode in TIMED_OUT else f"failed with status {job.returncode}"
        return f"{name} on {ranks} ranks {how}:\n{job.stdout[-3000:]}"

    def _variables(self):
        return {
            "MPI4PY_LIBMPI": str(self.prefix / "lib/libmpi.so"),
            # The ranks, and those that they spawn, outnumber the cores.
            "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
            "PRTE_MCA_hwloc_default_binding_policy": "none",
            "OMPI_MCA_mpi_yield_when_idle": "1",
        }
