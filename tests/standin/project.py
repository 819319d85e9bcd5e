"""A small autotools project that stands in for Open MPI, and ways to install it."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest
from filelock import FileLock

HERE = Path(__file__).parent
NOBODY = 65534
CUDA_H = """\
#define CUDA_VERSION 12060
#define cuMemFree cuMemFree_v2
CUresult CUDAAPI cuMemFree(CUdeviceptr pointer);
"""


class StandIn:
    """Installs the stand-in from `folder`, with a cache and a scratch folder of its own."""

    def __init__(self, shared, folder, env):
        self.shared, self.folder = shared, folder
        self.prefix = folder / "mpi"
        self.cache, self.scratch, self.logs = folder / "cache", folder / "tmp", folder / "logs"
        self.scratch.mkdir(exist_ok=True)
        self.env = env | {
            "PYTHONPATH": str(HERE.parent.parent),
            "OMPIBUILD_CACHE_DIR": str(self.cache),
            "TMPDIR": str(self.scratch),
            "CONFIG_SITE": str(shared / "config.site"),
            "FC": "no-fortran-here",
        }

    def argv(self, *words, prefix=None):
        source = ["--tarball", self.shared / "openmpi.tar.gz", "--cuda", self.shared / "cuda"]
        own = ["install", "--prefix", prefix or self.prefix]
        return self.command(*own, *([] if "--from-pack" in words else source), *words)

    def command(self, *words):
        return [sys.executable, str(HERE / "stand_in_driver.py"), *map(str, words)]

    def start(self, argv, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(argv, **{"cwd": self.folder, "env": self.env, **pipes, **options})

    def run(self, argv, expect=0, **options):
        """Returns stdout and stderr together."""
        with self.start(argv, stderr=subprocess.STDOUT, **options) as child:
            output = child.communicate(timeout=600)[0]
        assert "Traceback" not in output, output
        assert child.returncode == expect, output
        return output

    def install(self, *words, prefix=None, **options):
        return self.run(self.argv(*words, prefix=prefix), **options)

    def tool(self, *words, **options):
        return self.run(self.command(*words), **options)

    def info(self, prefix=None):
        """What the installed program says, run with an empty environment."""
        program = (prefix or self.prefix) / "bin/ompi_info"
        return subprocess.run([program], env={}, capture_output=True, text=True, check=True).stdout

    def as_nobody(self):
        """The words that run a command as an ordinary user, who owns this test's folders."""
        # This Python may live under root's home, so the user keeps the right to read, not to write.
        words = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        words += ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
        if os.geteuid() or not shutil.which("setpriv") or subprocess.call([*words, "true"]):
            pytest.skip("needs root, to become another user")
        for folder in self.folder.parents:
            if folder.parent.is_relative_to(tempfile.gettempdir()):  # pytest's own are private
                folder.chmod(folder.stat().st_mode | 0o011)
        for folder in (self.folder, self.scratch, self.folder / "home"):
            os.chown(folder, NOBODY, NOBODY)
        return words

    def warm(self):
        """Start from the finished builds of the flavours plain, other and broken."""
        shutil.copytree(self.shared / "cache/builds", self.cache / "builds")
        return self


def left_running(folder):
    """The processes that still work in a folder after a few seconds."""
    deadline = time.monotonic() + 5
    while True:
        found = (each.info for each in psutil.process_iter(["cwd", "cmdline"]))
        left = [each for each in found if Path(each["cwd"] or "/").is_relative_to(folder)]
        if not left or time.monotonic() > deadline:
            return left
        time.sleep(0.02)


def _prepare(shared):
    source = shutil.copytree(HERE / "project_source", shared / "openmpi-5.0.7")
    subprocess.run(["autoreconf", "--install"], cwd=source, check=True, capture_output=True)
    shutil.rmtree(source / "autom4te.cache")
    shutil.make_archive(shared / "openmpi", "gztar", shared, source.name)
    (shared / "cuda/include").mkdir(parents=True)
    (shared / "cuda/include/cuda.h").write_text(CUDA_H)
    # Remembered answers about the compiler make each later configure several times quicker.
    probe = shared / "probe"
    probe.mkdir()
    subprocess.run([source / "configure", "-C"], cwd=probe, check=True, capture_output=True)
    answers = (probe / "config.cache").read_text().splitlines(keepends=True)
    kept = (line for line in answers if "ac_cv_env_" not in line and "cuda" not in line)
    (shared / "config.site").write_text("".join(kept))

    builder = StandIn(shared, shared, {"HOME": str(shared), "PATH": os.defpath})
    for flavour in ("plain", "other", "broken"):
        extra = [] if flavour == "plain" else ["--", f"--with-flavour={flavour}"]
        builder.install("--no-verify", "--ucx=no", *extra, prefix=shared / flavour)


@pytest.fixture(scope="session")
def stand_in_files(tmp_path_factory, worker_id):
    if not all(map(shutil.which, ("autoreconf", "automake", "libtoolize"))):
        pytest.skip("needs autoconf, automake and libtool")
    base = tmp_path_factory.getbasetemp()
    shared = (base if worker_id == "master" else base.parent) / "stand-in"
    with FileLock(f"{shared}.lock"):
        if not (shared / "ready").exists():
            _prepare(shared)
            (shared / "ready").touch()
    return shared


@pytest.fixture
def stand_in(stand_in_files, tmp_path, env):
    return StandIn(stand_in_files, tmp_path, env)


@pytest.fixture
def snapshot():
    """Every file, link and folder under a folder, with its content."""

    def take(folder):
        return {
            str(path.relative_to(folder)): (
                path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()
            )
            for path in folder.rglob("*")
        }

    return take
