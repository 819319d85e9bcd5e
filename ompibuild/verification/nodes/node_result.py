"""From what became of a node's checks to its row, and from the rows to one check."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

from ompibuild.records.check import Check, Status
from ompibuild.redact import redact
from ompibuild.schedulers.node_jobs import NodeJobResult
from ompibuild.verification.baseline.snapshot import slowest_link, snapshot_of
from ompibuild.verification.report import NodeResult, NodeVerdict, Snapshot, VerifyReport
from ompibuild.verification.words import folded, printable

CHECK_ID = "nodes"
VERDICT_WORDS: dict[NodeVerdict, str] = {
    "fail": "failed",
    "not tested": "not tested",
    "unproven": "passed (host only)",
    "pass": "passed",
}
_LONGEST_REASON = 500


@dataclass(frozen=True)
class NodeGroup:
    """Nodes with the same verdict for the same reason."""

    verdict: NodeVerdict
    reason: str
    fix: str
    nodes: list[str]


def node_result(
    node: str, outcome: NodeJobResult, folder: Path | None, job: str = ""
) -> NodeResult:
    verdict: NodeVerdict = "fail" if outcome.blames_node else "not tested"
    reason, fix, found = outcome.problem, outcome.fix, Snapshot()
    if outcome.result is not None:
        try:
            report = VerifyReport.from_json(outcome.result)
            found = snapshot_of(report)
        except ValueError as error:
            verdict, reason = "fail", f"its result is damaged: {error}"
            fix = "run the same ompibuild on every node"
        else:
            found = replace(found, seconds=found.seconds | slowest_link(report.every_link()))
            verdict, reason, fix = _judged(report)
    return NodeResult(node, verdict, one_line(reason), redact(fix), job, str(folder or ""), found)


def one_line(reason: str) -> str:
    return printable(" ".join(redact(reason).split()))[:_LONGEST_REASON]


def _judged(report: VerifyReport) -> tuple[NodeVerdict, str, str]:
    failures = [check for check in report.checks if check.status == "fail"]
    warnings = [check for check in report.checks if check.status == "warn"]
    if failures:
        return "fail", f"{failures[0].id}: {failures[0].detail}", failures[0].fix
    if report.verdict == "fail":
        return "fail", report.summary, warnings[0].fix if warnings else ""
    if report.exit_code:
        return "not tested", report.summary, next((c.fix for c in report.checks[::-1] if c.fix), "")
    warned = f"; warnings: {', '.join(check.id for check in warnings)}" if warnings else ""
    return report.verdict, report.summary + warned, ""


def grouped(nodes: Sequence[NodeResult]) -> list[NodeGroup]:
    """Failures come first. Reasons that differ only by the node's own name are the same."""
    groups: dict[tuple[NodeVerdict, str], list[NodeResult]] = {}
    for node in sorted(nodes, key=lambda node: get_args(NodeVerdict).index(node.verdict)):
        reason = re.sub(rf"(?<![\w-]){re.escape(node.node)}(?![\w-])", "NODE", node.reason)
        groups.setdefault((node.verdict, reason), []).append(node)
    return [
        NodeGroup(verdict, reason if rows[1:] else rows[0].reason, rows[0].fix, _names(rows))
        for (verdict, reason), rows in groups.items()
    ]


def _names(nodes: Sequence[NodeResult]) -> list[str]:
    return [node.node for node in nodes]


def tally(nodes: Sequence[NodeResult]) -> str:
    counts = Counter(node.verdict for node in nodes)
    return ", ".join(
        f"{counts[key]:,} {word}" for key, word in VERDICT_WORDS.items() if counts[key]
    )


def check_nodes(nodes: Sequence[NodeResult]) -> Check:
    groups = grouped(nodes)
    lines = [f"{VERDICT_WORDS[g.verdict]}: {folded(g.nodes)}: {g.reason}" for g in groups]
    statuses: dict[str, Status] = {"fail": "fail", "not tested": "skip"}
    return Check(CHECK_ID, statuses.get(groups[0].verdict, "pass"), "\n".join(lines), groups[0].fix)
