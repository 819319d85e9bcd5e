"""The options that say where and how ranks start, shared by verify and bench."""

import argparse
import os
import sys
from collections.abc import Mapping
from pathlib import Path

from ompibuild.checks.hostlist import parse_hosts, read_hostfile
from ompibuild.checks.launch import LAUNCHERS, Launch, plan_launch
from ompibuild.checks.options import DEFAULT_TIMEOUT_SECONDS
from ompibuild.cli import arguments
from ompibuild.cli.slurm_options import add_slurm_options
from ompibuild.process import which


def _interpreter(text: str) -> Path:
    # Links stay as they are: a venv's python is a link, and its target has other packages.
    found = arguments.path(text) if "/" in text or not text else which(text, os.environ)
    if not (found and found.is_file() and os.access(found, os.X_OK)):
        raise argparse.ArgumentTypeError(f"{text} is not a program that can be run")
    return found


def add_launch_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("starting the ranks")
    group.add_argument(
        "--python",
        type=_interpreter,
        default=Path(sys.executable),
        metavar="EXE",
        help="the ranks' Python, with mpi4py, NumPy and CuPy (default: ompibuild's own)",
    )
    group.add_argument(
        "--timeout",
        type=arguments.seconds,
        default=DEFAULT_TIMEOUT_SECONDS,
        metavar="S",
        help="the time limit of each launch (default: %(default)g)",
    )
    where = group.add_mutually_exclusive_group()
    where.add_argument("--hosts", metavar="A,B", help="a rank on each host; A:2 puts two on A")
    where.add_argument(
        "--hostfile", type=arguments.path, metavar="FILE", help="the hosts, in mpirun's format"
    )
    group.add_argument(
        "--launcher", choices=LAUNCHERS, default="mpirun", help="default: %(default)s"
    )
    group.add_argument("--dry-run", action="store_true", help="print the commands and run none")
    add_slurm_options(parser)


def hosts_from(args: argparse.Namespace) -> tuple[str, ...]:
    if args.hostfile:
        return read_hostfile(args.hostfile)
    return () if args.hosts is None else parse_hosts(args.hosts)


def launch_from(args: argparse.Namespace, prefix: Path, env: Mapping[str, str]) -> Launch:
    """One rank for each host, or for each GPU or node of the allocation, and at least two."""
    return plan_launch(prefix, env, hosts=hosts_from(args), launcher=args.launcher, ranks=None)


def launch_words(args: argparse.Namespace) -> list[str]:
    """These options again, for the command that a batch job runs."""
    words = ["--python", str(args.python), "--timeout", f"{args.timeout:g}"]
    if hosts := hosts_from(args):
        words += ["--hosts", ",".join(hosts)]
    return [*words, "--launcher", args.launcher]
