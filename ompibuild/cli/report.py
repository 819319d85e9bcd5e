"""ompibuild report: turn a run's logs into one HTML page."""

import argparse

from ompibuild.cli import arguments
from ompibuild.cli.context import Context


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        type=arguments.path,
        metavar="LOG_DIR",
        help="a run's folder, such as logs/latest; a folder of runs stands for its latest",
    )
    parser.add_argument(
        "--output", type=arguments.path, required=True, metavar="FILE.html", help="the page"
    )


def run(args: argparse.Namespace, context: Context) -> int:
    from ompibuild.render.report import write_report

    write_report(args.folder, args.output)
    print(args.output)
    return 0
