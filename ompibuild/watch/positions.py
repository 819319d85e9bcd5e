"""Where each rank of an unfinished job is, and whom it waits for."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace

from ompibuild.records.rank_watch import ANY_RANK, NANOSECOND, Kind, RankWatch, State, ThreadCall
from ompibuild.watch.job import Job, ranks_text

LONG_SECONDS = 1.0
_POLL_SECONDS = 0.3
_MOST_UNFOLDED = 4
_NEEDS_ALL = re.compile("MPI_I?(barrier|all(reduce|gather$|toall$)|finalize|comm_split)", re.I)


@dataclass(frozen=True, eq=False)
class Position:
    """`call` is the one that the rank is in, or else its last.

    `seconds` have passed since any of its threads began or ended a call.
    """

    rank: RankWatch
    call: ThreadCall | None
    inside: bool
    seconds: float
    awaited: frozenset[int] = frozenset()

    @property
    def is_blocked(self) -> bool:
        return self.inside and self.seconds >= LONG_SECONDS

    @property
    def polls(self) -> bool:
        return bool(self.call and self.call.polling)

    @property
    def in_collective(self) -> bool:
        return bool(self.inside and self.call and self.call.collective)

    @property
    def is_done(self) -> bool:
        in_finalize = self.inside and self.call and self.call.entry.kind == Kind.FINALIZE
        return bool(in_finalize) or self.rank.state == State.FINALIZED

    @property
    def is_sure(self) -> bool:
        """Whether it cannot go on without each rank of `awaited`.

        Of several requests some may be done, some ranks may have left a collective, and a rank
        that polls may work in between.
        """
        if not self.call or self.polls:
            return False
        if self.call.collective:
            return bool(_NEEDS_ALL.match(_meeting(self.call)[0]))
        return len(self.call.peers) == 1


def positions_of(job: Job) -> dict[int, Position]:
    """A collective waits for those of its members that are not in it."""
    positions = {rank.rank: _position(rank) for rank in job.ranks}
    inside = [(rank, each.call) for rank, each in positions.items() if each.inside and each.call]
    arrived = defaultdict(set)
    for rank, call in inside:
        if call.collective:
            arrived[_meeting(call)].add(rank)
    absent = {key: frozenset().union(*key[1]) - ranks for key, ranks in arrived.items()}
    for rank, call in inside:
        awaited = absent[_meeting(call)] if call.collective else frozenset(call.peers)
        positions[rank] = replace(positions[rank], awaited=awaited)
    return positions


def _meeting(call: ThreadCall) -> tuple[str, tuple[range, ...]]:
    return (call.request or call.entry).call, call.members


def _position(rank: RankWatch) -> Position:
    def goes_on(call: ThreadCall) -> bool:
        just_now = (rank.last_seen - call.until) * NANOSECOND < _POLL_SECONDS
        return not call.until or (call.polling and just_now and rank.state == State.RUNNING)

    def changed(call: ThreadCall) -> int:
        return call.since if goes_on(call) else call.until

    inside = list(filter(goes_on, rank.threads))
    latest = max(map(changed, rank.threads), default=rank.last_seen)
    call = max(inside or rank.threads, key=changed, default=None)
    return Position(rank, call, bool(inside), (rank.last_seen - latest) * NANOSECOND)


def position_lines(positions: dict[int, Position], job: Job, first: Position | None) -> list[str]:
    """Ranks at one line share a line, unless the job is small enough to show whom each awaits."""
    groups = defaultdict(list)
    for each in positions.values():
        whom = each.awaited if len(positions) <= _MOST_UNFOLDED else None
        groups[_doing(each, job), whom].append(each)
    lines = []
    for (doing, _), alike in sorted(groups.items(), key=lambda pair: first not in pair[1]):
        line = f"{ranks_text(each.rank.rank for each in alike)}: {doing}"
        if (seconds := min(each.seconds for each in alike)) >= LONG_SECONDS:
            line += f", for {seconds:.0f} s"
        lines.append(line + _waiting_for(alike))
    return lines


def _doing(position: Position, job: Job) -> str:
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


def _waiting_for(alike: list[Position]) -> str:
    awaited = frozenset().union(*{each.awaited for each in alike})
    names = [ranks_text(known)] if (known := [rank for rank in awaited if rank >= 0]) else []
    names += ["any rank"] * (ANY_RANK in awaited)
    names += ["ranks that are not known"] * (min(awaited, default=0) < ANY_RANK)
    if not names:
        return ""
    tags = {each.call.tag for each in alike if each.call}
    tag = f" (tag {min(tags)})" if len(tags) == 1 and min(tags) >= 0 else ""
    return f", waiting for {' or '.join(names)}{tag}"
