"""stuck: where the ranks were when a job ended, or are now, and who waits for whom."""

import graphlib
import itertools
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from ompibuild.records.rank_watch import ANY_RANK, NANOSECOND, Kind, RankWatch, State, ThreadCall
from ompibuild.records.watch_summary import WatchFinding
from ompibuild.support.lists import first_lines
from ompibuild.watch.job import Job, ranks_text

_LONG_SECONDS = 1.0
# A rank notes every 25 ms that it lives, and Open MPI 5 ends the others 250 ms after a crash.
_FIRST_BY_SECONDS, _POLL_SECONDS, _ALIVE_SECONDS = 0.15, 0.3, 2.0
_MOST_GROUPS, _MOST_IN_A_CYCLE, _MOST_UNFOLDED = 8, 6, 4
_NEEDS_ALL = re.compile("MPI_I?(barrier|all(reduce|gather$|toall$)|finalize|comm_split)", re.I)
_NETWORK = "`ompibuild verify --all-pairs` on these nodes finds a broken link"


@dataclass(frozen=True, eq=False)
class _Position:
    """`call` is the one that the rank is in, or else its last. `awaited` may be empty."""

    rank: RankWatch
    call: ThreadCall | None
    inside: bool
    awaited: frozenset[int] = frozenset()

    @property
    def seconds(self) -> float:
        since = (self.call.since if self.inside else self.call.until) if self.call else 0
        return (self.rank.last_seen - since) * NANOSECOND if since else 0

    @property
    def end(self) -> float:
        """The time of day at which it was last seen."""
        return (self.rank.epoch + self.rank.last_seen) * NANOSECOND

    @property
    def is_blocked(self) -> bool:
        return self.inside and self.seconds >= _LONG_SECONDS

    @property
    def is_sure(self) -> bool:
        """Of several requests, some may be done. From most collectives, some ranks may be gone."""
        if self.call and self.call.collective:
            return bool(_NEEDS_ALL.match(_meeting(self.call)[0]))
        return bool(self.call and len(self.call.peers) == 1)


def stuck(job: Job, *, ended: bool) -> Iterator[WatchFinding]:
    if all(rank.state == State.FINALIZED for rank in job.ranks):
        return
    positions = _with_awaited([_position(rank) for rank in job.ranks])
    runs = not ended and time.time() - max(each.end for each in positions.values()) < _ALIVE_SECONDS
    runs &= any(rank.state <= State.RUNNING for rank in job.ranks)
    # A running job's records reach a shared disk at odd times, so no rank's end can be told.
    reasons = (_left, _sure_cycle, *[_died] * (not runs), _blocked)
    verdicts = filter(None, (reason(positions) for reason in reasons))
    lead, blamed, fix = next(verdicts, None) or _nothing_seen(runs)
    site = job.sites[blamed.call.entry.place] if blamed and blamed.call else ""
    lines = first_lines(_folded(positions, job, blamed), " groups of ranks", _MOST_GROUPS)
    heading = "Now:" if runs else "At the end:"
    detail = "\n".join([f"{lead} {heading}", *lines])
    yield WatchFinding("stuck", "fail" if blamed else "warn", detail, site, fix)


def _position(rank: RankWatch) -> _Position:
    def goes_on(call: ThreadCall) -> bool:
        just_now = (rank.last_seen - call.until) * NANOSECOND < _POLL_SECONDS
        return not call.until or (call.polling and just_now and rank.state == State.RUNNING)

    if inside := list(filter(goes_on, rank.threads)):
        return _Position(rank, min(inside, key=lambda call: call.since), inside=True)
    return _Position(rank, max(rank.threads, key=lambda call: call.until, default=None), False)


def _meeting(call: ThreadCall) -> tuple[str, tuple[range, ...]]:
    return (call.request or call.entry).call, call.members


def _with_awaited(positions: list[_Position]) -> dict[int, _Position]:
    """A collective waits for those of its members that are not in it."""
    arrived = defaultdict(set)
    for each in positions:
        if each.inside and each.call and each.call.collective:
            arrived[_meeting(each.call)].add(each.rank.rank)
    absent = {key: frozenset().union(*key[1]) - ranks for key, ranks in arrived.items()}
    found = {}
    for each in positions:
        awaited: frozenset[int] = frozenset()
        if each.inside and (call := each.call):
            awaited = absent[_meeting(call)] if call.collective else frozenset(call.peers)
        found[each.rank.rank] = _Position(each.rank, each.call, each.inside, awaited)
    return found


_Verdict = tuple[str, _Position | None, str]


def _left(positions: dict[int, _Position]) -> _Verdict | None:
    """Others may exit in turn, so the first counts."""
    for each in sorted(positions.values(), key=lambda each: each.end):
        if each.rank.state == State.ABORTED:
            fix = "see in the job's output why the program calls it"
            return f"Rank {each.rank.rank} called MPI_Abort.", each, fix
        if each.rank.state == State.EXITED:
            fix = "look for its error in the job's output, and call MPI_Finalize on every way out"
            return f"Rank {each.rank.rank} exited without MPI_Finalize.", each, fix
        if each.rank.state != State.FINALIZED:
            break
    return None


def _sure_cycle(positions: dict[int, _Position]) -> _Verdict | None:
    sure = {rank: each for rank, each in positions.items() if each.is_blocked and each.is_sure}
    cycle = _cycle(sure)
    return _deadlock([positions[rank] for rank in cycle], "wait") if cycle else None


def _died(positions: dict[int, _Position]) -> _Verdict | None:
    """When a rank dies, the launcher ends the others a moment later."""
    unfinished = (each for each in positions.values() if each.rank.state != State.FINALIZED)
    by_end = sorted(unfinished, key=lambda each: each.end)
    gaps = (later.end - earlier.end for earlier, later in itertools.pairwise(by_end))
    count = next((at for at, gap in enumerate(gaps, 1) if gap >= _FIRST_BY_SECONDS), 0)
    if not count:
        return None
    first, who = by_end[0], ranks_text(each.rank.rank for each in by_end[:count]).capitalize()
    fix = "give the job's output to `ompibuild explain`; for a backtrace, run that rank under gdb"
    if first.inside and first.call:
        lead = f"{who} died first, in {first.call.entry.call}."
        return lead, first, f"check that call's buffers, counts and types; then {fix}"
    return f"{who} died first, outside MPI.", first, fix


def _blocked(positions: dict[int, _Position]) -> _Verdict | None:
    blocked = {rank: each for rank, each in positions.items() if each.is_blocked}
    if not blocked:
        return None
    awaited = {rank for each in _distinct_waits(blocked) for rank in each if rank >= 0}
    if missing := sorted(awaited - blocked.keys()):
        waiter = next(each for each in blocked.values() if not each.awaited.isdisjoint(missing))
        fix = (
            "see what holds up the awaited rank after its last call, such as a loop, a kernel or a "
            "file; if it is only slow, give the job more time"
        )
        return f"The job waits for {ranks_text(missing)}.", waiter, fix
    if cycle := _cycle(blocked):
        return _deadlock([positions[rank] for rank in cycle], "may wait")
    fix = f"see that every call has its partner, with the same root, counts and tag; {_NETWORK}"
    first = max(blocked.values(), key=lambda each: (each.seconds // 1, -each.rank.rank))
    return f"MPI did not return on {ranks_text(blocked)}.", first, fix


def _distinct_waits(positions: dict[int, _Position]) -> set[frozenset[int]]:
    return {each.awaited for each in positions.values()}


def _cycle(blocked: dict[int, _Position]) -> list[int]:
    """From its lowest rank on, each waiting for the next."""
    graph: dict[int | frozenset[int], frozenset[int] | list[frozenset[int]]] = {}
    for rank, each in blocked.items():  # through the set, which a collective's ranks share
        graph[rank], graph[each.awaited] = [each.awaited], each.awaited
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        cycle = [node for node in reversed(error.args[1][1:]) if isinstance(node, int)]
        start = cycle.index(min(cycle))
        return cycle[start:] + cycle[:start]
    return []


def _deadlock(cycle: list[_Position], verb: str) -> _Verdict:
    numbers = [str(each.rank.rank) for each in cycle]
    if len(numbers) > _MOST_IN_A_CYCLE:
        numbers[_MOST_IN_A_CYCLE - 2 : -1] = ["..."]
    lead = f"Ranks {verb} in a cycle, each for the next: {' -> '.join([*numbers, numbers[0]])}."
    calls = [each.call for each in cycle if each.call]
    in_message = (each for each in cycle if each.call and each.call.entry.kind != Kind.FINALIZE)
    if any(call.collective for call in calls):
        fix = (
            "make every rank call the same collectives in the same order, and leave no message open"
        )
    elif verb == "wait" and all(call.sends for call in calls):
        fix = "use MPI_Sendrecv, or post MPI_Irecv before the sends and wait for both after them"
    elif verb == "wait" and not any(call.sends for call in calls):
        fix = "send before you receive, or use MPI_Sendrecv; if you do, see that the tags match"
    elif len({call.tag for call in calls} - {-1}) > 1:
        fix = "give each send and its receive the same tag"
    else:
        fix = f"see that each send and its receive have the same tag and communicator; {_NETWORK}"
    return lead, next(in_message, cycle[0]), fix


def _nothing_seen(runs: bool) -> _Verdict:
    if runs:
        return "The job is running, and no rank has waited long.", None, "ask again later"
    lead = "The job ended before MPI_Finalize, and no rank had waited long."
    return lead, None, "if it crashed, give its output to `ompibuild explain`; if not, give it time"


def _folded(positions: dict[int, _Position], job: Job, blamed: _Position | None) -> list[str]:
    groups = defaultdict(list)
    for each in positions.values():
        whom = each.awaited if len(positions) <= _MOST_UNFOLDED else None
        groups[_doing(each, job), whom].append(each)
    lines = []
    for (doing, _), alike in sorted(groups.items(), key=lambda pair: blamed not in pair[1]):
        line = f"{ranks_text(each.rank.rank for each in alike)}: {doing}"
        if (seconds := min(each.seconds for each in alike)) >= _LONG_SECONDS:
            line += f", for {seconds:.0f} s"
        lines.append(line + _waiting_for(alike))
    return lines


def _doing(position: _Position, job: Job) -> str:
    call, state = position.call, position.rank.state
    if state == State.FINALIZED or not call:
        return "finished" if call else "starting"

    def named(call: str, site: str) -> str:
        return f"{call} at {site}" if site else call

    where = named(call.entry.call, job.sites[call.entry.place])
    if not position.inside:
        return f"{'exited' if state == State.EXITED else 'outside MPI'} after {where}"
    if call.request:
        where += f" on {named(call.request.call, job.sites[call.request.place])}"
    return f"in {where}"


def _waiting_for(alike: list[_Position]) -> str:
    awaited = frozenset().union(*{each.awaited for each in alike})
    names = [ranks_text(known)] if (known := [rank for rank in awaited if rank >= 0]) else []
    names += ["any rank"] * (ANY_RANK in awaited)
    names += ["ranks that are not known"] * (min(awaited, default=0) < ANY_RANK)
    if not names:
        return ""
    tags = {each.call.tag for each in alike if each.call}
    tag = f" (tag {min(tags)})" if len(tags) == 1 and min(tags) >= 0 else ""
    return f", waiting for {' or '.join(names)}{tag}"
