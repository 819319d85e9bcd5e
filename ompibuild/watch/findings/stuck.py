"""stuck: why a job did not reach the end of MPI_Finalize."""

import graphlib
import itertools
from collections.abc import Iterator
from typing import NamedTuple

from ompibuild.records.check import Status
from ompibuild.records.rank_watch import Kind, State
from ompibuild.records.watch_summary import WatchFinding
from ompibuild.support.lists import first_lines
from ompibuild.watch.job import Job, ranks_text
from ompibuild.watch.positions import Position, position_lines, positions_of

# A rank notes every 25 ms that it lives, and Open MPI 5 ends the others 250 ms after a crash.
_FIRST_BY_SECONDS = 0.15
_MOST_GROUPS, _MOST_IN_A_CYCLE = 8, 6
_EXPLAIN = "give the job's output to `ompibuild explain`"
_MATCH = "see that each send and its receive have the same tag and communicator"
_NETWORK = "; if they do, `ompibuild verify --all-pairs` on these nodes finds a broken link"

Positions = dict[int, Position]


class _Reason(NamedTuple):
    """With `may_be_network`, a right program could hang like this too."""

    lead: str
    blamed: Position | None
    fix: str
    status: Status = "fail"
    may_be_network: bool = False


_NONE_SEEN = _Reason(
    "The job ended before MPI_Finalize, and no rank had waited long.",
    None,
    f"if it was not stopped from outside, {_EXPLAIN}",
    "warn",
)


def stuck(job: Job) -> Iterator[WatchFinding]:
    if all(rank.state == State.FINALIZED for rank in job.ranks):
        return
    positions = positions_of(job)
    # A running job's records reach a shared disk at odd times, so no rank's end can be told.
    finders = (_left, _went_on, _sure_cycle, *[_died] * (not job.is_running), _blocked)
    reason = next(filter(None, (find(positions) for find in finders)), _NONE_SEEN)
    if job.is_running and reason is _NONE_SEEN:
        return
    blamed = reason.blamed
    site = job.sites[blamed.call.entry.place] if blamed and blamed.inside and blamed.call else ""
    lines = first_lines(position_lines(positions, job, blamed), " like these", _MOST_GROUPS)
    detail = "\n".join([f"{reason.lead} {'Now' if job.is_running else 'At the end'}:", *lines])
    fix = reason.fix + _NETWORK * (reason.may_be_network and len(job.hosts) > 1)
    yield WatchFinding("stuck", reason.status, detail, site, fix)


def _by_end(positions: Positions) -> list[Position]:
    unfinished = (each for each in positions.values() if each.rank.state != State.FINALIZED)
    return sorted(unfinished, key=lambda each: each.rank.last_seen_at)


def _left(positions: Positions) -> _Reason | None:
    """Others may exit in turn, so the first counts."""
    by_end = _by_end(positions)
    each = next((each for each in by_end if each.rank.state == State.ABORTED), by_end[0])
    who = f"Rank {each.rank.rank}"
    if each.rank.state == State.EXITED:
        fix = "look for its error in the job's output, and call MPI_Finalize on every way out"
        return _Reason(f"{who} exited without MPI_Finalize.", each, fix)
    if each.rank.state != State.ABORTED:
        return None
    if not (each.inside and each.call):
        return _Reason(f"{who} ended the job for an error in an MPI call.", each, _EXPLAIN)
    if each.call.entry.kind == Kind.ABORT:
        return _Reason(f"{who} called MPI_Abort.", each, "look for its error in the job's output")
    fix = f"check that call's arguments against the MPI_ERR_ line of the output, or {_EXPLAIN}"
    return _Reason(f"{who} ended the job for an error in {each.call.entry.call}.", each, fix)


def _went_on(positions: Positions) -> _Reason | None:
    done = frozenset(rank for rank, each in positions.items() if each.is_done)
    for each in positions.values():
        waits = each.is_blocked and not (each.is_done or each.polls)
        if waits and (gone := each.awaited & done) and (each.is_sure or gone == each.awaited):
            who = ranks_text(gone).capitalize()
            fix = (
                "look there for an error, an early return or a skipped call; start Python "
                "programs with `python -m mpi4py`, so that an exception ends all ranks"
            )
            return _Reason(f"{who} went on to MPI_Finalize, and left this call waiting.", each, fix)
    return None


def _sure_cycle(positions: Positions) -> _Reason | None:
    sure = {rank: each for rank, each in positions.items() if each.is_blocked and each.is_sure}
    return _deadlock(cycle, sure=True) if (cycle := _cycle(sure)) else None


def _died(positions: Positions) -> _Reason | None:
    """When a rank dies, the launcher ends the others a moment later."""
    by_end = _by_end(positions)
    gaps = (b.rank.last_seen_at - a.rank.last_seen_at for a, b in itertools.pairwise(by_end))
    count = next((at for at, gap in enumerate(gaps, 1) if gap >= _FIRST_BY_SECONDS), 0)
    if not count:
        return None
    first, who = by_end[0], ranks_text(each.rank.rank for each in by_end[:count]).capitalize()
    fix = f"{_EXPLAIN}; for a backtrace, run that rank under gdb"
    if first.inside and first.call and not first.call.until:
        lead = f"{who} died first, in {first.call.entry.call}."
        return _Reason(lead, first, f"check that call's buffers, counts and types; then {fix}")
    return _Reason(f"{who} died first, outside MPI.", None, fix)


def _blocked(positions: Positions) -> _Reason | None:
    blocked = {rank: each for rank, each in positions.items() if each.is_blocked}
    if not blocked:
        return None
    status: Status = "warn" if all(each.polls for each in blocked.values()) else "fail"
    awaited = frozenset().union(*{each.awaited for each in blocked.values()})
    missing = {rank for rank in awaited if rank >= 0} - blocked.keys()
    if missing := missing - {rank for rank, each in positions.items() if each.is_done}:
        waiter = next(each for each in blocked.values() if not each.awaited.isdisjoint(missing))
        fix = (
            "see what holds that rank up after its last call, such as a loop, a kernel or a "
            "file; if it is only slow, give the job more time"
        )
        if missing.isdisjoint(positions):
            fix = "that rank left no record, so look for it in the job's output"
        return _Reason(f"The job waits for {ranks_text(missing)}.", waiter, fix, status)
    if cycle := _cycle(blocked):
        return _deadlock(cycle, sure=False)
    first = max(blocked.values(), key=lambda each: (not each.is_done, each.seconds // 1))
    fix = "see that every call has its partner, with the same communicator, root, counts and tag"
    lead = f"No call has ended on {ranks_text(blocked)} for a while."
    return _Reason(lead, first, fix, status, may_be_network=True)


def _cycle(blocked: Positions) -> list[Position]:
    """From its lowest rank on, each waiting for the next."""
    graph: dict[int | frozenset[int], frozenset[int] | list[frozenset[int]]] = {}
    for rank, each in blocked.items():  # through the set, which a collective's ranks share
        graph[rank], graph[each.awaited] = [each.awaited], each.awaited
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        cycle = [node for node in reversed(error.args[1][1:]) if isinstance(node, int)]
        start = cycle.index(min(cycle))
        return [blocked[rank] for rank in cycle[start:] + cycle[:start]]
    return []


def _deadlock(cycle: list[Position], *, sure: bool) -> _Reason:
    numbers = [str(each.rank.rank) for each in cycle]
    if len(numbers) > _MOST_IN_A_CYCLE:
        numbers[_MOST_IN_A_CYCLE - 2 : -1] = ["..."]
    path = " -> ".join([*numbers, numbers[0]])
    lead = f"Ranks {'wait' if sure else 'may wait'} in a cycle, each for the next: {path}."
    blamed = min(cycle, key=lambda each: (each.in_collective, each.is_done))
    sending = {each.call.sends for each in cycle if each.call}
    if any(each.polls for each in cycle):
        return _Reason(lead, blamed, f"unless they work between their polls, {_MATCH}", "warn")
    if blamed.in_collective:
        fix = "make every rank call the same collectives in the same order"
    elif any(each.in_collective for each in cycle):
        fix = f"{_MATCH}, and that no collective stands between them"
    elif sure and sending == {True}:
        fix = "use MPI_Sendrecv, or post MPI_Irecv before the sends and wait for both after them"
    elif sure and sending == {False}:
        fix = "send before you receive, or use MPI_Sendrecv; if you do, see that the tags match"
    else:
        return _Reason(lead, blamed, _MATCH, may_be_network=True)
    return _Reason(lead, blamed, fix)
