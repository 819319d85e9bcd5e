"""Times what users do every day: --help, doctor, a repeat install, and explain on a large log.

Usage: python benchmarks/everyday.py LOG [-- INSTALL_OPTION ...]
The cache must hold a build made with those options. LOG is any build log.
Exits 1 if a target is missed.
"""

import argparse
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

OMPIBUILD = str(Path(sys.executable).with_name("ompibuild"))
LARGE_LOG_BYTES = 100_000_000


def seconds_of(*words: object) -> float:
    started = time.monotonic()
    done = subprocess.run([OMPIBUILD, *map(str, words)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return time.monotonic() - started


def repeat_install(options: list[str], scratch: Path) -> float:
    other = scratch / "p".ljust(199 - len(str(scratch)), "p")
    seconds = seconds_of(
        "install", "--prefix", other, "--no-verify", "--log-dir", scratch, *options
    )
    seconds_of("uninstall", "--prefix", other)
    return seconds


def explain_large(log: Path, scratch: Path) -> float:
    text = log.read_bytes()
    with (scratch / "large.log").open("wb") as file:
        file.writelines(text for _ in range(LARGE_LOG_BYTES // len(text) + 1))
    return seconds_of("explain", scratch / "large.log")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path)
    parser.add_argument("options", nargs="*")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        # First, while the children's peak memory is explain's alone.
        rows = [("explain, 100 MB", explain_large(args.log, scratch), 10.0, "s")]
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000
        rows.append(("explain's memory", peak, 100.0, "MB"))
        timed = (
            ("--help", lambda: seconds_of("--help"), 15, 0.15),
            ("doctor", lambda: seconds_of("doctor"), 3, 3.0),
            ("repeat install", lambda: repeat_install(args.options, scratch), 3, 5.0),
        )
        for label, measure, runs, limit in timed:
            rows.append((label, statistics.median(measure() for _ in range(runs)), limit, "s"))
    for label, value, limit, unit in rows:
        print(f"{label:18}{value:8.3f} {unit}   (under {limit:g})")
    return 0 if all(value < limit for _, value, limit, _ in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
