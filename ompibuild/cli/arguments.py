"""Options that several commands share."""

import argparse
from collections.abc import Callable
from typing import Any

from ompibuild.openmpi.series import supported_releases
from ompibuild.source.releases import default_version
from ompibuild.source.request import SOURCES
from ompibuild.support.values import path


def add(
    parser: "argparse._ActionsContainer",
    usage: str,
    text: str,
    kind: Callable[[str], Any] = str,
    **more: Any,
) -> None:
    """Declare an argument as --help shows it: "--json", "-j --jobs N", or "folder DIR"."""
    *names, last = usage.split()
    if last.startswith("-") and "choices" not in more:
        parser.add_argument(*names, last, action="store_true", help=text)
    elif last.startswith("-"):
        parser.add_argument(last, help=text, **more)
    else:
        parser.add_argument(*names, metavar=last, type=kind, help=text, **more)


def add_prefix(parser: argparse.ArgumentParser) -> None:
    text = "the install (default: $OMPIBUILD_PREFIX, else ours on PATH, the site's, or the last)"
    add(parser, "--prefix DIR", text, path)


def add_json(parser: "argparse._ActionsContainer") -> None:
    add(parser, "--json", "print the result as one JSON object")


def add_log_dir(parser: "argparse._ActionsContainer") -> None:
    add(parser, "--log-dir DIR", "where each run gets a folder (default: logs)", path)


def add_logging(parser: "argparse._ActionsContainer") -> None:
    add_log_dir(parser)
    add(parser, "-v --verbose", "show all that is logged")


def add_mps(parser: argparse.ArgumentParser) -> None:
    add(parser, "--mps", "let ranks on one GPU work at the same time, through NVIDIA's MPS")


def add_cache_dir(parser: argparse.ArgumentParser) -> None:
    add(parser, "--cache-dir DIR", "the cache (default: ~/.cache/ompibuild)", path)


def add_build_dir(parser: argparse.ArgumentParser) -> None:
    add(parser, "--build-dir DIR", "where build trees go (default: $TMPDIR)", path)


def add_source_options(parser: argparse.ArgumentParser) -> "argparse._ArgumentGroup":
    group = parser.add_argument_group("source")
    add(group, "--version V", f"Open MPI {supported_releases()} (default: {default_version()})")
    add(group, "--tarball FILE|URL", "build this .tar.gz, .tar.bz2 or .tar.xz")
    add(group, "--sha256 HEX", "the hash that the tarball must have")
    text = "where releases come from (default: auto, which is upstream, else Debian's archive)"
    add(group, "--source", text, choices=SOURCES, default="auto")
    text = "a server or folder in place of upstream's; with --source debian, in place of apt's"
    add(group, "--mirror URL", text)
    text = "the conda channel of the prebuilt UCX or UCC (default: conda-forge)"
    add(group, "--channel NAME|URL|DIR", text)
    add(group, "--offline", "open no connection; use the cache")
    return group
