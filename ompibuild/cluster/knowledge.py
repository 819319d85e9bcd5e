"""The table of Slurm's options and job states."""

import functools
from pathlib import Path
from typing import Any

from ompibuild.tables import read_toml


@functools.cache
def slurm_facts() -> dict[str, Any]:
    return read_toml(Path(__file__).with_name("slurm.toml"))
