"""ompibuild module"""

import argparse
import shlex
from pathlib import Path

from ompibuild.cli import arguments
from ompibuild.cli.context import Context
from ompibuild.cluster.variables import variables_for
from ompibuild.files import claim_output, write_text
from ompibuild.machine.modules import MODULEFILE_MARKER, modules_needed
from ompibuild.manifest import read_manifest
from ompibuild.render.modulefile import FORMATS, modulefile


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_prefix(parser)
    parser.add_argument(
        "--format", choices=FORMATS, help="the language (default: lua for a FILE.lua, else tcl)"
    )
    parser.add_argument(
        "--output",
        type=arguments.path,
        required=True,
        metavar="FILE",
        help="the modulefile, such as ~/modules/openmpi/5.0.7-cuda.lua",
    )


def run(args: argparse.Namespace, context: Context) -> int:
    prefix, output = context.prefix(args.prefix), args.output
    format_by_name = "lua" if output.suffix == ".lua" else "tcl"
    file_format = args.format or format_by_name
    variables = variables_for(prefix, context.env)
    text = modulefile(variables, modules_needed(prefix), _summary(prefix), file_format)
    claim_output(output, MODULEFILE_MARKER.encode())
    write_text(output, text)
    print(f"wrote {output}")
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


def _summary(prefix: Path) -> str:
    if not (manifest := read_manifest(prefix)):
        return "Open MPI"
    cuda = manifest.build.toolkit.get("version", "")
    return f"Open MPI {manifest.build.version}, built with CUDA {cuda}".strip()
