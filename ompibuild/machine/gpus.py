"""The tables of GPU models and of what each CUDA toolkit takes."""

import functools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ompibuild.machine.versions import major, numbers
from ompibuild.tables import read_toml


@dataclass(frozen=True)
class ToolkitLimits:
    version: str
    oldest_gpu: str
    newest_gpu: str
    newest_gcc: int
    driver: int


@functools.cache
def _table(name: str) -> dict[str, Any]:
    return read_toml(Path(__file__).with_name(name))


def known_toolkits() -> list[ToolkitLimits]:
    """Oldest first."""
    return [ToolkitLimits(**row) for row in _table("cuda.toml")["toolkits"]]


def limits_of(toolkit: str) -> ToolkitLimits | None:
    """The nearest row at or below this version. None for a major version not in the table."""
    rows = [row for row in known_toolkits() if major(row.version) == major(toolkit)]
    return next((row for row in rows[::-1] if numbers(row.version) <= numbers(toolkit)), None)


def drops(toolkit: str, capability: str) -> bool:
    """Whether this GPU is too old for the toolkit."""
    rows = [row for row in known_toolkits() if numbers(row.version) <= numbers(toolkit)]
    return bool(rows) and numbers(capability) < numbers(rows[-1].oldest_gpu)


def serves(toolkit: ToolkitLimits, capability: str) -> bool:
    first = _table("cuda.toml")["first_toolkit"].get(capability, "")
    in_range = numbers(toolkit.oldest_gpu) <= numbers(capability) <= numbers(toolkit.newest_gpu)
    return in_range and numbers(toolkit.version) >= numbers(first)


def cuda_of_driver(driver: str) -> str:
    """The newest CUDA in the table that came with this driver or an older one."""
    return ["", *(row.version for row in known_toolkits() if row.driver <= major(driver))][-1]


def known_capabilities() -> list[str]:
    return list(_table("gpus.toml")["models"])


def known_names() -> dict[str, str]:
    """Each model and generation, with its compute capability."""
    return {**_models(), **_table("gpus.toml")["generations"]}


def _models() -> dict[str, str]:
    models = _table("gpus.toml")["models"]
    return {name: capability for capability, names in models.items() for name in names}


def _runs(name: str) -> str:
    # Slurm's types often join the brand to the model: teslav100, rtxa6000.
    spaced = re.sub(r"nvidia|tesla|geforce|quadro|[rg]tx|titan", r" \g<0> ", name.lower())
    return f" {' '.join(re.findall('[a-z]+|[0-9]+', spaced))} "


def capabilities_in(text: str) -> dict[str, str]:
    """The models that this text names, in its order, else the generations that it names."""
    for names in (_models(), _table("gpus.toml")["generations"]):
        rest = _runs(text)
        found = {}
        for name in sorted(names, key=len, reverse=True):
            if (runs := _runs(name)) in rest:
                found[rest.index(runs)] = name
                rest = rest.replace(runs, f" {'#' * (len(runs) - 2)} ")
        if found:
            return {name: names[name] for _, name in sorted(found.items())}
    return {}


def capability_of(name: str) -> str | None:
    """The compute capability of a GPU as nvidia-smi or Slurm names it."""
    return next(iter(capabilities_in(name).values()), None)
