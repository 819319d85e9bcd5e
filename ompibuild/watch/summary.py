"""From a folder of records to the job's summary."""

import os
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

from ompibuild.errors import UsageError
from ompibuild.records.rank_watch import NANOSECOND, Kind, RankWatch, State
from ompibuild.records.reader import read_if_sound
from ompibuild.records.runlog import LATEST
from ompibuild.records.watch_summary import (
    WATCH_FILE,
    WATCH_SCHEMA,
    WatchedCall,
    WatchedRank,
    WatchFinding,
    WatchSummary,
)
from ompibuild.support.lists import first_names
from ompibuild.support.units import counted
from ompibuild.watch.findings.imbalance import imbalance
from ompibuild.watch.findings.placement import few_cores, shared_gpus
from ompibuild.watch.findings.slow_paths import slow_paths
from ompibuild.watch.findings.stuck import stuck
from ompibuild.watch.findings.wrong_data import known_faults, missing_syncs
from ompibuild.watch.folder import RECORDS_FOLDER, JobRecords, read_latest_job, record_files
from ompibuild.watch.job import CallSite, Job, ranks_text
from ompibuild.watch.sites import Sites, name_sites

_ALIVE_SECONDS = 2.0


@dataclass(frozen=True)
class _Numbered:
    schema: int


def find_summary(folder: Path, env: Mapping[str, str]) -> WatchSummary | None:
    """None if no job was watched there. A saved one has the lines from before any rebuild."""
    if folder.name == WATCH_FILE or (folder.suffix == ".watch" and folder.is_file()):
        folder = folder.parent
    for place in (folder, folder / LATEST):
        if saved := _saved(place / WATCH_FILE):
            return saved
        for records in (place, place / RECORDS_FOLDER):
            if summary := summarize(records, env, ended=False):
                return summary
    return None


def _saved(file: Path) -> WatchSummary | None:
    if not os.path.isfile(file):  # noqa: PTH113 (never raises)
        return None
    if (saved := read_if_sound(file, WatchSummary)) and saved.schema == WATCH_SCHEMA:
        return saved
    if (numbered := read_if_sound(file, _Numbered)) and numbered.schema > WATCH_SCHEMA:
        raise UsageError(f"a newer ompibuild wrote {file}", fix="upgrade ompibuild")
    return None


def summarize(folder: Path, env: Mapping[str, str], *, ended: bool) -> WatchSummary | None:
    """None if it has no record. `ended` is for a caller who knows that the job has."""
    if not (files := record_files(folder)):
        return None
    records = read_latest_job(files)
    if not records.ranks:
        raise UsageError(
            f"no rank's record in {folder} can be read",
            evidence=sorted(set(records.unread.values())),
            fix="copy the folder again, or repeat the job; for newer records, upgrade ompibuild",
        )
    sites = name_sites((entry.place for rank in records.ranks for entry in rank.entries), env)
    seen = (rank.last_seen_at for rank in records.ranks if rank.state <= State.RUNNING)
    is_running = not ended and time.time() - max(seen, default=0) < _ALIVE_SECONDS
    job = Job(records.ranks, records.size, sites.names, is_running)
    started = datetime.fromtimestamp(records.started * NANOSECOND, timezone.utc)
    # Nobody can shorten these two, and they would head every short job's list.
    calls = (call for call in job.calls if call.sums.kind not in (Kind.INIT, Kind.FINALIZE))
    return WatchSummary(
        WATCH_SCHEMA,
        started.isoformat(timespec="seconds"),
        tuple(map(_rank_row, job.ranks)),
        tuple(map(_call_row, calls)),
        _findings(job),
        tuple(_notes(records, job, sites)),
    )


def _findings(job: Job) -> tuple[WatchFinding, ...]:
    ending, crowds = list(stuck(job)), list(few_cores(job))
    is_stuck = any(finding.status == "fail" for finding in ending)
    return (
        *known_faults(job),
        *missing_syncs(job),
        *ending,
        *crowds,
        *shared_gpus(job),
        *slow_paths(job, crowded=bool(crowds)),
        *(() if is_stuck else imbalance(job)),
    )


def _rank_row(rank: RankWatch) -> WatchedRank:
    seconds = round(rank.seconds, 6), round(rank.mpi_seconds, 6)
    return WatchedRank(rank.rank, rank.host, rank.gpu.bus if rank.gpu else "", rank.cores, *seconds)


def _call_row(call: CallSite) -> WatchedCall:
    seconds = round(call.seconds + sum(call.unfinished), 9)
    totals = call.sums.calls + len(call.unfinished), call.sums.bytes, seconds
    return WatchedCall(call.call, call.memory, call.contiguous, call.site, *totals)


def _notes(records: JobRecords, job: Job, sites: Sites) -> Iterator[str]:
    if job.is_running:
        yield "The job is still running."
    for reason in sorted(set(records.unread.values())):
        ranks = ranks_text(rank for rank, why in records.unread.items() if why == reason)
        yield f"The record of {ranks} is left out: {reason}."
    if absent := set(range(job.size)) - {rank.rank for rank in job.ranks} - records.unread.keys():
        yield (
            f"There is no record of {ranks_text(absent)}. A rank leaves one once it calls "
            "MPI_Init, if its node shares this folder."
        )
    if records.other_jobs:
        others = counted(records.other_jobs, "other job")
        yield f"This is the folder's latest job. It also holds {others}."
    if names := first_names(sorted(sites.without_lines)):
        yield f"For source lines, compile {names} with -g, and have binutils' addr2line on PATH."
    if names := first_names(sorted(sites.changed)):
        yield f"There are no source lines for {names}, which has changed or is not on this machine."
    if any(rank.gpu and not rank.sees_all_streams for rank in job.ranks):
        yield (
            "missing-sync saw only the default stream and those that it waits for. "
            "For the others it needs a driver of CUDA 12.5 or later."
        )
    if gave_up := next((call for call in job.calls if call.sums.gave_up), None):
        yield (
            f"The GPU stayed busy for over 2 s at {gave_up.site or gave_up.call}, so "
            "missing-sync did not wait for it, and paused."
        )
