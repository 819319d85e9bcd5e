"""From the phrases that a log holds to its findings, the root cause first."""

from collections.abc import Iterable
from dataclasses import dataclass

from ompibuild.diagnose.catalogue import Entry, entries
from ompibuild.diagnose.findings import UNKNOWN, Finding
from ompibuild.diagnose.first_error import ErrorLine
from ompibuild.diagnose.scan import Hit, Scan

ORDER = ("cause", UNKNOWN, "symptom", "warning", "consequence")
_SAME_MESSAGE_BYTES = 400
_UNKNOWN_CAUSE = "This failure is unknown: the catalogue has no entry for it."
_UNKNOWN_FIX = (
    "Start from this line, the first error in the log; later errors usually follow from it. "
    "`ompibuild doctor` checks the machine, and `ompibuild verify` the install."
)


@dataclass(frozen=True)
class _Found:
    entry: Entry
    hit: Hit
    names: dict[str, str]
    detail: int  # how much text had to match

    def finding(self, file: str) -> Finding:
        entry, place = self.entry, self.hit.place
        cause, fix = (entry.filled(text, self.names) for text in (entry.cause, entry.fix))
        return Finding(entry.id, place.line, place.evidence, cause, fix, file, entry.kind)


def rank(scan: Scan, file: str) -> list[Finding]:
    touched = (entry for entry in entries() if not scan.hits.keys().isdisjoint(entry.signature))
    found = _distinct([item for entry in touched if (item := _look_up(entry, scan))])
    found.sort(key=lambda item: (ORDER.index(item.entry.kind), item.hit.offset))
    findings = [item.finding(file) for item in found]
    if unknown := _unknown(found, scan.first_error, file):
        return [unknown, *(finding for finding in findings if finding.kind != "consequence")]
    return findings


def merge(of_each_log: Iterable[list[Finding]]) -> list[Finding]:
    """Several logs' findings as one list, each id once."""
    first: dict[str, Finding] = {}
    for findings in of_each_log:
        for finding in findings:
            first.setdefault(finding.id, finding)
    hidden = {vague for entry in entries() if entry.id in first for vague in entry.hides}
    if any(finding.kind == "cause" for finding in first.values()):
        hidden.add(UNKNOWN)
    kept = (finding for finding in first.values() if finding.id not in hidden)
    return sorted(kept, key=lambda finding: ORDER.index(finding.kind))


def _look_up(entry: Entry, scan: Scan) -> _Found | None:
    seen = [phrase for phrase in entry.signature if phrase in scan.hits]
    needed = [scan.hits[phrase] for phrase in entry.needs if phrase in scan.hits]
    if (entry.needs and not needed) or any(p in scan.hits for p in entry.unless):
        return None
    first = min(seen, key=lambda phrase: (scan.hits[phrase].place.line, -phrase.length))
    hit = scan.hits[first]
    names: dict[str, str] = {}
    for other in (hit, *(scan.hits[phrase] for phrase in seen), *needed):
        names = other.names | names
    return _Found(entry, hit, names, first.length)


def _distinct(found: list[_Found]) -> list[_Found]:
    """Where several entries tell of one failure, keep the most exact."""
    hidden = {identifier for item in found for identifier in item.entry.hides}
    kept: list[_Found] = []
    for item in sorted(found, key=_vagueness):
        if item.entry.id not in hidden and not any(_same_place(item.hit, k.hit) for k in kept):
            kept.append(item)
    return kept


def _vagueness(item: _Found) -> tuple[int, bool, int]:
    return ORDER.index(item.entry.kind), not item.entry.needs, -item.detail


def _same_place(one: Hit, other: Hit) -> bool:
    near = abs(one.offset - other.offset) < _SAME_MESSAGE_BYTES
    return near and one.place.line == other.place.line


def _unknown(found: list[_Found], error: ErrorLine | None, file: str) -> Finding | None:
    """An error that no entry explains, unless a cause, or an earlier symptom, accounts for it."""
    best = next((item for item in found if item.entry.kind != "warning"), None)
    if best and best.entry.kind == "cause":
        return None
    cause, fix = _UNKNOWN_CAUSE, _UNKNOWN_FIX
    if best and (not error or best.hit.place.line <= error.line):
        if best.entry.kind == "symptom":
            return None
        trace = best.finding(file)
        error, cause, fix = best.hit.place, f"{cause} {trace.cause}", trace.fix
    if not error:
        return None
    return Finding(UNKNOWN, error.line, error.evidence, cause, fix, file, UNKNOWN, error.context)
