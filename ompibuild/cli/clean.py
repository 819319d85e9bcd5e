"""ompibuild clean"""

import argparse

from ompibuild.build.removal import clean
from ompibuild.cli import arguments
from ompibuild.cli.context import Context
from ompibuild.folders import cache_dir, scratch_dir


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_build_dir(parser)
    arguments.add_cache_dir(parser)
    parser.add_argument("--dry-run", action="store_true", help="only show what would go")


def run(args: argparse.Namespace, context: Context) -> int:
    env = context.env
    scratch, cache = scratch_dir(env, args.build_dir), args.cache_dir or cache_dir(env)
    total = 0
    for path, size in clean(scratch, cache, env, context.reporter, dry_run=args.dry_run):
        print(f"{size / 1e6:8.1f} MB  {path}")
        total += size
    print(f"{total / 1e6:8.1f} MB  {'would be freed' if args.dry_run else 'freed'}")
    return 0
