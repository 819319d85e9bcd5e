import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[3] / "benchmarks/compare_installs.py"
CODE = "int mca_btl_sm_component; int sum(int n) { int s = 0; while (n) s += n--; return s; }\n"


@pytest.mark.parametrize(
    ("change", "different"),
    [
        ({}, []),
        ({"flag": "-O0"}, ["function sizes"]),
        ({"have": 0}, ["header lines"]),
        ({"code": CODE.replace("btl_sm", "btl_tcp")}, ["components", "exported symbols"]),
        ({"page": "other.1"}, ["files"]),
    ],
)
def test_names_what_differs_but_not_the_prefix(tmp_path, shell, write_files, change, different):
    def install(prefix, code=CODE, flag="-O2", have=1, page="mpirun.1"):
        header = f'#define HOME "{prefix}/lib"\n#define HAVE_CUDA {have}\n'
        write_files(prefix, {"a.c": code, "config.h": header, page: ""})
        shell("cc", "-shared", "-fPIC", flag, "-o", "libmpi.so", "a.c", cwd=prefix)
        return prefix

    argv = [sys.executable, SCRIPT, install(tmp_path / "a"), install(tmp_path / "bb", **change)]
    result = subprocess.run(argv, capture_output=True, text=True, check=False)
    lines = result.stdout.splitlines()
    assert [line.split(":")[0] for line in lines if line.endswith("DIFFERENT")] == different
    assert result.returncode == bool(different)
