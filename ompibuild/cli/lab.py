"""ompibuild lab: copy the teaching lab to a folder."""

import argparse
import shlex
from pathlib import Path

from ompibuild.cli.arguments import add
from ompibuild.cli.context import Context
from ompibuild.cli.settings import read_settings
from ompibuild.lab import copy_lab
from ompibuild.records.installs import FIX_IN_A_CLASS, install_on_path, known_prefixes, named_prefix
from ompibuild.support.values import path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    text = "where the lab goes; a file that is already there is never overwritten"
    add(parser, "folder DIR", text, path)
    text = "also write the solutions, the answers, each lesson's duration and a GPU's outputs"
    add(parser, "--teacher", text)


def run(args: argparse.Namespace, context: Context) -> int:
    copied = copy_lab(args.folder, teacher=args.teacher)
    already = len(copied.same) + len(copied.kept)
    print(
        f"The lab is in {args.folder}: {len(copied.written)} file(s) written"
        + (f", {already} already there" if already else "")
    )
    for name in copied.kept:
        print(f"kept your {name}, which differs from the lab's; move it away to get a new one")
    if copied.for_the_teacher:
        names = ", ".join(map(str, copied.for_the_teacher))
        context.reporter.warn(
            f"this folder already holds solutions or answers: {names}",
            "for a copy to hand out, name a new folder",
        )
    if args.teacher:
        print("It holds the solutions and the answers. Your notes are in teacher/README.md.")
    _print_first_steps(args.folder, context, teacher=args.teacher)
    return 0


def _print_first_steps(folder: Path, context: Context, *, teacher: bool) -> None:
    env = context.env
    steps = [f"cd {shlex.quote(str(folder))}", "make -j8", "ompibuild run -n 2 -- build/hello_mpi"]
    if not install_on_path(env):
        site_has_one = read_settings(env, ["prefix"], context.reporter)
        if named_prefix(env) or known_prefixes(env) or site_has_one:
            steps.insert(1, 'eval "$(ompibuild env)"')
        else:
            fix = (
                "load its module, or make one with ompibuild install" if teacher else FIX_IN_A_CLASS
            )
            print(f"\nThe lab's Open MPI is not on your PATH yet: {fix}.")
    print("\nStart with README.md there, or:", *steps, sep="\n  ")
