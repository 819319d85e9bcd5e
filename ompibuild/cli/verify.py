"""`ompibuild verify`: prove that an Open MPI moves GPU buffers."""

import argparse
import itertools
from dataclasses import replace
from pathlib import Path

from ompibuild.checks.binary import require_program
from ompibuild.checks.dry_run import planned_commands
from ompibuild.checks.ladder import LESSON, keep_report, prepare, run_ladder
from ompibuild.checks.options import VerifyOptions
from ompibuild.checks.report import VerifyReport
from ompibuild.cli import arguments
from ompibuild.cli.context import Context
from ompibuild.cli.launch_options import add_launch_options, hosts_from, launch_words
from ompibuild.cli.slurm_options import run_in_batch_job, wants_batch_job
from ompibuild.errors import OmpibuildError
from ompibuild.outcome import Check
from ompibuild.runlog import RunLog

_UNTRIED = {"verdict": "unproven", "checks": [], "exit_code": 0}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_prefix(parser)
    parser.add_argument("--host-only", action="store_true", help="only what needs no GPU")
    parser.add_argument(
        "--binary", type=arguments.path, metavar="APP", help="audit this program too, unrun"
    )
    parser.add_argument(
        "--ranks",
        type=arguments.positive_int,
        metavar="N",
        help="check a ring of N ranks (default: one for each host or allocated GPU, at least 2)",
    )
    arguments.add_json(parser)
    arguments.add_logging(parser)
    add_launch_options(parser)


def run(args: argparse.Namespace, context: Context) -> int:
    options = VerifyOptions(
        prefix=context.prefix(args.prefix),
        host_only=args.host_only,
        python=args.python,
        binary=args.binary,
        timeout=args.timeout,
        hosts=hosts_from(args),
        launcher=args.launcher,
        ranks=args.ranks,
    )
    logs = args.log_dir or Path("logs")
    if wants_batch_job(args, context.env):
        return _run_in_job(args, options, logs, context)
    if args.dry_run:
        commands = list(map(str, planned_commands(options, context.env, logs.absolute() / "ranks")))
        if args.json:
            context.print_json({**_UNTRIED, "commands": commands})
        else:
            print(*commands, sep="\n")
        return 0
    prepare(options, context.env)
    with RunLog(logs, "verify", context.reporter) as run_log:
        report = run_ladder(options, context.env, run_log)
        run_log.record(prefix=options.prefix, exit_code=report.exit_code)
    return _show(report, run_log.folder / f"{LESSON.name}.out", args, context)


def _inner_words(args: argparse.Namespace, options: VerifyOptions, logs: Path) -> list[str]:
    words = ["verify", "--prefix", str(options.prefix), "--log-dir", str(logs)]
    words += ["--host-only"] if options.host_only else []
    words += ["--binary", str(options.binary)] if options.binary else []
    words += ["--ranks", str(options.ranks)] if options.ranks else []
    return [*words, *launch_words(args)]


def _run_in_job(
    args: argparse.Namespace, options: VerifyOptions, logs: Path, context: Context
) -> int:
    if options.binary:
        require_program(options.binary)
    if args.dry_run:
        words = _inner_words(args, options, logs.absolute())
        run_in_batch_job(args, context, options.prefix, words, None)
        return 0
    with RunLog(logs, "verify", context.reporter) as run_log:
        job_logs = run_log.folder / "job"
        words = _inner_words(args, options, job_logs)
        answer = run_in_batch_job(args, context, options.prefix, words, run_log)
        assert answer is not None
        if error := answer.get("error"):
            failure = OmpibuildError(error["message"], evidence=error["evidence"], fix=error["fix"])
            failure.exit_code = answer["exit_code"]
            raise failure
        report = VerifyReport.from_json(answer)
        keep_report(report, run_log)
        run_log.record(prefix=options.prefix, exit_code=report.exit_code)
    return _show(report, job_logs / "latest" / f"{LESSON.name}.out", args, context)


def _show(report: VerifyReport, log: Path, args: argparse.Namespace, context: Context) -> int:
    if args.json:
        context.print_json({**report.to_json(), "log": log})
    else:
        print_report(report, context)
        context.reporter.note(f"log: {log}")
    return report.exit_code


def print_report(report: VerifyReport, context: Context) -> None:
    context.print_checks(_folded(report.checks))
    if len(report.ranks) > 2 or len({rank["host"] for rank in report.ranks}) > 1:
        print()
        context.print_table(
            ("rank", "host", "GPU", "driver", "libraries"),
            (
                (
                    rank["rank"],
                    rank["host"],
                    f"{rank['gpu']} {rank['gpu_bus']}".strip() or "-",
                    rank["driver"] or rank["driver_cuda"] or "-",
                    " ".join(rank["libraries"].values()),
                )
                for rank in report.ranks
            ),
        )
    print(f"\nverdict: {report.verdict} ({report.summary})", flush=True)


def _folded(checks: list[Check]) -> list[Check]:
    """A run of checks that were skipped for one reason takes one row."""
    rows = []
    for _, group in itertools.groupby(checks, lambda check: (check.status, check.detail)):
        first, *rest = group
        more = f" (and {len(rest)} more, up to {rest[-1].id})" if rest else ""
        rows.append(replace(first, detail=first.detail + more))
    return rows
