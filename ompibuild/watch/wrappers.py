"""The C source of the watched calls' wrappers, made from ranks/watch/calls.toml."""

from collections.abc import Iterator
from typing import NamedTuple

from ompibuild import ranks
from ompibuild.support.saved import table_beside

_ACCESS = {"in": "READS", "out": "WRITES", "both": "READS | WRITES", "unchecked": "UNCHECKED"}
_OF_A_BUFFER = ("count", "counts", "displs", "wide_displs", "type", "types")
# Fortran adds the error code, and the length of each string.
_MORE_IN_FORTRAN = 3


class WatchedCall(NamedTuple):
    name: str
    kind: str
    arguments: list[str]


def watched_calls() -> Iterator[WatchedCall]:
    folder = ranks.RANKS_FOLDER / "watch"
    for kind, rows in table_beside(str(folder / "calls.c"), "calls.toml").items():
        for names, text in rows.items():
            arguments = text.split()
            for listed in names.split():
                name = listed.removesuffix("+")
                yield WatchedCall(f"MPI_{name}", kind, arguments)
                if listed.endswith("+"):
                    info = ["_"] * (kind == "collective")
                    yield WatchedCall(f"MPI_I{name.lower()}", kind, [*arguments, "request"])
                    yield WatchedCall(f"MPI_{name}_init", kind, [*arguments, *info, "persistent"])


def wrappers_source() -> str:
    return "\n".join(['#include "wrappers.h"', *map(_wrappers_of, watched_calls())])


def _wrappers_of(call: WatchedCall) -> str:
    name, count = call.name, len(call.arguments)
    fortran = (f"{name.lower()}_", f"{name.lower()}_f08_")
    return "\n".join(
        [
            f"ROW({name}, {call.kind.upper()}, {_row(call)})",
            *(_wrapper(symbol, name, count, "watch_call") for symbol in (name, f"P{name}")),
            *(_wrapper(s, name, count + _MORE_IN_FORTRAN, "note_fortran_caller") for s in fortran),
        ]
    )


def _row(call: WatchedCall) -> str:
    buffers: list[dict[str, object]] = []
    fields = []
    for place, word in enumerate(call.arguments, 1):
        buffer_word, _, owner = word.partition("@")
        role, _, blocks = buffer_word.partition("*")
        if role in _ACCESS:
            more = {"blocks": blocks.upper() or "ONE", "owner": owner.upper() or "ALL"}
            buffers.append({"address": place, "access": _ACCESS[role], **more})
        elif role in _OF_A_BUFFER:
            for buffer in buffers:
                if not {"type", "types"} & buffer.keys():
                    buffer[role] = place
        elif role != "_":
            fields.append(f".{role} = {place}")
    for index, buffer in enumerate(buffers):
        fields += [f".buffers[{index}].{name} = {value}" for name, value in buffer.items()]
    return ", ".join(fields)


def _wrapper(symbol: str, name: str, count: int, handler: str) -> str:
    words = [f"a{index}" for index in range(count)]
    parameters = ", ".join(f"word {word}" for word in words) or "void"
    return f"WRAPPER({symbol}, {name}, {handler}, ({parameters}), {', '.join(words)})"
