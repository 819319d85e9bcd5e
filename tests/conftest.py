"""Fixtures that every test may use."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.real.builds import RealBuild

pytest_plugins = [
    *(f"tests.standin.{name}" for name in ("channel", "cluster", "files", "gpu", "mps", "project")),
    "tests.checks.fixtures",
    "tests.ci",
]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A shell starts a background job with SIGINT ignored, which the tested commands would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

CHECKOUT = Path(__file__).parent.parent
CLOSED_PORT = "http://127.0.0.1:9"


@pytest.fixture
def env(tmp_path):
    """A user's environment with an empty home, whose web traffic stays on loopback."""
    home = tmp_path / "home"
    home.mkdir()
    return {
        "HOME": str(home),
        "PATH": "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin",
        "LANG": "C.UTF-8",
        "OMPIBUILD_CONFIG": os.devnull,
        "OMPIBUILD_CHANNEL": str(tmp_path / "no-channel"),
        "http_proxy": CLOSED_PORT,
        "https_proxy": CLOSED_PORT,
        "no_proxy": "127.0.0.1,localhost",
    }


@pytest.fixture
def ompibuild(env, tmp_path):
    """Run the real command in tmp_path. Keyword arguments go to subprocess.run."""

    def run(*words, **options):
        defaults = {"cwd": tmp_path, "capture_output": True, "text": True, "timeout": 300}
        options = defaults | options
        options["env"] = {"PYTHONPATH": str(CHECKOUT), **options.get("env", env)}
        argv = [sys.executable, "-m", "ompibuild", *map(str, words)]
        result = subprocess.run(argv, check=False, **options)
        assert "Traceback (most recent call last)" not in str(result.stderr), result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def default_build():
    """Open MPI 5.0.7 with our patches and the prebuilt UCX, built into .real/ on first use."""
    return RealBuild("default").finished()


@pytest.fixture(scope="session")
def default_prefix(request):
    """The install that OMPIBUILD_TEST_PREFIX names, or default_build's."""
    prefix = os.environ.get("OMPIBUILD_TEST_PREFIX")
    return Path(prefix) if prefix else request.getfixturevalue("default_build").prefix


@pytest.fixture(scope="session")
def stock_prefix():
    """The same without our patches: the install that OMPIBUILD_TEST_STOCK names, or a new one."""
    if prefix := os.environ.get("OMPIBUILD_TEST_STOCK"):
        return Path(prefix)
    build = RealBuild("stock", "--stock")
    build.install("--no-verify")
    return build.prefix


@pytest.fixture(scope="session")
def real_prefix(request):
    """The install that OMPIBUILD_TEST_PREFIX names, or a copy of default_build that uses ob1."""
    if prefix := os.environ.get("OMPIBUILD_TEST_PREFIX"):
        return Path(prefix)
    return request.getfixturevalue("default_build").copy_on_ob1()


@pytest.fixture(scope="session")
def distro_prefix():
    """The distribution's Open MPI, which has no CUDA support."""
    if not Path("/usr/bin/ompi_info").exists() or not Path("/usr/bin/mpicc").exists():
        pytest.skip("needs the distribution's Open MPI: apt-get install libopenmpi-dev openmpi-bin")
    return Path("/usr")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not Path("/dev/nvidiactl").exists():
        pytest.skip("needs an NVIDIA GPU, and this machine has none")
