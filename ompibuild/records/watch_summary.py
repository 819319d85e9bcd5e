"""watch.json: what the ranks' records of one job come to."""

from dataclasses import asdict, dataclass
from typing import Any

from ompibuild.records.check import Status
from ompibuild.records.curve import Amount
from ompibuild.redact import redact

WATCH_FILE = "watch.json"
WATCH_SCHEMA = 1


@dataclass(frozen=True)
class WatchedRank:
    """`gpu` is a PCI address, or empty. `cores` is a list such as 0-3,8."""

    rank: int
    host: str
    gpu: str
    cores: str
    seconds: Amount
    mpi_seconds: Amount


@dataclass(frozen=True)
class WatchedCall:
    """Over all ranks."""

    call: str
    memory: str
    contiguous: bool
    site: str
    count: int
    bytes: int
    seconds: Amount


@dataclass(frozen=True)
class WatchFinding:
    """`id` is stable, and listed in the manual. `site` is empty where no line is to blame."""

    id: str
    status: Status
    detail: str
    site: str
    fix: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "detail", redact(self.detail))


@dataclass(frozen=True)
class WatchSummary:
    """`calls` has the longest first. `notes` say what could not be seen."""

    schema: int
    started: str
    ranks: tuple[WatchedRank, ...]
    calls: tuple[WatchedCall, ...]
    findings: tuple[WatchFinding, ...]
    notes: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return asdict(self)
