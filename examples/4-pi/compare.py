"""Run each way of working out pi, print a table, and draw it in BUILD/pi.png."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

NO_GPU = 3  # the exit status of a lab program that finds no GPU

# (label, program, ranks); 0 ranks is a program without MPI.
CPU_RUNS = [
    ("1 core", "pi_cpu", 0),
    ("1 core, float", "pi_cpu_float", 0),
    ("master + 1 worker", "pi_mpi", 2),
    ("master + 2 workers", "pi_mpi", 3),
    ("master + 4 workers", "pi_mpi", 5),
]
GPU_RUNS = [
    ("1 GPU", "pi_gpu", 0),
    ("1 GPU, float", "pi_gpu_float", 0),
    ("2 ranks with GPUs", "pi_mpi_gpu", 2),
]


def run(program, ranks, strips):
    """Each line of the program's results, as a dict of its name=value words."""
    launcher = ["ompibuild", "run", "-n", str(ranks), "--"] if ranks else []
    command = [*launcher, str(program), str(strips)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode != 0:  # each program checks its own pi
        sys.exit(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
    lines = [line.split() for line in done.stdout.splitlines() if " pi=" in line]
    return [dict(word.split("=") for word in words if "=" in word) for words in lines]


def has_gpu(build):
    query = build / "query"
    return query.exists() and subprocess.run([query], capture_output=True).returncode != NO_GPU


def compare(runs, build, strips):
    """Print the table. Returns each label's speed-up over the first."""
    print(f"{'':20}{'pi':>18}{'error':>10}{'seconds':>11}{'speed-up':>10}")
    speed_ups, one_core = {}, None
    for label, program, ranks in runs:
        [result] = run(build / program, ranks, strips)
        seconds = max(float(result["seconds"]), 1e-6)
        one_core = one_core or seconds
        speed_ups[label] = one_core / seconds
        print(
            f"{label:20}{result['pi']:>18}{result['error']:>10}"
            f"{seconds:11.6f}{speed_ups[label]:10.1f}"
        )
    return speed_ups


def sweep(build, strips):
    """Print the table. Returns {threads: {blocks: milliseconds}}."""
    times = {}
    for result in run(build / "pi_sweep", 0, strips):
        row = times.setdefault(int(result["threads"]), {})
        row[int(result["blocks"])] = float(result["seconds"]) * 1000
    print("\nmilliseconds on one GPU")
    print("threads \\ blocks" + "".join(f"{blocks:10}" for blocks in row))
    for threads, row in times.items():
        print(f"{threads:16}" + "".join(f"{time:10.3f}" for time in row.values()))
    return times


def plot(speed_ups, times, path):
    try:
        from matplotlib.figure import Figure
    except ImportError:
        print("No plot: it needs matplotlib, which this Python lacks.")
        return
    panels = 2 if times else 1
    figure = Figure(figsize=(6 * panels, 4), layout="constrained")
    bars = figure.add_subplot(1, panels, 1, xlabel="speed-up over one core")
    bars.bar_label(bars.barh(list(speed_ups), list(speed_ups.values())), fmt="%.1f", padding=3)
    bars.set_xscale("log" if times else "linear")
    bars.margins(x=0.15)
    bars.set_xlim(left=0.1 if times else 0)
    bars.invert_yaxis()
    if times:
        lines = figure.add_subplot(1, panels, 2, xlabel="blocks", ylabel="milliseconds")
        for threads, row in times.items():
            lines.loglog(list(row), list(row.values()), marker="o", label=str(threads))
        lines.legend(title="threads in a block")
    figure.savefig(path)
    print(f"The plot is in {path}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default="build", help="where the programs are")
    parser.add_argument("--strips", type=int, default=100_000_000)
    args = parser.parse_args()
    build = args.build.resolve()
    if not (build / "pi_cpu").exists():
        parser.error(f"{args.build} has no pi_cpu. Run make, and start this from the lab's folder.")
    if not shutil.which("ompibuild"):
        sys.exit("ompibuild is not on PATH. Load your class's module, or ask your teacher.")

    gpu = has_gpu(build)
    speed_ups = compare(CPU_RUNS + GPU_RUNS if gpu else CPU_RUNS, build, args.strips)
    if not gpu:
        print("The GPU rows and the sweep are left out: they need nvcc and an NVIDIA GPU.")
    plot(speed_ups, sweep(build, args.strips) if gpu else {}, args.build / "pi.png")


if __name__ == "__main__":
    main()
