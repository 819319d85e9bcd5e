"""ompibuild report: turn a run's logs into one HTML page."""

import argparse

from ompibuild.cli.arguments import add
from ompibuild.cli.context import Context
from ompibuild.support.values import path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    text = "the folder of a run or a watched job; a folder of runs stands for its latest"
    add(parser, "folder LOG_DIR", text, path)
    add(parser, "--output FILE.html", "the page", path, required=True)


def run(args: argparse.Namespace, context: Context) -> int:
    from ompibuild.report.page import write_report

    write_report(args.folder, args.output, context.env)
    print(args.output)
    return 0
