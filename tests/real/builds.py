"""Real builds of Open MPI under .real/, made through the real command line."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

from ompibuild.machine.toolkits import find_toolkits, toolkit_at

CHECKOUT = Path(__file__).parents[2]
REAL = CHECKOUT / ".real"
OBJECTS_BEFORE_THE_KILL = 60
GET_STUBS = (
    "micromamba create -y -p .real/cuda -c conda-forge "
    "cuda-version=12.6 cuda-driver-dev cuda-cudart-dev cuda-nvml-dev cuda-crt-dev_linux-64"
)


def toolkit_with_nvidias_stubs():
    found = [toolkit_at(REAL / "cuda", "")] if (REAL / "cuda").exists() else []
    for toolkit in [*found, *find_toolkits(os.environ)]:
        if toolkit.stub_dir:
            return toolkit.root
    pytest.fail(f"needs a CUDA toolkit with NVIDIA's stubs; get one with: {GET_STUBS}")


class RealBuild:
    """The source is Debian's, or the file that OMPIBUILD_TEST_TARBALL names for 5.0.7."""

    def __init__(self, name="5.0.7", *words, version="5.0.7"):
        self.folder = REAL / name
        self.prefix = self.folder / "open-mpi-first-home"
        self.logs = self.folder / "logs"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.env = os.environ | {
            "PYTHONPATH": str(CHECKOUT),
            "OMPIBUILD_CACHE_DIR": str(self.folder / "cache"),
            "OMPIBUILD_BUILD_DIR": str(self.folder),
            "OMPIBUILD_CONFIG": os.devnull,
            "XDG_STATE_HOME": str(self.folder / "state"),
        }
        tarball = version == "5.0.7" and os.environ.get("OMPIBUILD_TEST_TARBALL")
        source = ["--tarball", tarball] if tarball else ["--version", version]
        self.words = [*source, "--source", "debian", "--cuda", toolkit_with_nvidias_stubs(), *words]

    def argv(self, *words):
        return [sys.executable, "-m", "ompibuild", *map(str, words)]

    def run(self, *words, expect=0):
        result = subprocess.run(
            self.argv(*words), cwd=self.folder, env=self.env, capture_output=True, text=True
        )
        assert result.returncode == expect, result.stdout + result.stderr
        return result

    def install(self, *words, prefix=None, expect=0):
        prefix = prefix or self.prefix
        return self.run("install", "--prefix", prefix, *words, *self.words, expect=expect)

    def finished(self):
        """Made the hard way: killed in the middle of make, then resumed."""
        if not self.logs.exists():
            self._kill_in_make()
        self.install()
        return self

    def _kill_in_make(self):
        argv = self.argv("install", "--prefix", self.prefix, *self.words)
        with subprocess.Popen(argv, cwd=self.folder, env=self.env) as child:
            while child.poll() is None and self._objects_compiled() < OBJECTS_BEFORE_THE_KILL:
                time.sleep(0.5)
            child.kill()

    def _objects_compiled(self):
        log = self.logs / "latest/make.out"
        # What stands before the first command was compiled while configure ran.
        text = log.read_text(errors="replace").partition("\n$ make")[2] if log.exists() else ""
        return len(re.findall(r"(?m)^  CC ", text))
