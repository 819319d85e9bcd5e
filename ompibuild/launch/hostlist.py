"""Read `--hosts` and host files into a list with one entry for each rank."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ompibuild.errors import UsageError, from_os_error
from ompibuild.limits import MAX_FIELD_LENGTH, MAX_RANKS
from ompibuild.support.saved import read_saved

# Neither ssh nor a shell can take such a name, or its part after USER@, for more than a name.
_HOST = r"(?![^:]{256})\w[\w.-]*(?:@\w[\w.-]*)*"
_ENTRY = re.compile(rf"(?P<host>{_HOST})(?::(?P<slots>[1-9][0-9]{{0,8}}))?", re.ASCII)
_RANGES = re.compile(r"\[((?:[0-9]{1,9}(?:-[0-9]{1,9})?(?:,(?!\])|(?=\])))+)\]")
_SLOTS = re.compile(r"\s+(?:slots|cpu|count)\s*=\s*")
_MAX_SLOTS = re.compile(r"\s+max[_-]slots\s*=\s*[0-9]+")


def parse_hosts(text: str) -> tuple[str, ...]:
    """`a,b:2,n[1-2]` gives a, b, b, n1, n2."""
    entries = re.findall(r"(?:[^,[]|\[[^][]*\]?)+", text)
    return _expand([(entry.strip(), "--hosts") for entry in entries], "--hosts")


def read_hostfile(path: Path) -> tuple[str, ...]:
    """Open MPI's format: a host on each line, with `slots=N` if it gets several ranks."""
    try:
        text = read_saved(path, "name a file with a host on each line")
    except OSError as error:
        raise from_os_error(error) from None
    return _expand(_entries_in(text, path), str(path))


def _entries_in(text: str, path: Path) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(text.splitlines(), 1):
        if not (words := line.partition("#")[0].split()):
            continue
        entry = _SLOTS.sub(":", _MAX_SLOTS.sub("", " ".join(words)))
        if option := re.search(r" ([\w-]+) ?=", entry):
            raise UsageError(
                f"{path}:{number}: ompibuild cannot pass {option[1][:80]}= on to mpirun",
                fix="keep only slots=N; give ssh a port or a user in ~/.ssh/config",
            )
        yield entry, f"{path}:{number}"


def _each_of(entry: str) -> Iterator[str]:
    """Spells out Slurm's ranges: n[01-02,7] is n01, n02 and n7."""
    if (
        not (found := _RANGES.search(entry))
        or len(entry) > MAX_FIELD_LENGTH
        or entry.count("[") > 4
    ):
        yield from [entry] if entry else []
        return
    for first, _, last in (part.partition("-") for part in found[1].split(",")):
        numbers = range(int(first), int(last or first) + 1)
        if not numbers:
            yield entry
        for number in numbers:
            yield from _each_of(entry.replace(found[0], f"{number:0{len(first)}}", 1))


def _expand(entries: Iterable[tuple[str, str]], source: str) -> tuple[str, ...]:
    hosts: list[str] = []
    for entry, place in ((one, place) for text, place in entries for one in _each_of(text)):
        if not (match := _ENTRY.fullmatch(entry)):
            raise UsageError(f"{place}: {entry[:80]!r} is not a host", fix=_fix_for(entry, source))
        slots = int(match["slots"] or 1)
        if len(hosts) + slots > MAX_RANKS:
            fix = (
                "give each host one rank for each of its GPUs, or check fewer hosts at a time; "
                "NAME:N counts ranks, and a port belongs in ~/.ssh/config"
            )
            raise UsageError(f"{source} asks for more than {MAX_RANKS} ranks", fix=fix)
        hosts += [match["host"]] * slots
    if not hosts:
        raise UsageError(f"{source} names no host", fix="name the hosts, such as: --hosts a,b")
    return tuple(hosts)


def _fix_for(entry: str, source: str) -> str:
    if "[" in entry or "]" in entry:
        return "write a range from low to high, as in node[1-4] or node[01-04,7]"
    if source == "--hosts" and "/" in entry:
        return "give a file of hosts with --hostfile"
    if source == "--hosts":
        return "write names or IPv4 addresses, with commas between them; NAME:2 gives it two ranks"
    return "write a name or an IPv4 address; NAME:2 or `NAME slots=2` gives it two ranks"
