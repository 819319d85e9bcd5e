import sys
import venv

import pytest

from ompibuild.errors import MissingError, OmpibuildError, UsageError
from ompibuild.source.cuda_wheel import obtain_cuda_headers, wheel_root

HEADERS = {"cuda.h": "#define CUDA_VERSION 13000\n", "cooperative_groups/reduce.h": "//\n"}


@pytest.fixture
def get(cache, env, reporter):
    return lambda major, offline=False: obtain_cuda_headers(
        cache, major, env, reporter, offline=offline
    )


def test_the_whole_include_folder_is_kept_and_then_serves_offline(get, wheels, cache):
    wheels(13, HEADERS)
    root = get(13)
    kept = {str(path.relative_to(root)): path.read_text() for path in root.rglob("*.*")}
    assert kept == {f"include/{name}": text for name, text in HEADERS.items()}
    assert get(13, offline=True) == root == wheel_root(cache, 13)
    with pytest.raises(MissingError, match="CUDA 12 headers"):
        get(12, offline=True)


def test_a_wheel_without_cuda_h_is_not_cached(get, wheels, cache):
    wheels(12, {"other.h": ""})
    with pytest.raises(OmpibuildError, match=r"has no nvidia/cuda_runtime/include/cuda\.h"):
        get(12)
    assert not list(cache.glob("cuda-headers/*cuda*"))


def test_a_python_without_pip_is_told_how_to_get_it(get, tmp_path, monkeypatch):
    venv.create(tmp_path / "bare", symlinks=True)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "bare/bin/python"))
    with pytest.raises(MissingError, match="has no pip") as caught:
        get(12)
    assert "bare/bin/python -m ensurepip" in caught.value.fix


def test_an_unknown_cuda_is_refused(get):
    with pytest.raises(UsageError, match="CUDA 11"):
        get(11)
