"""What verify found."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ompibuild.outcome import Check

Verdict = Literal["pass", "fail", "unproven"]


@dataclass(frozen=True)
class VerifyReport:
    """`verdict` is "pass" only after GPU buffers moved and were right."""

    prefix: Path
    verdict: Verdict
    checks: list[Check]
    exit_code: int
    host_checks_passed: bool  # the checks that need no GPU ran, and none failed
    summary: str = ""
    version: str = ""
    ranks: list[dict[str, Any]] = field(default_factory=list)
    bandwidth: list[dict[str, Any]] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        return {
            "prefix": str(self.prefix),
            "version": self.version,
            "verdict": self.verdict,
            "summary": self.summary,
            "exit_code": self.exit_code,
            "host_checks_passed": self.host_checks_passed,
            "checks": [check.to_json() for check in self.checks],
            "ranks": self.ranks,
            "bandwidth": self.bandwidth,
        }

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> "VerifyReport":
        return cls(
            prefix=Path(record["prefix"]),
            verdict=record["verdict"],
            checks=[Check(**check) for check in record["checks"]],
            exit_code=record["exit_code"],
            host_checks_passed=record["host_checks_passed"],
            summary=record.get("summary", ""),
            version=record.get("version", ""),
            ranks=record.get("ranks", []),
            bandwidth=record.get("bandwidth", []),
        )
