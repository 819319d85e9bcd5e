"""ompibuild run: become mpirun, so that input, signals and the exit code need no passing on."""

import argparse
import os
import signal
from collections.abc import Mapping
from pathlib import Path
from typing import NoReturn

from ompibuild.checks.commands import Command
from ompibuild.checks.launch import Launch, plan_launch
from ompibuild.cli import arguments
from ompibuild.cli.context import Context
from ompibuild.errors import OmpibuildError, UsageError
from ompibuild.folders import cache_dir
from ompibuild.machine.modules import compare_with_build
from ompibuild.running.plan import find_program, plan_run
from ompibuild.running.preload import library_path, obtain_library


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] -- PROGRAM [ARGUMENT ...]"
    arguments.add_prefix(parser)
    parser.add_argument(
        "-n",
        "-np",
        dest="ranks",
        type=arguments.positive_int,
        metavar="N",
        help="how many ranks (default: 2, or one for each GPU or node of a Slurm allocation)",
    )
    parser.add_argument(
        "--no-context", action="store_true", help="do not make a CUDA context when MPI starts"
    )
    arguments.add_cache_dir(parser)
    parser.add_argument("--dry-run", action="store_true", help="print the mpirun command only")
    parser.add_argument(
        "program", nargs=argparse.REMAINDER, metavar="PROGRAM", help="what each rank runs"
    )


def run(args: argparse.Namespace, context: Context) -> int:
    env = context.env
    program = args.program[1:] if args.program[:1] == ["--"] else args.program
    if not program:
        raise UsageError("name the program to run", fix="ompibuild run -n 2 -- PROGRAM")
    program = [find_program(program[0], env), *program[1:]]
    prefix = context.prefix(args.prefix)
    if differing := compare_with_build(prefix, env):
        context.reporter.warn(differing.detail, differing.fix)
    if args.ranks:
        launch = Launch(prefix, args.ranks)
    else:
        launch = plan_launch(prefix, env, hosts=(), launcher="mpirun", ranks=None)
    command = plan_run(launch, program, None if args.no_context else _library(args, context), env)
    if args.dry_run:
        print(command)
        return 0
    return _become(command, env)


def _library(args: argparse.Namespace, context: Context) -> Path | None:
    """None, with a warning, where it cannot be had: the program is still right without it."""
    cache = args.cache_dir or cache_dir(context.env)
    try:
        return library_path(cache) if args.dry_run else obtain_library(cache, context.env)
    except OmpibuildError as error:
        lines = [f"GPU messages may take the slow path: {error.message}", *error.evidence]
        context.reporter.warn("\n  ".join(lines), f"{error.fix}; --no-context ends this warning")
        return None


def _become(command: Command, env: Mapping[str, str]) -> NoReturn:
    # Python ignores these two, and exec would hand that on.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execve(command.argv[0], [str(word) for word in command.argv], {**env, **command.assignments})
