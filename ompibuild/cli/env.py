"""ompibuild env"""

import argparse

from ompibuild.cli import arguments
from ompibuild.cli.context import Context
from ompibuild.cluster.variables import variables_for
from ompibuild.machine.modules import compare_with_build
from ompibuild.render.shell import SHELLS, shell_setup


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_prefix(parser)
    parser.add_argument(
        "--shell", choices=SHELLS, default="sh", help="the syntax (default: sh, as in bash and zsh)"
    )
    parser.epilog = (
        'Use: eval "$(ompibuild env)" in sh; eval "`ompibuild env --shell csh`" in csh; '
        "ompibuild env --shell fish | source in fish."
    )


def run(args: argparse.Namespace, context: Context) -> int:
    prefix = context.prefix(args.prefix)
    print(shell_setup(variables_for(prefix, context.env), args.shell), end="")
    if difference := compare_with_build(prefix, context.env):
        context.reporter.warn(difference.detail, difference.fix)
    return 0
