"""imbalance: ranks that wait for a slow one."""

import statistics
from collections.abc import Iterator

from ompibuild.records.rank_watch import NANOSECOND, Kind
from ompibuild.records.watch_summary import WatchFinding
from ompibuild.support.lists import first_names
from ompibuild.watch.job import CallSite, Job, ranks_text

_LEAST_SECONDS, _LEAST_SHARE = 1.0, 0.25


def imbalance(job: Job) -> Iterator[WatchFinding]:
    """All ranks run equally long, so the one that spends most of that outside MPI holds them up."""
    work = {r.rank: r.seconds - r.mpi_seconds - r.own_time * NANOSECOND for r in job.ranks}
    most, usual = max(work.values()), statistics.median_low(work.values())
    slow = {rank for rank, seconds in work.items() if seconds > (most + usual) / 2}
    waits = statistics.median_low(r.mpi_seconds for r in job.ranks if r.rank not in slow)
    lost = min(most - usual, waits)
    if lost < max(_LEAST_SECONDS, _LEAST_SHARE * job.seconds):
        return

    def waited(call: CallSite) -> int:
        return sum(entry.time for rank, entry in call.entries if rank.rank not in slow)

    where = max((c for c in job.calls if c.sums.kind != Kind.INIT), key=waited, default=None)
    if not where:
        return
    hosts = first_names(list(dict.fromkeys(r.host for r in job.ranks if r.rank in slow)))
    detail = (
        f"The other ranks waited {lost:.3g} s of {job.seconds:.3g} s for {ranks_text(slow)} on "
        f"{hosts}, most of it in {where.call}. Outside MPI, the slowest took {most:.3g} s and "
        f"most others {max(usual, 0):.3g} s."
    )
    fix = (
        "share the work, and the input and output, evenly among the ranks; if they are even, "
        "see whether another job uses that rank's GPU or cores"
    )
    yield WatchFinding("imbalance", "warn", detail, where.site, fix)
