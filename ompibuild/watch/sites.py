"""Turn the places in the records into FILE:LINE."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ompibuild.records.rank_watch import Place
from ompibuild.support import process

_SECONDS = 120
_ADDRESSES_AT_ONCE = 5000
_SOURCE_LINE = re.compile(r"(.*[^?]):([1-9][0-9]*)( \(discriminator [0-9]+\))?")
_SYSTEM_HEADERS = "/usr/include/"


@dataclass
class Sites:
    """The two sets name the programs and libraries whose lines could not be told."""

    names: dict[Place, str] = field(default_factory=dict)
    without_lines: set[str] = field(default_factory=set)
    changed: set[str] = field(default_factory=set)


def name_sites(places: Iterable[Place], env: Mapping[str, str]) -> Sites:
    sites = Sites()
    in_programs: dict[tuple[str, int], list[Place]] = defaultdict(list)
    for place in set(places):
        name = Path(place.file).name
        if place.stamp and name.startswith(("python", "libpython")):  # mpi4py's call at exit
            sites.names[place] = ""
        elif place.stamp and name:
            in_programs[place.file, place.stamp].append(place)
            sites.names[place] = f"{name}+{place.position:#x}"
        else:
            sites.names[place] = f"{name}:{place.position}" if name else ""
    for (file, stamp), inside in in_programs.items():
        name = Path(file).name
        if not _is_unchanged(file, stamp):
            sites.changed.add(name)
            continue
        frames = dict(_frames(file, [place.position for place in inside], env))
        for place in inside:
            function, line = _users_frame(frames.get(place.position, []))
            sites.names[place] = line or sites.names[place] + f" in {function}" * bool(function)
            if not line:
                sites.without_lines.add(name)
    return sites


def _is_unchanged(file: str, stamp: int) -> bool:
    """The rank adds 1, so that a file of the year 1970 has a stamp too."""
    return os.path.isfile(file) and int(Path(file).stat().st_mtime) + 1 == stamp  # noqa: PTH113 (never raises)


def _frames(
    file: str, addresses: list[int], env: Mapping[str, str]
) -> Iterator[tuple[int, list[str]]]:
    """For each address, a function and its line in turn, from the innermost inlined one out."""
    for start in range(0, len(addresses), _ADDRESSES_AT_ONCE):
        asked = map(hex, addresses[start : start + _ADDRESSES_AT_ONCE])
        argv = ["addr2line", "--addresses", "--functions", "--inlines", "--demangle", "-e", file]
        result = process.run([*argv, *asked], env=env, timeout=_SECONDS, split_stderr=True)
        parts = re.split(r"(?m)^(0x[0-9a-f]+)\n", result.output)
        for address, lines in zip(parts[1::2], parts[2::2], strict=True):
            yield int(address, 16), lines.splitlines()


def _users_frame(lines: list[str]) -> tuple[str, str]:
    found = [match for line in lines[1::2] if (match := _SOURCE_LINE.fullmatch(line))]
    own = [match for match in found if not match[1].startswith(_SYSTEM_HEADERS)] or found
    function = lines[0].partition("(")[0].strip("?") if lines else ""
    return function, f"{Path(own[0][1]).name}:{own[0][2]}" if own else ""
