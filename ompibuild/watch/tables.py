"""A summary's rows as words, for the screen and the page alike."""

from collections import defaultdict

from ompibuild.records.watch_summary import WatchedCall, WatchSummary
from ompibuild.support.units import counted, duration_text, rounded_size
from ompibuild.watch.job import ranks_text

CALL_HEADINGS = ("call", "line", "memory", "calls", "bytes", "time")


def overview(summary: WatchSummary) -> str:
    ranks = summary.ranks
    hosts = counted(len({rank.host for rank in ranks}), "host")
    seconds = max((rank.seconds for rank in ranks), default=0)
    share = sum(rank.mpi_seconds for rank in ranks) / (sum(rank.seconds for rank in ranks) or 1)
    took = f"{duration_text(seconds)}, {share:.0%} of it in MPI"
    started = summary.started.replace("T", " ").replace("+00:00", " UTC")
    return f"watched {counted(len(ranks), 'rank')} on {hosts} from {started} for {took}"


def places(summary: WatchSummary) -> list[tuple[str, str, str, str]]:
    """Ranks, host, GPU and cores, with like ranks in one row."""
    alike = defaultdict(list)
    for rank in summary.ranks:
        alike[rank.host, rank.gpu, rank.cores].append(rank.rank)
    return [(ranks_text(ranks), *place) for place, ranks in alike.items()]


def call_cells(call: WatchedCall) -> tuple[str, ...]:
    memory = call.memory + ", with gaps" * (not call.contiguous)
    size = rounded_size(call.bytes) if call.bytes else ""
    return call.call, call.site, memory, f"{call.count:,}", size, duration_text(call.seconds)
