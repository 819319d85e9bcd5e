"""What `run --watch` costs: python -m benchmarks.watch_cost [PREFIX]

With PREFIX it needs a GPU and nvcc. Without, it only sums up 1,024 simulated ranks.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.watch.simulated import write_large_job

OMPIBUILD = [sys.executable, "-m", "ompibuild"]
IN_PYTHON = """
import numpy, timeit
from mpi4py import MPI
data = numpy.zeros(1)
call = lambda: MPI.COMM_WORLD.Allreduce(MPI.IN_PLACE, data)
print("call", min(timeit.repeat(call, number=10_000, repeat=20)) * 100, sep="\\t")
"""


def sum_up(folder):
    write_large_job(folder)
    started = time.perf_counter()
    subprocess.run([*OMPIBUILD, "explain", folder], check=True, stdout=subprocess.DEVNULL)
    print(f"explain of 1,024 ranks with 201 lines each: {time.perf_counter() - started:.1f} s")


def launch(prefix, folder, *words):
    argv = [*OMPIBUILD, "run", "--prefix", prefix, "--log-dir", folder, *words]
    output = subprocess.run(argv, check=True, capture_output=True, text=True).stdout
    return dict(line.split("\t") for line in output.splitlines() if "\t" in line)


def solve(prefix, folder, program, side, *flags):
    times = launch(prefix, folder, "--watch", *flags, program, "solver", side)
    found = json.loads((folder / "latest/watch.json").read_text())["findings"]
    more = float(times["watched"]) / float(times["plain"]) - 1
    print(f"a step of {side}^3", *flags, times, f"{more:+.1%}", [each["id"] for each in found])


def on_gpu(prefix, folder):
    program, source = folder / "watch_cost", Path(__file__).with_suffix(".cu")
    nvcc = ["nvcc", "-O2", "-g", "-arch=native", "-ccbin", prefix / "bin/mpicxx"]
    subprocess.run([*nvcc, source, "-o", program], check=True)
    for name, added in launch(prefix, folder, "--watch", "-n", "1", program, "calls").items():
        print(f"{name}: {added} us added")
    for flags in ([], ["--watch"]):
        times = launch(prefix, folder, *flags, "-n", "1", sys.executable, "-c", IN_PYTHON)
        print("host Allreduce by mpi4py", *flags, f"{float(times['call']):.2f} us")
    for side, *flags in (["64"], ["64", "--mps"], ["256", "--mps"]):
        solve(prefix, folder, program, side, *flags)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sum_up(Path(scratch))
        if sys.argv[1:]:
            on_gpu(Path(sys.argv[1]), Path(scratch))
