import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def standin_libraries(tmp_path_factory):
    """verify's stand-in driver, and its library that spoils messages."""
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    folder = tmp_path_factory.mktemp("standin")
    for source, name in (("libcuda.c", "libcuda.so.1"), ("faults.c", "faults.so")):
        argv = ["cc", "-shared", "-fPIC", "-w", f"-Wl,-soname,{name}", "-o", folder / name]
        subprocess.run([*argv, HERE.parent / "checks/standin" / source, "-ldl"], check=True)
    return folder


@pytest.fixture
def standin_gpu(env, standin_libraries):
    """Gives `env` a pretend GPU. It rehearses the code, and its speeds mean nothing."""
    env["LD_LIBRARY_PATH"] = str(standin_libraries)
    env["PYTHONPATH"] = f"{HERE / 'standin'}:{HERE.parents[1]}"
    return env
