"""The folders and settings of one build."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Tree:
    """`scratch` takes helper files, and lies outside `build`."""

    source: Path
    build: Path
    scratch: Path
    jobs: int
    env: Mapping[str, str]
