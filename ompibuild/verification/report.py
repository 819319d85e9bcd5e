"""The result of verify, in every mode."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from ompibuild.launch.rank_table import RankRow
from ompibuild.limits import MAX_RANKS_WITH_LISTED_LINKS
from ompibuild.records.call_result import CallResult, CallStatus
from ompibuild.records.check import Check, Status
from ompibuild.records.curve import Curve
from ompibuild.records.link_matrix import LinkMatrix
from ompibuild.records.link_result import LinkResult
from ompibuild.records.reader import convert

RESULT_FILE = "verify.json"
Verdict = Literal["pass", "fail", "unproven"]
NodeVerdict = Literal["fail", "not tested", "unproven", "pass"]
Seconds = Annotated[float, Meta(ge=0, le=1e30)]


@dataclass(frozen=True)
class Snapshot:
    """A result as named values. What is not known or was not tried has no entry."""

    facts: dict[str, str] = field(default_factory=dict)
    checks: dict[str, Status] = field(default_factory=dict)
    calls: dict[str, CallStatus] = field(default_factory=dict)
    seconds: dict[str, Seconds] = field(default_factory=dict)


@dataclass(frozen=True)
class NodeResult:
    """`unproven` is a node that passed all of --host-only. `log` is its folder of logs."""

    node: str
    verdict: NodeVerdict
    reason: str
    fix: str = ""
    job: str = ""
    log: str = ""
    found: Snapshot = field(default_factory=Snapshot)

    @property
    def passed(self) -> bool:
        return self.verdict in ("pass", "unproven")


@dataclass(frozen=True)
class Change:
    """One difference from the baseline. `node` is set with --each-node."""

    kind: Literal["node", "check", "call", "link", "speed", "fact"]
    name: str
    before: str
    after: str
    regression: bool = False
    node: str = ""


@dataclass(frozen=True)
class VerifyReport:
    """The result of verify. `verdict` is "pass" only after GPU buffers moved and were right."""

    prefix: Path
    verdict: Verdict
    checks: list[Check]
    exit_code: int
    host_checks_passed: bool  # the checks that need no GPU ran, and none failed
    summary: str = ""
    version: str = ""
    ranks: list[RankRow] = field(default_factory=list)
    bandwidth: list[Curve] = field(default_factory=list)
    log: Path | None = None
    commands: list[str] = field(default_factory=list)  # of a dry run
    script: str = ""  # of a dry run through Slurm, or of --each-node
    calls: list[CallResult] = field(default_factory=list)
    time: str = ""  # when the checks began: ISO 8601, in UTC
    job: str = ""  # the Slurm job that they ran in
    driver: str = ""  # its version; several, parted by commas, where the hosts differ
    gpus: dict[str, int] = field(default_factory=dict)  # by host, how many its ranks can see
    links: list[LinkResult] = field(default_factory=list)  # with --all-pairs
    link_matrix: LinkMatrix | None = None  # every link, also where `links` cannot list all
    strict_warnings: list[str] = field(default_factory=list)  # the checks that --strict counted
    nodes: list[NodeResult] = field(default_factory=list)  # with --each-node
    baseline: str = ""
    changes: list[Change] = field(default_factory=list)

    @classmethod
    def unjudged(cls, prefix: Path, **found: Any) -> "VerifyReport":
        """What was found, before `conclude` gives it its verdict."""
        return replace(cls(prefix, "unproven", [], 0, False), **found)

    def every_link(self) -> list[LinkResult]:
        """`links` itself, unless the job was too large for it to list all."""
        if self.link_matrix and len(self.link_matrix.hosts) > MAX_RANKS_WITH_LISTED_LINKS:
            return list(self.link_matrix.links())
        return self.links

    def to_json(self) -> dict[str, Any]:
        record = asdict(self) | {"prefix": str(self.prefix)}
        record["calls"] = [cell.to_json() for cell in self.calls]
        record["links"] = [link.to_json() for link in self.links]
        left_out = ["log", "commands", "script", *([] if self.nodes else ["nodes"])]
        left_out += [] if self.baseline else ["baseline", "changes"]
        return {key: value for key, value in record.items() if key not in left_out}

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> "VerifyReport":
        return convert(record, cls)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during --each-node. `report` has the results so far."""

    def __init__(self, report: VerifyReport) -> None:
        super().__init__()
        self.report = report
