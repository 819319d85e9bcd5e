"""A watched job in a few lines: who ran where, where MPI's time went, and the findings."""

import shutil
import textwrap
from collections.abc import Iterator, Sequence
from typing import TextIO

from ompibuild.diagnose.text.lines import printable
from ompibuild.records.watch_summary import WatchFinding, WatchSummary
from ompibuild.support.lists import and_more, first_lines
from ompibuild.watch.tables import CALL_HEADINGS, call_cells, overview, places

_MOST_PLACES, _MOST_CALLS, _MOST_OF_AN_ID, _WIDEST = 4, 5, 5, 100
_NUMBERS = ("calls", "bytes", "time")


def print_watch(summary: WatchSummary, stream: TextIO) -> None:
    width = min(shutil.get_terminal_size().columns, _WIDEST) if stream.isatty() else 0
    where = [
        f"  {ranks}: {host}{f', GPU {gpu}' * bool(gpu)}, cores {cores}"
        for ranks, host, gpu, cores in places(summary)
    ]
    blocks = [
        [overview(summary), *first_lines(where, most=_MOST_PLACES)],
        list(_table([call_cells(call) for call in summary.calls[:_MOST_CALLS]])),
        [line for note in summary.notes for line in _wrapped(f"note: {note}", "", width)],
        *_findings(summary.findings, width),
    ]
    lines = (line for block in filter(None, blocks) for line in ("", *block))
    text = "\n".join(printable(line.encode(errors="replace")) for line in lines)
    print(text.lstrip("\n"), file=stream, flush=True)


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(CALL_HEADINGS, *rows, strict=True)]
    for row in (CALL_HEADINGS, *rows) if rows else ():
        cells = zip(row, widths, CALL_HEADINGS, strict=True)
        line = "  ".join(c.rjust(w) if h in _NUMBERS else c.ljust(w) for c, w, h in cells)
        yield f"  {line}" + "  (sums over all ranks)" * (row is CALL_HEADINGS)


def _findings(findings: Sequence[WatchFinding], width: int) -> Iterator[list[str]]:
    if not findings:
        yield ["found nothing wrong between MPI_Init and MPI_Finalize"]
    for identifier in dict.fromkeys(finding.id for finding in findings):
        alike = [finding for finding in findings if finding.id == identifier]
        for finding in alike[:_MOST_OF_AN_ID]:
            first, *others = finding.detail.split("\n")
            yield [
                f"{finding.status}  {finding.id}" + f" at {finding.site}" * bool(finding.site),
                *_wrapped(first, "  ", width),
                *(line for other in others for line in _wrapped(other, "    ", width)),
                *_wrapped(f"fix: {finding.fix}", "  ", width),
            ]
        yield and_more(len(alike) - _MOST_OF_AN_ID, f" of {identifier}; `ompibuild report` has all")


def _wrapped(text: str, indent: str, width: int) -> list[str]:
    """Only a terminal wraps, so that grep finds whole sentences."""
    if not width:
        return [indent + text]
    wrapper = textwrap.TextWrapper(
        width, indent, f"{indent}  ", break_long_words=False, break_on_hyphens=False
    )
    return wrapper.wrap(text)
