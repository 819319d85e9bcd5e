"""ompibuild module"""

import argparse
import shlex

from ompibuild.activate.commands import out_of_others_reach
from ompibuild.activate.modulefile import FORMATS, write_modulefile
from ompibuild.cli.arguments import add, add_prefix
from ompibuild.cli.context import Context
from ompibuild.openmpi.lacking import without_cuda, without_fortran
from ompibuild.support.values import path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_prefix(parser)
    add(parser, "--format", "the language (default: lua for a FILE.lua, else tcl)", choices=FORMATS)
    text = "the modulefile, such as ~/modules/openmpi/5.0.10-cuda.lua"
    add(parser, "--output FILE", text, path, required=True)


def run(args: argparse.Namespace, context: Context) -> int:
    prefix, output = context.prefix(args.prefix), args.output
    format_by_name = "lua" if output.suffix == ".lua" else "tcl"
    file_format = args.format or format_by_name
    write_modulefile(prefix, output, file_format, context.env)
    print(f"wrote {output}")
    context.reporter.warn_of(
        without_cuda(prefix, context.env),
        without_fortran(prefix, context.env),
        out_of_others_reach(prefix),
    )
    if file_format == format_by_name:
        name = f"{output.parent.name}/{output.name.removesuffix('.lua')}"
        folder = str(output.parent.parent)
        print(f"load it with: module use {shlex.quote(folder)}; module load {shlex.quote(name)}")
    else:
        context.reporter.warn(
            f"under this name, `module` will read the file as {format_by_name} and not load it",
            "end a Lua modulefile's name in .lua, and no other",
        )
    return 0
