"""Whether two installs hold the same files, headers, components and exported symbols.

Usage: python benchmarks/compare_installs.py PREFIX_A PREFIX_B
It only reads the files, so either may be a staged copy. Exits 1 if they differ.
"""

import argparse
import re
import stat
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from elftools.elf.elffile import ELFFile

from ompibuild.prefix.no_fortran import WRAPPERS

KINDS = ("files", "header lines", "components", "exported symbols", "function sizes")
MOST_SHOWN = 12
COMPONENT = re.compile(r"(\w+_)?mca_\w+_component")
# These record when, where and how configure was called.
VOLATILE = re.compile(r"#\s*define \w*CONFIGURE_(CLI|DATE|HOST|USER|FLAGS)\b")
ABSOLUTE_PATH = re.compile(r"(?<![\w.*<])/[\w.+@-][\w./+@-]*")

Facts = dict[str, set[str]]


def elf_facts(path: Path, name: str) -> Iterator[tuple[str, str]]:
    """Functions keep their sizes only if they were compiled with the same optimisation."""
    with path.open("rb") as file:
        elf = ELFFile(file)
        for table in (".dynsym", ".symtab"):
            section = elf.get_section_by_name(table)
            for symbol in section.iter_symbols() if section else ():
                if symbol["st_shndx"] == "SHN_UNDEF":
                    continue
                if COMPONENT.fullmatch(symbol.name):
                    yield "components", f"{symbol.name} in {name}"
                if table == ".dynsym":
                    yield "exported symbols", f"{symbol.name} in {name}"
                    if symbol["st_info"]["type"] == "STT_FUNC":
                        yield "function sizes", f"{symbol.name} in {name}: {symbol['st_size']}"


def file_facts(path: Path, name: str) -> Iterator[tuple[str, str]]:
    if path.is_symlink():
        yield "files", f"{name} -> {ABSOLUTE_PATH.sub('PATH', str(path.readlink()))}"
    elif path.is_file():
        yield "files", f"{name} {stat.filemode(path.stat().st_mode)}"
        with path.open("rb") as file:
            is_elf = file.read(4) == b"\x7fELF"
        if is_elf:
            yield from elf_facts(path, name)
        elif path.suffix == ".h":
            for line in path.read_text(errors="replace").splitlines():
                if not VOLATILE.match(line):
                    yield "header lines", f"{name}: {ABSOLUTE_PATH.sub('PATH', line)}"


def facts_of(prefix: Path) -> Facts:
    facts: Facts = defaultdict(set)
    for path in prefix.rglob("*"):
        name = str(path.relative_to(prefix))
        notice = name in WRAPPERS and not path.is_symlink()
        # ompibuild adds files of its own, and leaves out the HTML manuals.
        if "ompibuild" not in name and not notice and "/html/" not in name:
            for kind, fact in file_facts(path, name):
                facts[kind].add(fact)
    return facts


def report(kind: str, first: set[str], second: set[str]) -> None:
    print(
        f"{kind}: {len(first)} and {len(second)}, {'the same' if first == second else 'DIFFERENT'}"
    )
    for label, extra in (("A", first - second), ("B", second - first)):
        for fact in sorted(extra)[:MOST_SHOWN]:
            print(f"  only in {label}: {fact}")
        if len(extra) > MOST_SHOWN:
            print(f"  and {len(extra) - MOST_SHOWN} more only in {label}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefixes", type=Path, nargs=2, metavar="PREFIX")
    prefixes = parser.parse_args().prefixes
    first, second = map(facts_of, prefixes)
    for prefix, facts in zip(prefixes, (first, second), strict=True):
        if not facts["exported symbols"]:
            parser.error(f"{prefix} holds no libraries; name the folder that has lib/ in it")
    for kind in KINDS:
        report(kind, first[kind], second[kind])
    return int(first != second)


if __name__ == "__main__":
    sys.exit(main())
