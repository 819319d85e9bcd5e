"""shared-gpu and few-cores: ranks and threads that take turns."""

import re
from collections import defaultdict
from collections.abc import Iterator

from ompibuild.records.rank_watch import Gpu, RankWatch
from ompibuild.records.watch_summary import WatchFinding
from ompibuild.support.lists import and_more, first_names
from ompibuild.support.units import counted
from ompibuild.watch.job import Job, ranks_text

# Without MPS a call on a shared GPU waits for a turn, of about 150 us for each rank on it.
TURN_SECONDS = 150e-6
_TURNS_A_CALL = (0.5, 4)
_MPS_LEAST_SECONDS, _MPS_LEAST_SHARE = 0.25, 0.25
_CROWDED = 1.5  # busy threads for each core
_LEAST_SAMPLES = 5


def ranks_by_gpu(ranks: list[RankWatch]) -> dict[Gpu, list[RankWatch]]:
    found = defaultdict(list)
    for rank in ranks:
        if rank.gpu:
            found[rank.gpu].append(rank)
    return found


def shared_gpus(job: Job) -> Iterator[WatchFinding]:
    wasteful, taking_turns = [], []
    for host, ranks in job.hosts.items():
        users = ranks_by_gpu(ranks)
        gpu, sharers = max(users.items(), key=lambda pair: len(pair[1]), default=(None, []))
        if not gpu or len(sharers) < 2:
            continue
        shared = f"On {host}, {ranks_text(rank.rank for rank in sharers)} share the GPU {gpu.bus}"
        idle = sorted(each.bus for each in {g for rank in ranks for g in rank.gpus} - users.keys())
        # A rank whose record is missing may be on that GPU.
        if idle and len(job.ranks) == job.size:
            wasteful.append(f"{shared}, while no rank uses {first_names(idle)}")
        elif not any(rank.under_mps for rank in sharers):
            taking_turns.append((shared, len(sharers)))
    if wasteful:
        fix = (
            "before MPI_Init, choose the GPU by the local rank (OMPI_COMM_WORLD_LOCAL_RANK); "
            "or, with the program unchanged, add --own-gpu to `ompibuild run` or ompibuild-rank"
        )
        yield WatchFinding("shared-gpu", "warn", f"{_first_of(wasteful)}.", "", fix)
    elif taking_turns:
        yield from _would_gain_by_mps(job, [each for each, _ in taking_turns], taking_turns[0][1])


def _would_gain_by_mps(job: Job, shared: list[str], sharers: int) -> Iterator[WatchFinding]:
    least, most = _TURNS_A_CALL[0] * TURN_SECONDS, _TURNS_A_CALL[1] * TURN_SECONDS * sharers
    short = [
        call
        for call in job.calls
        if call.on_gpu and least * call.sums.calls < call.seconds < most * call.sums.calls
    ]
    seconds = sum(call.seconds for call in short) / len(job.ranks)
    if seconds >= max(_MPS_LEAST_SECONDS, _MPS_LEAST_SHARE * job.seconds):
        detail = (
            f"{_first_of(shared)}. Without MPS they take turns on it, and short GPU calls that "
            f"each wait for a turn took {seconds:.2g} s of {job.seconds:.2g} s."
        )
        fix = "start the job with `ompibuild run --mps`, or give each rank a GPU of its own"
        yield WatchFinding("shared-gpu", "warn", detail, short[0].site, fix)


def few_cores(job: Job) -> Iterator[WatchFinding]:
    crowds, threaded = [], False
    for host, ranks in job.hosts.items():
        on_cores = defaultdict(list)
        for rank in (rank for rank in ranks if rank.samples >= _LEAST_SAMPLES):
            on_cores[rank.cores].append(rank)
        for cores, sharers in on_cores.items():
            busy, count = sum(r.busy_threads / r.samples for r in sharers), _count_cores(cores)
            if count and busy >= _CROWDED * count:
                who = ranks_text(rank.rank for rank in sharers)
                crowds.append(
                    f"On {host}, {who} had {busy:.0f} busy threads on {counted(count, 'core')} "
                    f"({cores})"
                )
                threaded |= busy >= _CROWDED * len(sharers)
    if crowds:
        fix = "start no more ranks than there are cores, and bind no two to the same one"
        if threaded:
            fix = (
                "give each rank a core for each thread: mpirun --bind-to none, "
                "--map-by slot:PE=THREADS, or srun -c THREADS; or start fewer, with OMP_NUM_THREADS"
            )
        yield WatchFinding("few-cores", "warn", f"{_first_of(crowds)}.", "", fix)


def _count_cores(cores: str) -> int:
    runs = re.findall(r"([0-9]{1,5})(?:-([0-9]{1,5}))?", cores)
    return sum(len(range(int(first), int(last or first) + 1)) for first, last in runs)


def _first_of(sentences: list[str]) -> str:
    return ", ".join([sentences[0], *and_more(len(sentences) - 1, " like that")])
