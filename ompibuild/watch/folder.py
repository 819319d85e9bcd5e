"""Find a job's records in a folder, and read those that are sound."""

import itertools
import os
import re
import statistics
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ompibuild.errors import UsageError
from ompibuild.limits import MAX_FILES
from ompibuild.records.rank_watch import RankWatch, read_rank_watch

RECORDS_FOLDER = "ranks"  # in the log folder of `run --watch`
_NAME = re.compile(r"rank-([0-9]{1,9})-([0-9a-f]{1,16})-([0-9a-f]{1,16})\.watch")


class RecordFile(NamedTuple):
    started: int
    rank: int
    job: str
    path: Path


@dataclass(frozen=True)
class JobRecords:
    """`unread` has, for each rank whose record is there and of no use, the reason.

    `started` is the time of day, in nanoseconds.
    """

    ranks: list[RankWatch]
    size: int
    unread: dict[int, str]
    started: int
    other_jobs: int


def record_files(folder: Path) -> list[RecordFile]:
    """The oldest first. A folder that is closed to us has none."""
    try:
        with os.scandir(folder) as listed:
            entries = list(itertools.islice(listed, MAX_FILES + 1))
    except OSError:
        return []
    if len(entries) > MAX_FILES:
        message = f"{folder} holds more than {MAX_FILES} files"
        raise UsageError(message, fix="name the log itself, or a smaller folder")
    names = filter(None, (_NAME.fullmatch(entry.name) for entry in entries))
    files = (RecordFile(int(m[3], 16), int(m[1]), m[2], folder / m[0]) for m in names)
    return sorted(file for file in files if os.path.isfile(file.path))  # noqa: PTH113 (never raises)


def read_latest_job(files: list[RecordFile]) -> JobRecords:
    """A job that another one spawned is passed over for its parent."""
    jobs: dict[str, dict[int, RecordFile]] = defaultdict(dict)
    for file in files:
        jobs[file.job][file.rank] = file
    for job in dict.fromkeys(file.job for file in reversed(files)):
        records = _read(jobs[job], len(jobs) - 1)
        if not any(rank.spawned for rank in records.ranks):
            break
    return records


def _read(files: dict[int, RecordFile], other_jobs: int) -> JobRecords:
    ranks, unread = [], {}
    for number, file in sorted(files.items()):
        try:
            rank = read_rank_watch(file.path)
        except OSError as error:
            unread[number] = str(error.strerror)
        except ValueError as error:
            unread[number] = str(error)
        else:
            if rank.rank == number:
                ranks.append(rank)
            else:
                unread[number] = "it is damaged"
    # A launcher in a container gives each job one name, so the newest ranks tell the size.
    newest = sorted(ranks, key=lambda rank: rank.last_seen_at, reverse=True)
    size = next(iter(statistics.multimode(rank.size for rank in newest[:3])), 0)
    ranks = [rank for rank in ranks if rank.size == size]
    return JobRecords(ranks, size, unread, max(files.values()).started, other_jobs)
