"""Stand-ins for the driver and CuPy, a library that spoils MPI, and ways to run the checks."""

import json
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from ompibuild.checks.launch import Launch
from ompibuild.checks.options import VerifyOptions
from ompibuild.checks.session import open_session
from ompibuild.events import Reporter
from ompibuild.runlog import Lesson, RunLog

STANDIN = Path(__file__).parent / "standin"


@pytest.fixture(scope="session")
def cc():
    """Compile C text, or a C file, into `output`."""
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")

    def compile_to(output, source, *flags):
        output.parent.mkdir(parents=True, exist_ok=True)
        text = source.read_text() if isinstance(source, Path) else source
        argv = ["cc", "-fPIC", "-xc", "-", "-xnone", "-o", output, "-Wl,--no-as-needed", *flags]
        subprocess.run(argv, input=text, text=True, check=True)
        return output

    return compile_to


@pytest.fixture(scope="session")
def library(cc):
    """Build a shared library whose SONAME is its file's name."""

    def build(path, *flags, source="int nothing;"):
        return cc(path, source, "-shared", f"-Wl,-soname,{path.name}", *flags)

    return build


@pytest.fixture(scope="session")
def pretend_gpu(library, tmp_path_factory):
    """The variables that bring in the stand-in driver and CuPy."""
    driver = tmp_path_factory.mktemp("driver") / "libcuda.so.1"
    library(driver, source=STANDIN / "libcuda.c")
    # Ranks that wait yield, so that a busy machine does not slow them a hundredfold.
    yielding = {"OMPI_MCA_mpi_yield_when_idle": "1"}
    return {"LD_LIBRARY_PATH": str(driver.parent), "PYTHONPATH": str(STANDIN), **yielding}


@pytest.fixture(scope="session")
def faults(library, tmp_path_factory):
    path = tmp_path_factory.mktemp("faults") / "libfaults.so"
    return {"LD_PRELOAD": str(library(path, "-ldl", source=STANDIN / "faults.c"))}


@pytest.fixture(scope="session")
def stub_folder(library, tmp_path_factory):
    """Holds a libcuda.so.1 that answers as NVIDIA's stub does."""
    path = tmp_path_factory.mktemp("posing") / "libcuda.so.1"
    return library(path, "-nostdlib", source="int cuInit(int flags) { return 34; }").parent


@pytest.fixture
def step_log(tmp_path):
    with (
        RunLog(tmp_path / "logs", "test", Reporter()) as run_log,
        run_log.step(Lesson("test", "Test", "", "")) as log,
    ):
        yield log


@pytest.fixture
def session_on(env, step_log):
    """Open a session on a prefix. Upper-case keywords are variables."""
    with ExitStack() as stack:

        def start(prefix, ranks=2, timeout=120, **variables):
            options, launch = VerifyOptions(prefix, timeout=timeout), Launch(prefix, ranks)
            # The distribution's build would otherwise spend a second probing for adapters.
            quick = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "^openib,ofi,uct,usnic"}
            return stack.enter_context(
                open_session(options, launch, env | quick | variables, step_log)
            )

        yield start


@pytest.fixture
def verify(ompibuild, env):
    """Run `verify --json`. The result also has the checks by id, under "by_id"."""

    def run(prefix, *words, **variables):
        result = ompibuild("verify", "--prefix", prefix, "--json", *words, env=env | variables)
        report = json.loads(result.stdout)
        print(result.stdout, result.stderr)
        assert report["exit_code"] == result.returncode
        failed = [check["id"] for check in report["checks"] if check["status"] == "fail"]
        return report | {"by_id": {c["id"]: c for c in report["checks"]}, "failed": failed}

    return run
