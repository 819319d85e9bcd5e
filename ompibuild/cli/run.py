"""ompibuild run: become the launcher, so that input, signals and the exit code are its own."""

import argparse
import os
import signal
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from ompibuild.cli.arguments import add, add_cache_dir, add_log_dir, add_mps, add_prefix
from ompibuild.cli.context import Context
from ompibuild.errors import UsageError, did_you_mean
from ompibuild.launch.mps import mps_settings, with_mps_by_hand
from ompibuild.launch.options import LAUNCHERS
from ompibuild.running.launch_line import Option, Program, option_names, split_programs
from ompibuild.running.plan import RunPlan, plan_run
from ompibuild.running.preload import WATCH, library_for
from ompibuild.running.under_mps import run_under_mps
from ompibuild.support.folders import cache_dir
from ompibuild.support.process import Command, shell_line
from ompibuild.support.values import positive_int

_FOR_THE_JOB_WITH_VALUE = ("cache-dir", "log-dir", "launcher")
_OURS_WITH_VALUE = ("prefix", "n", "np", *_FOR_THE_JOB_WITH_VALUE)
_FOR_THE_WHOLE_JOB = ("watch", "no-context", "own-gpu", "mps", "dry-run", *_FOR_THE_JOB_WITH_VALUE)
_OURS = (*_OURS_WITH_VALUE, *_FOR_THE_WHOLE_JOB, "h", "help")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s [options] [LAUNCHER'S OPTIONS] -- PROGRAM ... [: [OPTIONS] PROGRAM ...]"
    )
    add_prefix(parser)
    text = "how many ranks (default: 2; in a job, one for each slot, or in Slurm each GPU or node)"
    add(parser, "-n -np N", text, positive_int, dest="ranks")
    text = "any option not listed here goes to it (default: %(default)s)"
    add(parser, "--launcher", text, choices=LAUNCHERS, default="mpirun")
    add(parser, "--watch", "afterwards, say what made the job slow, wrong or stuck, by source line")
    add(parser, "--no-context", "make no CUDA context when MPI starts")
    add(parser, "--own-gpu", "make GPU 0 another GPU for each rank of a node; all stay visible")
    add_mps(parser)
    add_cache_dir(parser)
    add_log_dir(parser)
    add(parser, "--dry-run", "print the launcher's command only")


def separate(words: Sequence[str]) -> tuple[list[str], dict[str, list[Program]]]:
    """The words that are for our parser, and the rest of the line as `programs`."""
    launcher = "srun"
    first, *others = split_programs(words, launcher, _OURS_WITH_VALUE)
    if not any(option.values == ("srun",) for option in first.named(["launcher"])):
        launcher = "mpirun"
        first, *others = split_programs(words, launcher, _OURS_WITH_VALUE)
    known = option_names(launcher, "takes_value") | option_names(launcher, "placement")

    def is_ours(option: Option) -> bool:
        """A near miss too, so that the parser can name what was meant."""
        name = option.name
        if name in ("n", "np") and option.words[0].startswith("--"):  # mpirun's spellings
            return False
        return name in _OURS or (
            len(name) > 3 and name not in known and bool(did_you_mean(name, _OURS))
        )

    ours = list(filter(is_ours, first.options))
    own_words = [word for option in ours for word in option.words]
    return own_words, {"programs": [first.without(ours), *others]}


def run(args: argparse.Namespace, context: Context) -> int:
    env, (first, *others) = context.env, args.programs
    for late in (option for program in others for option in program.named(_FOR_THE_WHOLE_JOB)):
        message = f"{late.words[0]} holds for all programs, so it cannot stand after a colon"
        raise UsageError(message, fix="put it before the first program")
    if args.ranks:
        count = Option("n", (str(args.ranks),), ("-n", str(args.ranks)))
        first = replace(first, options=(count, *first.options))
    cache = args.cache_dir or cache_dir(env)
    plan = plan_run(
        args.prefix,
        [first, *others],
        env,
        context.reporter,
        launcher=args.launcher,
        library_cache=None if args.no_context else cache,
        own_gpu=args.own_gpu,
        dry_run=args.dry_run,
    )
    if args.watch:
        from ompibuild.records.runlog import log_folder
        from ompibuild.running.watched import with_watch

        library = library_for(WATCH, plan.launch.prefix, cache, env, dry_run=args.dry_run)
        log_dir = log_folder(args.log_dir, env)
        if not args.dry_run:
            return _watch(plan, library, log_dir, context, mps=args.mps)
        plan = with_watch(plan, library, log_dir / "DATE-run")
    if args.dry_run:
        lines = [str(plan.command(env))]
        if args.mps:
            settings = mps_settings(plan.launch.prefix, env, plan.option_words)
            lines = with_mps_by_hand(lines, settings)
        print(*lines, sep="\n")
        return 0
    if args.mps:
        return run_under_mps(plan, env, context.reporter)
    return _become(plan.command(env), env)


def _watch(plan: RunPlan, library: Path, log_dir: Path, context: Context, *, mps: bool) -> int:
    from ompibuild.cli.watch_screen import print_watch
    from ompibuild.running.watched import run_watched

    watched = run_watched(plan, library, log_dir, context.env, context.reporter, mps=mps)
    if watched.summary:
        print(file=sys.stderr)
        print_watch(watched.summary, sys.stderr)
        report = shell_line(["ompibuild", "report", watched.folder, "--output", "job.html"])
        context.reporter.note(f"\nthe whole of it, as a page: {report}")
    return watched.exit_code


def _become(command: Command, env: Mapping[str, str]) -> NoReturn:
    # Python ignores these two, and exec would hand that on.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execvpe(command.argv[0], [str(word) for word in command.argv], command.environment(env))
