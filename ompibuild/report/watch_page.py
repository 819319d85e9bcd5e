"""A watched job as one page: its findings, a map of its ranks, and plots of their time."""

from collections import defaultdict

from ompibuild.records.watch_summary import WatchedRank, WatchSummary
from ompibuild.report.plot import COLOURS
from ompibuild.support.templating import render
from ompibuild.support.units import duration_text
from ompibuild.watch.tables import CALL_HEADINGS, call_cells, overview

_MOST_CALLS = 200
_WIDTH, _LEFT, _RIGHT, _TOP, _BOTTOM = 760, 70, 750, 12, 192


def watch_html(summary: WatchSummary) -> str:
    hosts: dict[str, dict[str, list[WatchedRank]]] = defaultdict(lambda: defaultdict(list))
    for rank in summary.ranks:
        hosts[rank.host][rank.gpu].append(rank)
    longest = max((call.seconds for call in summary.calls), default=0) or 1
    return render(
        __file__,
        "watch.html.j2",
        summary=summary,
        overview=overview(summary),
        hosts=hosts,
        ranks_svg=_ranks_svg(summary.ranks) if summary.ranks else "",
        call_headings=CALL_HEADINGS,
        calls=[
            (call_cells(call), round(100 * call.seconds / longest, 2))
            for call in summary.calls[:_MOST_CALLS]
        ],
    )


def _ranks_svg(ranks: tuple[WatchedRank, ...]) -> str:
    """A column for each rank: its time outside MPI, and on that its time inside."""
    longest = max(rank.seconds for rank in ranks) or 1
    step = (_RIGHT - _LEFT) / len(ranks)

    def level(seconds: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * max(seconds, 0) / longest, 1)

    columns = [
        {
            "rank": rank.rank,
            "x": round(_LEFT + (index + 0.1) * step, 2),
            "top": level(rank.seconds),
            "middle": level(rank.seconds - rank.mpi_seconds),
            "reading": f"{duration_text(rank.mpi_seconds)} of {duration_text(rank.seconds)} in MPI",
        }
        for index, rank in enumerate(ranks)
    ]
    return render(
        __file__,
        "ranks.svg.j2",
        width=_WIDTH,
        left=_LEFT,
        right=_RIGHT,
        bottom=_BOTTOM,
        column_width=round(0.8 * step, 2),
        columns=columns,
        labelled=columns[:: -(-len(columns) // 16)],
        ticks=[(level(longest * half / 2), duration_text(longest * half / 2)) for half in (1, 2)],
        outside=COLOURS[0],
        inside=COLOURS[1],
    )
