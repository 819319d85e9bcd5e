import shutil
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def mock_driver(tmp_path_factory):
    """A folder that holds the recording libcuda.so.1."""
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    folder = tmp_path_factory.mktemp("driver")
    source = Path(__file__).with_name("mock_libcuda.c")
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", folder / "libcuda.so.1"], check=True)
    return folder
