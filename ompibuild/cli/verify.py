"""`ompibuild verify`: prove that an Open MPI moves GPU buffers."""

import argparse

from ompibuild import api
from ompibuild.cli.arguments import add, add_json, add_logging, add_prefix
from ompibuild.cli.context import Context
from ompibuild.cli.launch_options import add_launch_options, print_dry_run
from ompibuild.cli.nodes_screen import print_nodes, with_every_change
from ompibuild.cli.verify_screen import print_report
from ompibuild.errors import describe_error
from ompibuild.support.values import path, positive_int, seconds
from ompibuild.verification.options import DEFAULT_DEADLINE_SECONDS, DEFAULT_MAX_JOBS
from ompibuild.verification.report import Interrupted, VerifyReport


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_prefix(parser)
    group = parser.add_argument_group("what to check")
    add(group, "--host-only", "only what needs no GPU")
    add(group, "--quick", "move and check a buffer on each GPU of this node, and no more")
    add(group, "--all-pairs", "check and time every pair of ranks")
    text = "check a ring of N ranks (default: one for each host or allocated GPU, at least 2)"
    add(group, "--ranks N", text)
    add(group, "--binary APP", "audit this program too, unrun")
    group = parser.add_argument_group("when to fail")
    add(group, "--strict", "fail on any warning")
    text = "say what changed since this verify.json; --strict then fails only on what got worse"
    add(group, "--baseline FILE", text, path)
    group = parser.add_argument_group("output")
    add(group, "--details", "show every check and every call, also those that passed")
    add_json(group)
    add(group, "--junit FILE", "write the result as JUnit XML", path)
    add(group, "--prometheus FILE", "write the result as a .prom file for node_exporter", path)
    add_logging(group)
    add_launch_options(parser)
    group = parser.add_argument_group("every node of a cluster")
    text = "check each of --hosts by itself, over ssh; with --slurm, in a job on each node"
    add(group, "--each-node", text)
    text = f"how many jobs or logins there may be at a time (default: {DEFAULT_MAX_JOBS})"
    add(group, "--max-jobs N", text, positive_int)
    text = f"give up on the remaining nodes after S seconds (default: {DEFAULT_DEADLINE_SECONDS:g})"
    add(group, "--deadline S", text, seconds)


def run(args: argparse.Namespace, context: Context) -> int:
    ending = {}
    try:
        report = api.verify(**context.keywords(args))
    except Interrupted as stop:
        report, ending = stop.report, {"error": describe_error(stop)}
    if args.dry_run:
        untried = {"verdict": report.verdict, "checks": report.checks}
        print_dry_run(report.commands, report.script, context, untried if args.json else None)
    elif args.json:
        context.print_json({**report.to_json(), "log": report.log, **ending})
    else:
        _print_screen(report, context, args)
    return report.exit_code


def _print_screen(report: VerifyReport, context: Context, args: argparse.Namespace) -> None:
    shown, note = with_every_change(report) if args.details else report, context.reporter.note
    if report.nodes:
        print_nodes(shown, context, details=args.details)
    else:
        print_report(shown, context, details=args.details, quick=args.quick)
    for check in report.checks:
        if check.status == "pass" and check.fix and report.verdict != "fail":
            note(f"before your own jobs: {check.fix}")
    if report.log and report.nodes:
        note(f"each node's logs: {report.log.parent / 'nodes'}")
    elif report.log:
        note(f"log: {report.log}")
    if not args.details:
        more = "a row for each node" if report.nodes else "every check and every call"
        note(f"--details shows {more}")
