"""Reads knowledge.toml."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ompibuild.tables import read_toml

TABLE = Path(__file__).with_name("knowledge.toml")
BUNDLED = "3rd-party"
TARBALL_SUFFIX = ".tar.gz"


@dataclass(frozen=True)
class Part:
    """A bundled package with a configure of its own. knowledge.toml explains the fields."""

    name: str
    folder: str
    arguments: Sequence[str] | None = None
    needs_options: Sequence[str] = ()
    drops: Sequence[str] = ()
    cppflags: str = ""
    hold_at: str = ""
    sourced: str = ""
    unless: str = ""

    @property
    def path(self) -> str:
        return f"{BUNDLED}/{self.folder}"


def listed_folders(key: str) -> list[str]:
    return list(read_toml(TABLE)[key])


def bundled_parts(source: Path) -> list[Part]:
    """The known parts that this source tree has, each with its folder's real name."""
    parts = []
    for entry in read_toml(TABLE)["parts"].get(_series(source), []):
        found = list((source / BUNDLED).glob(entry["folder"]))
        if len(found) == 1:
            parts.append(replace(Part(**entry), folder=found[0].name.removesuffix(TARBALL_SUFFIX)))
    return parts


def _series(source: Path) -> str:
    try:
        text = (source / "VERSION").read_text(errors="replace")
    except OSError:
        return ""
    return ".".join(re.findall(r"^(?:major|minor)=(\d+)", text, re.MULTILINE))
