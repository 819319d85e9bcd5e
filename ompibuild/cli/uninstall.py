"""ompibuild uninstall"""

import argparse

from ompibuild.build.prefix import Prefix
from ompibuild.build.removal import uninstall
from ompibuild.cli import arguments
from ompibuild.cli.context import Context


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--prefix", type=arguments.path, required=True, metavar="DIR", help="the install"
    )
    parser.add_argument("--sudo", action="store_true", help="use sudo to remove the files")


def run(args: argparse.Namespace, context: Context) -> int:
    result = uninstall(Prefix(args.prefix, context.env, args.sudo), context.reporter)
    print(f"removed {result.removed} files from {args.prefix}")
    for name in result.kept:
        print(f"kept, since it changed after the install: {args.prefix / name}")
    if result.replaced_files:
        print(f"kept, since --replace set them aside: the files in {result.replaced_files}")
    return 0
