"""Times a cold build by hand and by ompibuild, with the same configure options.

Usage: python benchmarks/cold_build.py TARBALL WORK [-j N] [--only hand|ompibuild] [-- OPTION...]
OPTIONs go to `ompibuild install`. The installs land in WORK/hand and WORK/fast. Each half saves
its figures in WORK, so the two can run apart. Exits 1 if a target is missed.
"""

import argparse
import json
import os
import resource
import shlex
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

import psutil

from ompibuild.build.environment import build_environment
from ompibuild.build.spec import PADDED_PREFIX
from ompibuild.machine.resources import build_jobs
from ompibuild.records.run_record import read_run
from ompibuild.support import process
from ompibuild.support.files import write_json

LEAST_RATIO = 2
CORES_FOR_RATIO = 16
MOST_MEGABYTES = 150
HALVES = {"hand": "hand", "ompibuild": "fast"}

Figures = dict[str, Any]


def run(argv: list[str], cwd: Path, env: dict[str, str]) -> process.Result:
    print(f"$ {process.shell_line(argv)}", flush=True)
    result = process.run(argv, env=env, cwd=cwd, split_stderr=True)
    if not result.ok:
        ending = result.output[-2000:] + result.errors[-4000:]
        sys.exit(f"{ending}the command failed (status {result.returncode})")
    return result


def cpu_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def install_command(args: argparse.Namespace, half: str, *more: str) -> list[str]:
    argv = [sys.executable, "-m", "ompibuild", "install", "--ucx=no", f"--tarball={args.tarball}"]
    argv += ["--prefix", str(args.work / HALVES[half]), "--no-cache", "--no-verify"]
    return [*argv, "-j", str(args.jobs), *more, *args.options]


def by_hand(args: argparse.Namespace, scratch: Path) -> Figures:
    """Runs the commands of a plain dry run. Those before configure, such as tar, are not timed."""
    dry_run = install_command(args, "hand", "--dry-run", "--plain-make", f"--build-dir={scratch}")
    script = run(dry_run, args.work, dict(os.environ)).output
    script = script.replace(str(PADDED_PREFIX), str(args.work / HALVES["hand"]))
    env = build_environment(os.environ)
    folder = scratch
    for argv in (shlex.split(line) for line in script.splitlines() if not line.startswith("#")):
        if argv[0].endswith("/source/configure"):
            break
        if argv[0] == "cd":
            folder = Path(argv[1])
        else:
            run(argv, folder, env)
    else:
        sys.exit(f"{script}the dry run shows no configure command")
    commands = {"config": argv, "make": ["make", f"-j{args.jobs}"], "install": ["make", "install"]}
    before = cpu_seconds()
    steps = {name: run(command, folder, env).seconds for name, command in commands.items()}
    return {"steps": steps, "seconds": sum(steps.values()), "cpu": cpu_seconds() - before}


def watch_memory(peak: list[int], done: threading.Event) -> None:
    """The kernel's figure for children would be that of the largest compiler."""
    while not done.wait(0.25):
        try:
            peak[0] = max(
                [peak[0], *(one.memory_info().rss for one in psutil.Process().children())]
            )
        except psutil.Error:
            continue


def by_ompibuild(args: argparse.Namespace, scratch: Path) -> Figures:
    logs = args.work / "logs"
    argv = install_command(args, "ompibuild", f"--log-dir={logs}", f"--build-dir={scratch}")
    peak, done = [0], threading.Event()
    threading.Thread(target=watch_memory, args=(peak, done), daemon=True).start()
    before = cpu_seconds()
    seconds = run(argv, args.work, dict(os.environ)).seconds
    done.set()
    folder, record = read_run(logs)
    for log in sorted(folder.glob("*.out")):
        for line in log.read_text(errors="replace").splitlines():
            if line.startswith("# ") and ("ordinary" in line or "early" in line.lower()):
                print(f"{log.name}: {line}")
    steps = {step.name: step.seconds for step in record.steps}
    steps["the rest"] = seconds - sum(steps.values())
    cpu = cpu_seconds() - before
    return {"steps": steps, "seconds": seconds, "cpu": cpu, "megabytes": peak[0] / 1e6}


def report(figures: dict[str, Figures]) -> bool:
    """Whether the targets that these figures bear on are met."""
    for half, each in figures.items():
        print(f"\n{half}, -j{each['jobs']}: {each['seconds']:.1f} s, {each['cpu']:.0f} s of CPU")
        for name, seconds in each["steps"].items():
            print(f"  {name:<12}{seconds:7.1f} s")
    hand, ours = figures.get("hand"), figures.get("ompibuild")
    if not ours:
        return True
    print(f"\nompibuild's own peak memory: {ours['megabytes']:.0f} MB (limit {MOST_MEGABYTES})")
    met = ours["megabytes"] < MOST_MEGABYTES
    if hand and hand["jobs"] == ours["jobs"]:
        ratio = hand["seconds"] / ours["seconds"]
        least = LEAST_RATIO if ours["jobs"] >= CORES_FOR_RATIO else 1
        print(f"ratio: {ratio:.2f} (at least {least})")
        met = met and ratio >= least
    return bool(met)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tarball", type=lambda text: Path(text).resolve())
    parser.add_argument("work", type=lambda text: Path(text).resolve())
    parser.add_argument("-j", "--jobs", type=int, default=build_jobs())
    parser.add_argument("--only", choices=HALVES)
    words = sys.argv[1:]
    ours = words.index("--") if "--" in words else len(words)
    args = parser.parse_args(words[:ours])
    args.options = words[ours + 1 :]
    args.halves = [args.only] if args.only else list(HALVES)
    for half in args.halves:
        if (args.work / HALVES[half]).exists():
            parser.error(f"{args.work / HALVES[half]} exists; remove it, or name another WORK")
    return args


def main() -> int:
    args = parse_arguments()
    args.work.mkdir(parents=True, exist_ok=True)
    saved = {half: args.work / f"{half}.json" for half in HALVES}
    for half in args.halves:
        with tempfile.TemporaryDirectory(dir=args.work) as scratch:
            figures = (by_hand if half == "hand" else by_ompibuild)(args, Path(scratch))
        write_json(saved[half], figures | {"jobs": args.jobs})
    figures = {half: json.loads(path.read_text()) for half, path in saved.items() if path.exists()}
    return 0 if report(figures) else 1


if __name__ == "__main__":
    sys.exit(main())
