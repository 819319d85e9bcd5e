"""Argument types and options that several commands share."""

import argparse
import math
from pathlib import Path

from ompibuild.files import absolute


def path(text: str) -> Path:
    """An absolute path. Expands ~, which shells leave alone in `--prefix=~/x`."""
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return absolute(text)


def positive_int(text: str) -> int:
    if not (text.isascii() and text.isdigit() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def seconds(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds above 0")
    return value


def add_prefix(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--prefix",
        type=path,
        metavar="DIR",
        help="the install (default: ompibuild's on PATH, else its last, else mpirun's)",
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")


def add_logging(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--log-dir", type=path, metavar="DIR", help="where each run gets a folder (default: logs)"
    )
    parser.add_argument("-v", "--verbose", action="store_true", help="show all that is logged")


def add_cache_dir(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cache-dir", type=path, metavar="DIR", help="the cache (default: ~/.cache/ompibuild)"
    )


def add_build_dir(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--build-dir", type=path, metavar="DIR", help="where build trees go (default: $TMPDIR)"
    )
