"""ompibuild bench: latency and bandwidth between two ranks."""

import argparse
import re
from pathlib import Path

from ompibuild.bench import plan
from ompibuild.bench.columns import columns_text
from ompibuild.bench.measure import run_bench
from ompibuild.bench.picture import check_picture, write_picture
from ompibuild.bench.result import BenchResult
from ompibuild.cli import arguments
from ompibuild.cli.context import Context
from ompibuild.cli.launch_options import add_launch_options, launch_from, launch_words
from ompibuild.cli.slurm_options import run_in_batch_job, wants_batch_job
from ompibuild.runlog import RunLog


def _size(text: str) -> int:
    if not (match := re.fullmatch(r"([1-9][0-9]{0,11}) ?([KMG]?)(?:I?B)?", text.upper())):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size, such as 512, 64K or 256M")
    return int(match[1]) << {"": 0, "K": 10, "M": 20, "G": 30}[match[2]]


def _kinds(text: str) -> tuple[str, ...]:
    named = {word.strip() for word in text.lower().split(",")}
    if not named <= set(plan.KINDS):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list out of {','.join(plan.KINDS)}")
    return tuple(kind for kind in plan.KINDS if kind in named)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_prefix(parser)
    which = parser.add_mutually_exclusive_group().add_argument
    which(
        "--buffers",
        type=_kinds,
        default=plan.KINDS,
        metavar="KINDS",
        help=f"what to measure (default: {','.join(plan.KINDS)})",
    )
    which("--host-only", action="store_true", help="the same as --buffers host")
    add = parser.add_argument
    add("--min-size", type=_size, default=1, metavar="SIZE", help="the first size (default: 1)")
    add("--max-size", type=_size, metavar="SIZE", help="the last size, up to 256M (default: 4M)")
    add(
        "--sample-time",
        type=arguments.seconds,
        default=plan.DEFAULT_SAMPLE_SECONDS,
        metavar="S",
        help="how long to time each size of each test (default: %(default)g)",
    )
    add("--plot", type=arguments.path, metavar="FILE", help="draw the result, as .png or .svg")
    arguments.add_json(parser)
    arguments.add_logging(parser)
    add_launch_options(parser)


def run(args: argparse.Namespace, context: Context) -> int:
    args.buffers = ("host",) if args.host_only else args.buffers
    args.host_only = args.buffers == ("host",)  # a batch job then asks for no GPU
    largest = args.max_size or max(args.min_size, plan.DEFAULT_MAX_SIZE)
    sizes = plan.sizes_between(args.min_size, largest)
    if args.plot:
        check_picture(args.plot)
    prefix = context.prefix(args.prefix)
    logs = (args.log_dir or Path("logs")).absolute()
    chosen = None if wants_batch_job(args, context.env) else _plan(args, prefix, sizes, context)
    if args.dry_run:
        if chosen:
            _print_commands(chosen, logs, args, context)
        else:
            run_in_batch_job(args, context, prefix, _job_words(args, prefix, sizes, logs), None)
        return 0
    with RunLog(logs, "bench", context.reporter) as run_log:
        run_log.record(prefix=prefix)
        if chosen:
            result = run_bench(chosen, context.env, run_log)
        else:
            words = _job_words(args, prefix, sizes, run_log.folder / "job")
            answer = run_in_batch_job(args, context, prefix, words, run_log)
            assert answer is not None
            result = BenchResult.from_json(answer)
        run_log.record(bench=result.to_json(), exit_code=result.exit_code)
    _show(result, run_log.folder, args, context)
    return result.exit_code


def _plan(
    args: argparse.Namespace, prefix: Path, sizes: tuple[int, ...], context: Context
) -> plan.BenchPlan:
    launch = launch_from(args, prefix, context.env)
    if launch.ranks > 2:
        context.reporter.note(f"bench measures between the first two of the {launch.ranks} ranks")
    pair = plan.first_two_ranks(launch)
    return plan.BenchPlan(pair, args.python, args.timeout, args.buffers, sizes, args.sample_time)


def _print_commands(
    chosen: plan.BenchPlan, logs: Path, args: argparse.Namespace, context: Context
) -> None:
    commands = [str(command) for command in chosen.commands(logs / "ranks", context.env)]
    if args.json:
        context.print_json({"exit_code": 0, "commands": commands})
    else:
        print(*commands, sep="\n")


def _job_words(
    args: argparse.Namespace, prefix: Path, sizes: tuple[int, ...], logs: Path
) -> list[str]:
    options = {
        "--prefix": prefix,
        "--log-dir": logs,
        "--buffers": ",".join(args.buffers),
        "--min-size": sizes[0],
        "--max-size": sizes[-1],
        "--sample-time": args.sample_time,
    }
    return ["bench", *(str(word) for pair in options.items() for word in pair), *launch_words(args)]


def _show(result: BenchResult, logs: Path, args: argparse.Namespace, context: Context) -> None:
    drawn = args.plot and result.latency
    if not args.json:
        if result.latency:
            print(columns_text(result), end="\n\n\n")
        context.print_checks(result.checks)
    # Before the JSON, because a failure prints one of its own. run.json has the figures by now.
    if drawn:
        write_picture(result, args.plot)
        context.reporter.note(f"plot: {args.plot}")
    if args.json:
        context.print_json({**result.to_json(), "log": logs, "plot": args.plot if drawn else None})
    context.reporter.note(f"logs: {logs}")
