"""Releases that are known to fail with some compiler or toolkit. The list is known_bad.toml."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ompibuild.machine.compilers import Compiler
from ompibuild.outcome import Check
from ompibuild.tables import read_toml


def _within(version: str, versions: str) -> bool:
    from packaging.specifiers import SpecifierSet

    # A release candidate counts as its release.
    number = re.match(r"[0-9]+(\.[0-9]+)*", version)
    return number is not None and number[0] in SpecifierSet(versions)


def _last(pattern: str, configure_args: Sequence[str]) -> re.Match[str] | None:
    """As in configure, the last word on a subject wins."""
    return next(filter(None, (re.fullmatch(pattern, word) for word in configure_args[::-1])), None)


def _builds_oshmem(configure_args: Sequence[str]) -> bool:
    word = _last(r"--(en|dis)able-oshmem(=.*)?", configure_args)
    return word is not None and word[1] == "en" and word[2] != "=no"


def _has_external_pmix(configure_args: Sequence[str]) -> bool:
    word = _last(r"--with-pmix=(.*)", configure_args)
    return word is not None and word[1] != "internal"


def _c_flags(compiler: Compiler, configure_args: Sequence[str], env: Mapping[str, str]) -> set[str]:
    flags = set(compiler.command.split())
    for name in ("CPPFLAGS", "CFLAGS"):
        word = _last(rf"(?s){name}=(.*)", configure_args)
        flags.update((word[1] if word else env.get(name, "")).split())
    return flags


def _waivers(warning: str) -> set[str]:
    return {f"-Wno-error={warning}", f"-Wno-{warning}", "-fpermissive"}


def _check(pair: Mapping[str, Any], version: str, gcc: str, cuda: str) -> Check:
    partner = (
        f" with GCC {gcc}" if "gcc" in pair else f" with CUDA {cuda}" if "cuda" in pair else ""
    )
    waiver = f", or add -Wno-error={pair['waived_by']} to CFLAGS" if "waived_by" in pair else ""
    detail = f"Open MPI {version}{partner}: {pair['problem']} ({pair['source']})"
    return Check("known-bad", pair["status"], detail, pair["fix"] + waiver)


def known_bad_checks(
    version: str,
    compiler: Compiler | None,
    cuda: str,
    configure_args: Sequence[str],
    env: Mapping[str, str],
) -> list[Check]:
    """One check for each pair that applies. A version that is unknown ("") matches nothing."""
    gcc = compiler.version if compiler and compiler.family == "gcc" else ""
    flags = _c_flags(compiler, configure_args, env) if compiler else set()
    versions = {"releases": version, "gcc": gcc, "cuda": cuda}
    switches = {
        "oshmem": _builds_oshmem(configure_args),
        "external_pmix": _has_external_pmix(configure_args),
    }
    return [
        _check(pair, version, gcc, cuda)
        for pair in read_toml(Path(__file__).with_name("known_bad.toml"))["pair"]
        if all(_within(value, pair[key]) for key, value in versions.items() if key in pair)
        and all(value for key, value in switches.items() if pair.get(key))
        and not ("waived_by" in pair and flags & _waivers(pair["waived_by"]))
    ]
