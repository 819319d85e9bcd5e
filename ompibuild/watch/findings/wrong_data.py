"""missing-sync and known-fault: what can make a job's results wrong."""

from collections.abc import Iterator

from ompibuild.records.rank_watch import Race
from ompibuild.records.watch_summary import WatchFinding
from ompibuild.support.units import counted
from ompibuild.watch.job import CallSite, Job, ranks_text

_MAY_HIDE_IT = "Watching waits for the GPU, so this run may be right where a plain one is wrong."


def missing_syncs(job: Job) -> Iterator[WatchFinding]:
    for call in (call for call in job.calls if call.sums.races):
        racing = [(rank, entry) for rank, entry in call.entries if entry.races]
        what, fix = _race(call, {entry.race_kinds for _, entry in racing})
        where = ranks_text(rank.rank for rank, _ in racing)
        detail = f"{what}, on {where} (seen {counted(call.sums.races, 'time')}). {_MAY_HIDE_IT}"
        yield WatchFinding("missing-sync", "fail", detail, call.site, fix)


def _race(call: CallSite, kinds: set[int]) -> tuple[str, str]:
    in_python = not call.sums.place.stamp
    wait = "stream.synchronize()" if in_python else "cudaStreamSynchronize(stream)"
    fix = f"before this call, wait for the stream whose kernel or copy writes the buffer: {wait}"
    if any(kind & Race.IN_INPUT for kind in kinds):
        return f"The GPU was still writing the buffer that {call.call} was given", fix
    if any(kind & Race.IN_OUTPUT for kind in kinds):
        return f"The GPU was still writing the buffer that {call.call} was to fill", fix
    return (
        f"The GPU wrote the buffer of {call.call} before the wait for its request",
        "wait for the request first, and only then launch the kernel that writes its buffer",
    )


def known_faults(job: Job) -> Iterator[WatchFinding]:
    for call in job.calls:
        if hits := [(rank, entry) for rank, entry in call.entries if entry.fault]:
            entry, who = hits[0][1], ranks_text(rank.rank for rank, _ in hits)
            detail = f"{call.call} was called by {who}, and {entry.fault}."
            yield WatchFinding("known-fault", "fail", detail, call.site, entry.fault_fix)
