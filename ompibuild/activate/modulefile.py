"""Modulefiles, in Lua for Lmod and in Tcl for both Lmod and Environment Modules."""

import re
from collections.abc import Mapping
from pathlib import Path

from ompibuild.activate.variables import variables_for
from ompibuild.errors import UsageError
from ompibuild.machine.modules import MODULEFILE_MARKER, modules_for_users, mpi_module_names
from ompibuild.prefix.transaction import make_folders
from ompibuild.records.manifest import WRAPPER_PATH, read_manifest
from ompibuild.support.files import claim_output, write_text
from ompibuild.support.templating import render


def _quote_lua(text: str) -> str:
    escaped = re.sub(r'(["\\])', r"\\\1", text)
    return '"' + re.sub(r"[\x00-\x1f]", lambda match: f"\\{ord(match[0]):03d}", escaped) + '"'


def _quote_tcl(text: str) -> str:
    if re.fullmatch(r"[\w./+-]+", text, re.ASCII):
        return text
    # Lmod turns Tcl into Lua without escaping these, so they would end up as code.
    if re.search(r'["\\\x00-\x1f]|]===]', text):
        fix = "write a Lua one, or give as --prefix a link with no double quote or backslash"
        raise UsageError(f"Lmod cannot read {text!r} from a Tcl modulefile", fix=fix)
    escaped = re.sub(r"([$\[\]{}])", r"\\\1", text)
    # Lmod reads Tcl as Latin-1 whatever the locale.
    return '"' + re.sub("[\x80-\uffff]", lambda match: f"\\u{ord(match[0]):04x}", escaped) + '"'


_QUOTES = {"lua": _quote_lua, "tcl": _quote_tcl}
FORMATS = tuple(_QUOTES)
_WRAPPER_ADVICE = (
    "To give each rank a GPU before MPI starts, run programs through ompibuild-rank:",
    "  mpirun -n 2 ompibuild-rank PROGRAM",
    "  srun --mpi=pmix ompibuild-rank PROGRAM",
    "With --own-gpu before PROGRAM, GPU 0 is another GPU for each rank of a node.",
)


def write_modulefile(prefix: Path, output: Path, file_format: str, env: Mapping[str, str]) -> None:
    text = render(
        __file__,
        f"module.{file_format}.j2",
        marker=MODULEFILE_MARKER,
        variables=variables_for(prefix, env),
        advice=_WRAPPER_ADVICE if (prefix / WRAPPER_PATH).is_file() else (),  # for `module help`
        needs=modules_for_users(prefix),  # to load with it, in order
        summary=_summary(prefix),
        conflicts=mpi_module_names(),
        quote=_QUOTES[file_format],
    )
    make_folders(output.parent)
    claim_output(output, MODULEFILE_MARKER.encode())
    write_text(output, text)


def _summary(prefix: Path) -> str:
    if not (manifest := read_manifest(prefix)):
        return "Open MPI"
    cuda = manifest.build.toolkit.get("version", "")
    return f"Open MPI {manifest.build.version}, built with CUDA {cuda}".strip()
