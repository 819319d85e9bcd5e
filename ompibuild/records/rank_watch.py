"""The record that a watched rank leaves. ranks/watch/record.h has the layout, field by field."""

import enum
import os
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ompibuild.limits import MAX_WATCHED_RANKS

FORMAT = 1
ANY_RANK = -1
NANOSECOND = 1e-9
MEMORIES = ("", "host", "pinned", "device", "managed", "pool", "vmm")
GPU_MEMORIES = MEMORIES[3:]
_MAGIC = b"ompiwtch"
_MOST_ENTRIES, _MOST_THREADS, _MOST_PEERS, _TEXT_BYTES = 1024, 16, 8, 48 << 10


class State(enum.IntEnum):
    STARTING = 0
    RUNNING = 1
    FINALIZED = 2
    EXITED = 3
    ABORTED = 4


class Kind(enum.IntEnum):
    """The tables of ranks/watch/calls.toml."""

    INIT = 0
    FINALIZE = 1
    ABORT = 2
    MESSAGE = 3
    EXCHANGE = 4
    COLLECTIVE = 5
    START = 6
    WAIT = 7
    POLL = 8
    FREE_REQUEST = 9
    FREE_COMM = 10
    ATTACH = 11
    OTHER = 12


class Trait(enum.IntFlag):
    GAPS = 1
    IN_PLACE = 2
    LEADING_HOLE = 4
    FROM_BOTTOM = 8
    INTO_GPU = 16
    ATTACHED_GPU_BUFFER = 32
    REAL16 = 64
    MIXED_MEMORY = 128
    HOST_OPERATOR = 256
    NON_BLOCKING = 512


class Race(enum.IntFlag):
    IN_INPUT = 1
    IN_OUTPUT = 2
    BEFORE_WAIT = 4


class Place(NamedTuple):
    """A line of Python, or with `stamp` an address in a program or library."""

    file: str
    position: int
    stamp: int


class Entry(NamedTuple):
    """A rank's calls of one name, from one place, on one kind of buffer. Times are nanoseconds."""

    call: str
    kind: Kind
    memory: str
    traits: int
    place: Place
    calls: int
    messages: int
    bytes: int
    time: int
    quickest_time: int
    quickest_bytes: int
    copies: int
    staged_bytes: int
    mappings: int
    mapped_again: int
    mapping_time: int
    looks: int
    races: int
    race_kinds: int
    gave_up: int
    fault: str
    fault_fix: str


@dataclass(frozen=True)
class ThreadCall:
    """The call that a thread is in, or was in last. Ranks are those of MPI_COMM_WORLD."""

    entry: Entry
    since: int
    until: int  # 0 while it lasts
    polling: bool
    request: Entry | None
    members: tuple[range, ...]
    collective: bool
    sends: bool
    tag: int
    peers: tuple[int, ...]


class _Header(NamedTuple):
    format: int
    rank: int
    size: int
    state: int
    spawned: int
    epoch: int
    started: int
    ready: int
    last_seen: int
    own_time: int
    host: int
    pml: int
    settings: int
    cores: int
    samples: int
    busy_threads: int
    gpus: int
    gpu: int
    uses_gpu: int
    under_mps: int
    context_at_init: int
    sees_all_streams: int
    entries: int


class Gpu(NamedTuple):
    uuid: str
    bus: str


@dataclass(frozen=True)
class RankWatch:
    """`ready` and `last_seen` are nanoseconds of its host's clock; add `epoch` for the day's."""

    rank: int
    size: int
    state: State
    spawned: bool
    epoch: int
    ready: int
    last_seen: int
    own_time: int
    host: str
    pml: str
    settings: dict[str, str]
    cores: str
    samples: int
    busy_threads: int
    gpus: tuple[Gpu, ...]
    gpu: Gpu | None
    under_mps: bool
    context_at_init: bool
    sees_all_streams: bool
    entries: list[Entry]
    threads: list[ThreadCall]

    @property
    def seconds(self) -> float:
        """From the end of MPI_Init on."""
        return (self.last_seen - self.ready) * NANOSECOND if self.ready else 0

    @property
    def last_seen_at(self) -> float:
        """The time of day, in seconds."""
        return (self.epoch + self.last_seen) * NANOSECOND

    @property
    def mpi_seconds(self) -> float:
        ended = sum(entry.time for entry in self.entries if entry.kind != Kind.INIT)
        going_on = sum(self.last_seen - call.since for call in self.threads if not call.until)
        return min((ended + going_on) * NANOSECOND, self.seconds)


_HEADER = struct.Struct(f"=8s{len(_Header._fields)}q")
_THREAD = struct.Struct(f"={10 + _MOST_PEERS}q")
_ENTRY = struct.Struct("=24q")
_TEXTS_AT = _HEADER.size + _MOST_THREADS * _THREAD.size
_ENTRIES_AT = _TEXTS_AT + _TEXT_BYTES


def read_rank_watch(file: Path) -> RankWatch:
    """Raises OSError, or ValueError with the reason."""
    try:
        with file.open("rb") as stream:
            start = stream.read(_ENTRIES_AT)
            magic, *numbers = _HEADER.unpack_from(start)
            header = _Header(*numbers)
            if magic == _MAGIC and header.format > FORMAT:
                raise NewerFormatError("a newer ompibuild wrote it")
            _require(magic == _MAGIC and 0 <= header.entries <= _MOST_ENTRIES)
            table = stream.read(header.entries * _ENTRY.size)
        _require(len(start) + len(table) == _ENTRIES_AT + header.entries * _ENTRY.size)
        return _parse(header, start, table)
    except NewerFormatError:
        raise
    except (ValueError, IndexError, TypeError, struct.error):
        raise ValueError("it is damaged") from None


class NewerFormatError(ValueError):
    pass


def _require(holds: bool) -> None:
    if not holds:
        raise ValueError


class _Texts(dict[int, str]):
    def __init__(self, raw: bytes) -> None:
        self._raw = raw

    def __missing__(self, start: int) -> str:
        _require(start >= 0)
        self[start] = os.fsdecode(self._raw[start : self._raw.index(0, start)])
        return self[start]


def _parse(header: _Header, start: bytes, table: bytes) -> RankWatch:
    texts = _Texts(start[_TEXTS_AT:])
    _require(0 <= header.rank < header.size <= MAX_WATCHED_RANKS)
    _require(min(header.ready, header.own_time, header.samples, header.busy_threads) >= 0)
    entries = [_entry(row, texts) for row in _ENTRY.iter_unpack(table)]
    rows = _THREAD.iter_unpack(start[_HEADER.size : _TEXTS_AT])
    threads = [_thread(row, entries, texts, header.size) for row in rows if row[0]]
    gpus = tuple(Gpu(*line.split(" ")) for line in texts[header.gpus].splitlines())
    settings = (line.partition("=") for line in texts[header.settings].splitlines())
    moments = (moment for call in threads for moment in (call.since, call.until))
    return RankWatch(
        rank=header.rank,
        size=header.size,
        state=State(header.state),
        spawned=header.spawned == 1,
        epoch=header.epoch,
        ready=header.ready,
        last_seen=max(header.last_seen, header.ready, *moments),
        own_time=header.own_time,
        host=texts[header.host],
        pml=texts[header.pml],
        settings={name: value for name, _, value in settings},
        cores=texts[header.cores],
        samples=header.samples,
        busy_threads=header.busy_threads,
        gpus=gpus,
        gpu=gpus[header.gpu] if header.uses_gpu and 0 <= header.gpu < len(gpus) else None,
        under_mps=bool(header.under_mps),
        context_at_init=bool(header.context_at_init),
        sees_all_streams=bool(header.sees_all_streams),
        entries=entries,
        threads=threads,
    )


def _entry(row: tuple[int, ...], texts: _Texts) -> Entry:
    _require(min(row) >= 0)
    call, kind, memory, traits, file, position, stamp, *counts, fault, fix = row
    place = Place(texts[file], position, stamp)
    named = (texts[call], Kind(kind), MEMORIES[memory], traits, place)
    return Entry._make((*named, *counts, texts[fault], texts[fix]))


def _thread(row: tuple[int, ...], entries: list[Entry], texts: _Texts, size: int) -> ThreadCall:
    entry, since, until, polling, request, members, collective, sends, tag, count, *peers = row
    _require(min(entry, since, until, request, count) >= 0 and max(peers) < size)
    runs = (map(int, run.split(":")) for run in texts[members].split(",") if run)
    return ThreadCall(
        entry=entries[entry - 1],
        since=since,
        until=until,
        polling=bool(polling),
        request=entries[request - 1] if request else None,
        members=tuple(range(max(a, 0), min(b + 1, size), abs(step)) for a, b, step in runs),
        collective=bool(collective),
        sends=bool(sends),
        tag=tag,
        peers=tuple(peers[:count]),
    )
