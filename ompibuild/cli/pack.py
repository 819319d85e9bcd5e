"""ompibuild pack"""

import argparse
import shlex

from ompibuild.build.packs import pack_install
from ompibuild.cli import arguments
from ompibuild.cli.context import Context
from ompibuild.files import sha256_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_prefix(parser)
    parser.add_argument(
        "--output", type=arguments.path, required=True, metavar="FILE", help="the pack to write"
    )


def run(args: argparse.Namespace, context: Context) -> int:
    pack = pack_install(context.prefix(args.prefix), args.output, context.reporter)
    print(f"{sha256_of(pack.path)}  {pack.path}")
    room = (
        f"of up to {pack.sites.room} bytes" if pack.sites.movable else f"{pack.sites.now_at} only"
    )
    context.reporter.note(
        f"Open MPI {pack.build.version}, {pack.path.stat().st_size / 1e6:.0f} MB, "
        f"for a prefix {room}\n"
        f"  install it: ompibuild install --from-pack {shlex.quote(pack.path.name)} --prefix DIR"
    )
    return 0
