"""Is the default install right and fast? Every job runs under plain mpirun with no setting.

Usage, on a machine with a GPU and CuPy:
    python benchmarks/default_stack.py PREFIX UCC_PREFIX MPI4PY_TESTS [--only PART,...]
UCC_PREFIX is what the times are held against: an install by `--stock --ucc prebuilt`, or 0.1.0's
default. MPI4PY_TESTS is test/ of mpi4py's source package. The part `bounds` runs only if it is
named. Exits 1 if a target is missed.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ompibuild.events import Reporter
from ompibuild.launch.launchers import plan_launch
from ompibuild.launch.mps import mps_environment
from ompibuild.launch.options import LaunchOptions
from ompibuild.support import process

HERE = Path(__file__).parent
CLEAN = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("OMPI_MCA_", "PRTE_", "PMIX_", "UCX_", "UCC_"))
}
BUFFER_TESTS = [
    *(f"test_cco_{name}" for name in ("buf", "vec", "nb_buf", "nb_vec", "pr_buf", "ngh_buf")),
    *(f"test_{name}" for name in ("cco_buf_inter", "p2p_buf", "rma", "rma_nb", "pack", "io")),
]
BY_HAND = "Sendrecv and an add"
missed = []


def target(text, figure, met):
    print(f"{'met   ' if met else 'MISSED'}  {text}: {figure:,.2f}", flush=True)
    missed.extend([] if met else [text])


def at_most(limit, text, ratios):
    ratio, row = max((ratio, row) for row, ratio in ratios.items())
    target(f"{text}, at most {limit} (worst: {row})", ratio, ratio <= limit)


def job(prefix, ranks, *program, env=CLEAN, options=()):
    """What the program printed. mpi4py has to be told which MPI."""
    mpirun = [prefix / "bin/mpirun", "--allow-run-as-root", "-n", str(ranks), *options]
    argv = [*mpirun, sys.executable, "-m", "mpi4py", HERE / program[0], *program[1:]]
    env = {**env, "MPI4PY_LIBMPI": str(prefix / "lib/libmpi.so")}
    result = process.run(argv, env=env, timeout=120, split_stderr=True)
    if not result.ok:
        ending = f"{process.shell_line(argv)} {process.how_it_ended(result)}"
        raise RuntimeError(f"{result.output[-2000:]}{result.errors[-3000:]}{ending}")
    if result.errors:
        print(f"{program} on {prefix.name} also printed: {result.errors[:600]}")
    return json.loads(result.output.splitlines()[-1])


def verify(args):
    for ranks in args.ranks:
        with tempfile.TemporaryDirectory() as logs:
            words = ["--prefix", args.prefix, f"--ranks={ranks}", "--json", f"--log-dir={logs}"]
            argv = [sys.executable, "-m", "ompibuild", "verify", *words]
            result = process.run(argv, env=CLEAN, split_stderr=True)
        report = json.loads(result.output)
        others = [check for check in report["checks"] if check["status"] != "pass"]
        for check in others:
            print(f"        {check['status']} {check['id']}: {check['detail']}")
        named = any(check["id"].startswith(("call", "speed")) for check in others)
        clean = report["verdict"] == "pass" and not named
        target(f"verify on {ranks} ranks passes, with no word on calls or speed", clean, clean)
        target("its seconds, under 45", result.seconds, result.seconds < 45)


def buffers(args):
    def run(module):
        program = ("mpi4py_buffers.py", args.mpi4py_tests, module)
        return job(args.prefix, 2, *program, options=["--bind-to", "none"])

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(run, BUFFER_TESTS))
    failed = {name: text for result in results for name, text in result["failed"].items()}
    skipped = [line for result in results for line in result["skipped"]]
    print(*(f"skipped {line}" for line in skipped), *map("\n".join, failed.items()), sep="\n")
    run_count = sum(result["run"] for result in results) - len(skipped)
    target(f"failures in {run_count} of mpi4py's tests on CuPy arrays", len(failed), not failed)


def medians(launches):
    return {row: statistics.median(each[row] for each in launches) for row in launches[0]}


def compare(args, env):
    """Launches alternate, since a shared GPU's times move from one to the next."""
    for ranks in sorted({2, 4} & {*args.ranks}):
        launches = [
            [job(each, ranks, "stack_ranks.py", "common", env=env) for each in args.prefixes]
            for _ in range(args.launches)
        ]
        ours, theirs = map(medians, zip(*launches, strict=True))
        print(f"{f'microseconds on {ranks} ranks':<44}{'UCC':>14}{'default':>14}")
        for row, figure in ours.items():
            print(f"{row:<44}{theirs[row]:>14,.1f}{figure:>14,.1f}")
        ratios = {row: ours[row] / theirs[row] for row in ours}
        if ranks == 4:
            at_most(1.3, "on 4 ranks over UCC", {"Allreduce": ratios.pop("Allreduce")})
        at_most(1.25, "every other row over UCC", ratios)


def speed(args):
    compare(args, CLEAN)


def mps(args):
    launch = plan_launch(args.prefix, LaunchOptions(), CLEAN)
    with mps_environment(launch, CLEAN, Reporter()) as served:
        # Only the way to the daemon, since the jobs are to have no setting of Open MPI.
        compare(args, CLEAN | {name: served[name] for name in served if name.startswith("CUDA_")})


def forms(args):
    rows = medians([job(args.prefix, 2, "stack_ranks.py", "forms") for _ in range(args.launches)])
    for row, figure in rows.items():
        print(f"{row:<44}{figure:>14,.1f}")
    packed = {row: rows[row] / rows[hand] for row in rows if (hand := f"{row}, by hand") in rows}
    reductions = [row for row in rows if "educe" in row or "can" in row]
    at_most(
        1.5, f"reductions over {BY_HAND}", {row: rows[row] / rows[BY_HAND] for row in reductions}
    )
    for limit, word in ((1.2, "halo"), (2, "irregular")):
        at_most(limit, "over packing by hand", {row: packed[row] for row in packed if word in row})


def bounds(args):
    for bound in ("256M", "1G", "2G", "4G", "inf"):
        env = CLEAN | {"UCX_CUDA_IPC_CACHE_MAX_SIZE": bound}
        figures = job(args.prefix, 2, "stack_ranks.py", "memory", env=env)
        print(bound, {row: round(figure) for row, figure in figures.items()}, flush=True)


PARTS = {part.__name__: part for part in (verify, buffers, forms, speed, mps, bounds)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("prefix", "ucc_prefix", "mpi4py_tests"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--only", default="verify,buffers,forms,speed,mps")
    parser.add_argument("--launches", type=int, default=5)
    parser.add_argument("--ranks", type=int, nargs="+", default=[2, 3, 4])
    args = parser.parse_args()
    args.prefixes = (args.prefix, args.ucc_prefix)
    for name in args.only.split(","):
        print(f"\n== {name}", flush=True)
        try:
            PARTS[name](args)
        except RuntimeError as error:
            print(error)
            missed.append(name)
    sys.exit(bool(missed))
