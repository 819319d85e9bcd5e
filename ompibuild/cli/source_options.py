"""The options that say which source to build, shared by install and fetch."""

import argparse

from ompibuild.source.releases import SUPPORTED
from ompibuild.source.request import SOURCES, SourceRequest


def add_source_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("source")
    group.add_argument(
        "--version", metavar="V", help=f"Open MPI {SUPPORTED} (default: the newest known)"
    )
    group.add_argument(
        "--tarball", metavar="FILE|URL", help="build this .tar.gz, .tar.bz2 or .tar.xz"
    )
    group.add_argument("--sha256", metavar="HEX", help="the hash that the tarball must have")
    group.add_argument(
        "--source",
        choices=SOURCES,
        default="auto",
        help="where releases come from (default: auto, which is upstream, else Debian's archive)",
    )
    group.add_argument(
        "--mirror",
        metavar="URL",
        help="a server or folder in place of upstream's; with --source debian, in place of apt's",
    )
    group.add_argument("--offline", action="store_true", help="open no connection; use the cache")


def source_request(args: argparse.Namespace) -> SourceRequest:
    return SourceRequest(
        version=args.version,
        tarball=args.tarball,
        sha256=args.sha256,
        source=args.source,
        mirror=args.mirror,
        offline=args.offline,
    )
