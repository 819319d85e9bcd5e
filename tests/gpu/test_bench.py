"""`ompibuild bench` on a real GPU."""

import json
import os

import pytest

pytestmark = pytest.mark.gpu


def test_gpu_buffers_beat_staging_and_stay_under_the_limit(ompibuild, real_prefix, tmp_path):
    words = ["--min-size", "16M", "--max-size", "64M", "--sample-time", "0.05", "--timeout", "60"]
    finished = ompibuild("bench", "--prefix", real_prefix, "--json", *words, env=os.environ)
    print(finished.stderr)
    result = json.loads(finished.stdout)
    print(result)
    if finished.returncode:
        for log in tmp_path.glob("logs/latest/*.out"):
            print(log.name, log.read_text()[-4000:], sep="\n")
    assert finished.returncode == 0
    assert result["path"] in ("CUDA IPC", "UCX")
    assert result["shared_gpu"] == (len({rank["gpu_bus"] for rank in result["ranks"]}) == 1)
    seconds = {series["id"]: series["points"][-1]["seconds"] for series in result["bandwidth"]}
    assert list(seconds) == ["host", "gpu", "copy", "staged"]
    # The slack is for noise: a full window of CUDA IPC is itself a run of such copies.
    assert 0.7 * seconds["copy"] < seconds["gpu"] < seconds["staged"]
