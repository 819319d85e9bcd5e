"""ompibuild env"""

import argparse

from ompibuild.activate.dotenv import dotenv_lines
from ompibuild.activate.shell import SHELLS, shell_setup
from ompibuild.activate.variables import variables_for
from ompibuild.cli.arguments import add, add_prefix
from ompibuild.cli.context import Context
from ompibuild.machine.modules import compare_with_build
from ompibuild.openmpi.lacking import without_cuda, without_fortran


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_prefix(parser)
    text = "the syntax (default: sh, as in bash and zsh); dotenv is for $GITHUB_ENV and --env-file"
    add(parser, "--shell", text, choices=(*SHELLS, "dotenv"), default="sh")


def run(args: argparse.Namespace, context: Context) -> int:
    prefix = context.prefix(args.prefix)
    variables = variables_for(prefix, context.env)
    if args.shell == "dotenv":
        print(dotenv_lines(variables, context.env), end="")
    else:
        print(shell_setup(variables, args.shell), end="")
    judges = (compare_with_build, without_cuda, without_fortran)
    context.reporter.warn_of(*(judge(prefix, context.env) for judge in judges))
    return 0
