"""ompibuild pack"""

import argparse
import shlex

from ompibuild.cli.arguments import add, add_prefix
from ompibuild.cli.context import Context
from ompibuild.prefix.packs import pack_install
from ompibuild.support.files import sha256_of
from ompibuild.support.values import path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_prefix(parser)
    add(parser, "--output FILE", "the pack to write", path, required=True)


def run(args: argparse.Namespace, context: Context) -> int:
    pack = pack_install(context.prefix(args.prefix), args.output, context.reporter)
    print(f"{sha256_of(pack.path)}  {pack.path}")
    context.reporter.note(
        f"Open MPI {pack.build.version}, {pack.path.stat().st_size / 1e6:.0f} MB\n"
        f"  install it: ompibuild install --from-pack {shlex.quote(pack.path.name)} --prefix DIR"
    )
    if not pack.build.relocatable:
        sites = pack.sites
        moves = sites.movable and sites.room > 1
        fits = f"a prefix of up to {sites.room} bytes" if moves else sites.now_at
        context.reporter.warn(
            f"an earlier ompibuild made this build, so the pack fits only {fits}",
            "for any prefix, build it again and pack that: ompibuild install --relocatable "
            f"--replace --recipe {shlex.quote(sites.now_at)}",
        )
    return 0
