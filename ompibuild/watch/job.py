"""A watched job as the findings see it: its ranks, and their calls joined by line."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from ompibuild.records.rank_watch import GPU_MEMORIES, NANOSECOND, Entry, Place, RankWatch, Trait

_MOST_RUNS = 6


@dataclass(frozen=True)
class CallSite:
    """All ranks' calls of one name, from one line, on one kind of buffer."""

    call: str
    site: str
    memory: str
    contiguous: bool
    entries: list[tuple[RankWatch, Entry]]

    @property
    def on_gpu(self) -> bool:
        return self.memory in GPU_MEMORIES

    @cached_property
    def sums(self) -> Entry:
        """Only its counts mean anything."""
        columns = zip(*(entry for _, entry in self.entries), strict=True)
        return Entry._make(sum(each) if type(each[0]) is int else each[0] for each in columns)

    @cached_property
    def ranks(self) -> list[RankWatch]:
        return list({rank.rank: rank for rank, _ in self.entries}.values())

    @property
    def seconds(self) -> float:
        return self.sums.time * NANOSECOND

    @cached_property
    def unfinished(self) -> list[float]:
        """The seconds so far of each call that never returned, which `sums` leave out."""
        return [
            (rank.last_seen - call.since) * NANOSECOND
            for rank, entry in self.entries
            for call in rank.threads
            if call.entry is entry and not call.until
        ]

    def has(self, trait: Trait) -> bool:
        return any(entry.traits & trait for _, entry in self.entries)


@dataclass(frozen=True)
class Job:
    """`ranks` may lack some of `size`."""

    ranks: list[RankWatch]
    size: int
    sites: dict[Place, str]
    is_running: bool

    @cached_property
    def calls(self) -> list[CallSite]:
        """The longest first."""
        joined = defaultdict(list)
        gaps = Trait.GAPS.value
        for rank in self.ranks:
            for entry in rank.entries:
                key = (entry.call, self.sites[entry.place], entry.memory, not entry.traits & gaps)
                joined[key].append((rank, entry))
        calls = (CallSite(*key, entries) for key, entries in joined.items())
        return sorted(calls, key=lambda call: -call.seconds - sum(call.unfinished))

    @cached_property
    def seconds(self) -> float:
        return max(rank.seconds for rank in self.ranks)

    @cached_property
    def hosts(self) -> dict[str, list[RankWatch]]:
        by_host = defaultdict(list)
        for rank in self.ranks:
            by_host[rank.host].append(rank)
        return by_host


def ranks_text(ranks: Iterable[int]) -> str:
    """Such as `rank 3` or `ranks 0-2, 5`."""
    numbers = sorted(set(ranks))
    groups = itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    runs = [[number for _, number in group] for _, group in groups]
    words = [f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs]
    shown = ", ".join(words[:_MOST_RUNS])
    if len(words) > _MOST_RUNS:
        return f"{len(numbers):,} ranks ({shown}, ...)"
    return f"ranks {shown}" if numbers[1:] else f"rank {shown}"
