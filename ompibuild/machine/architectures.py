"""The compiler flags for a set of GPUs, and the toolkits that serve them all."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ompibuild.machine.gpus import known_toolkits, serves
from ompibuild.machine.versions import numbers


@dataclass(frozen=True)
class ToolkitRange:
    """`newest` is None while the newest toolkit in the table still serves."""

    oldest: str
    newest: str | None

    def __str__(self) -> str:
        if self.newest is None:
            return f"CUDA {self.oldest} or newer"
        if self.oldest == known_toolkits()[0].version:
            return f"CUDA {self.newest} or older"
        return f"CUDA {self.oldest}" + ("" if self.oldest == self.newest else f" to {self.newest}")

    def holds(self, version: str) -> bool:
        return numbers(self.oldest) <= numbers(version) <= numbers(self.newest or version)


def toolkit_range(capabilities: Iterable[str]) -> ToolkitRange | None:
    """None where no toolkit serves them all."""
    wanted, table = list(capabilities), known_toolkits()
    rows = [row for row in table if all(serves(row, capability) for capability in wanted)]
    if not rows:
        return None
    return ToolkitRange(rows[0].version, None if rows[-1] == table[-1] else rows[-1].version)


def needs_of(capability: str) -> str:
    return f"{capability} needs {toolkit_range([capability]) or 'a CUDA newer than the table'}"


@dataclass(frozen=True)
class Architectures:
    """Machine code for each GPU, and PTX for the newest, which later GPUs can compile."""

    capabilities: tuple[str, ...]

    @classmethod
    def of(cls, capabilities: Iterable[str]) -> "Architectures":
        return cls(tuple(sorted(set(capabilities), key=numbers)))

    def flags(self) -> dict[str, str]:
        codes = [capability.replace(".", "") for capability in self.capabilities]
        targets = [*((code, "sm") for code in codes), (codes[-1], "compute")]
        return {
            "nvcc": " ".join(f"-gencode arch=compute_{n},code={kind}_{n}" for n, kind in targets),
            "cmake": ";".join(codes),
            "torch": ";".join(self.capabilities) + "+PTX",
        }

    def to_json(self) -> dict[str, Any]:
        toolkits = toolkit_range(self.capabilities)
        return {
            "capabilities": list(self.capabilities),
            **self.flags(),
            "toolkits": toolkits and {"oldest": toolkits.oldest, "newest": toolkits.newest},
        }
