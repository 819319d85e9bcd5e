"""Modulefiles, in Lua for Lmod and in Tcl for both Lmod and Environment Modules."""

import re
from collections.abc import Sequence

from ompibuild.cluster.variables import Variable
from ompibuild.errors import UsageError
from ompibuild.machine.modules import MODULEFILE_MARKER, mpi_module_names
from ompibuild.render.templating import render


def _quote_lua(text: str) -> str:
    escaped = re.sub(r'(["\\])', r"\\\1", text)
    return '"' + re.sub(r"[\x00-\x1f]", lambda match: f"\\{ord(match[0]):03d}", escaped) + '"'


def _quote_tcl(text: str) -> str:
    if re.fullmatch(r"[\w./+-]+", text, re.ASCII):
        return text
    # Lmod turns Tcl into Lua without escaping these, so they would end up as code.
    if re.search(r'["\\\x00-\x1f]|]===]', text):
        raise UsageError(
            f"Lmod cannot read {text!r} from a Tcl modulefile",
            fix="write a Lua one, or give as --prefix a link with no double quote or backslash",
        )
    escaped = re.sub(r"([$\[\]{}])", r"\\\1", text)
    # Lmod reads Tcl as Latin-1 whatever the locale.
    return '"' + re.sub("[\x80-\uffff]", lambda match: f"\\u{ord(match[0]):04x}", escaped) + '"'


_QUOTES = {"lua": _quote_lua, "tcl": _quote_tcl}
FORMATS = tuple(_QUOTES)


def modulefile(
    variables: Sequence[Variable], needs: Sequence[str], summary: str, file_format: str
) -> str:
    """`needs` are the modules to load with it, in order."""
    return render(
        f"module.{file_format}.j2",
        marker=MODULEFILE_MARKER,
        variables=variables,
        needs=needs,
        conflicts=mpi_module_names(),
        summary=summary,
        quote=_QUOTES[file_format],
    )
