"""What bench measured."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any

from ompibuild.errors import OmpibuildError
from ompibuild.outcome import Check

Series = dict[str, Any]

LABELS = {
    "host": "host buffers",
    "gpu": "GPU buffers",
    "staged": "staged by hand",
    "copy": "copy inside one GPU (the limit)",
}


@dataclass
class BenchResult:
    """A series has `id` (a key of LABELS), `label` and `points`. Its times are for one message."""

    prefix: str
    exit_code: int = 0
    checks: list[Check] = field(default_factory=list)
    ranks: list[dict[str, Any]] = field(default_factory=list)
    shared_gpu: bool | None = None
    path: str | None = None
    latency: list[Series] = field(default_factory=list)
    bandwidth: list[Series] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "BenchResult":
        """Reads what `bench --json` printed, and raises the error that it tells of."""
        if error := record.get("error"):
            failure = OmpibuildError(error["message"], evidence=error["evidence"], fix=error["fix"])
            failure.exit_code = record["exit_code"]
            raise failure
        values = {item.name: record[item.name] for item in fields(cls)}
        values["checks"] = [Check(**check) for check in record["checks"]]
        return cls(**values)


def series(kind: str, points: list[dict[str, float]]) -> Series:
    return {"id": kind, "label": LABELS[kind], "points": points}
