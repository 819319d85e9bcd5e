"""What simulated records come to."""

import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ompibuild.errors import UsageError
from ompibuild.records import rank_watch
from ompibuild.records.rank_watch import Kind, State, Trait
from ompibuild.report.watch_page import watch_html
from ompibuild.watch.summary import find_summary, summarize
from tests.watch.simulated import SECOND, call, on_gpu, write_large_job, write_rank

MIB = 1 << 20
WORLD = {"members": "0:3:1", "collective": 1}
STAGED = {"calls": 100, "bytes": 800 * MIB, "staged_bytes": 800 * MIB, "time": 2 * SECOND}


def summary_of(folder):
    return summarize(folder, {}, ended=True)


def findings_of(folder):
    return [(f.id, f.site, f"{f.detail} {f.fix}") for f in summary_of(folder).findings]


def write_pair(folder, *calls, **header):
    for rank in (0, 1):
        write_rank(folder, rank, 2, calls, **header)


def the_one(folder, identifier):
    ((found, site, words),) = findings_of(folder)
    assert found == identifier, words
    return f"{site} {words}"


def test_calls_are_summed_over_ranks_by_line_and_memory(tmp_path):
    def send(line, memory, **more):
        return call("MPI_Send", line, Kind.MESSAGE, memory, calls=3, bytes=24, **more)

    column = send(5, "device", time=SECOND // 4, traits=Trait.GAPS)
    write_pair(tmp_path, send(5, "host", time=1000), column, send(5, "host", traits=Trait.IN_PLACE))
    assert [tuple(vars(each).values()) for each in summary_of(tmp_path).calls] == [
        ("MPI_Send", "device", False, "app.py:5", 6, 48, 0.5),
        ("MPI_Send", "host", True, "app.py:5", 12, 96, 2e-6),
    ]


@pytest.mark.parametrize(("under_mps", "each", "found"), [(0, 300, 1), (1, 300, 0), (0, 30, 0)])
def test_only_calls_that_wait_for_turns_would_gain_by_mps(tmp_path, under_mps, each, found):
    calls = call("MPI_Send", 9, Kind.MESSAGE, "device", calls=5 * 10**6 // each, time=5 * SECOND)
    write_pair(tmp_path, calls, under_mps=under_mps, **on_gpu(0))
    assert [(f[0], "--mps" in f[2]) for f in findings_of(tmp_path)] == [
        ("shared-gpu", True)
    ] * found


def test_a_gpu_is_not_called_idle_if_a_rank_is_missing(tmp_path):
    for rank in (0, 1):
        write_rank(tmp_path, rank, 3, **on_gpu(0, visible=2))
    assert findings_of(tmp_path) == []
    write_rank(tmp_path, 2, 3, **on_gpu(0, visible=2))
    assert "while no rank uses 0000:01:00.0" in the_one(tmp_path, "shared-gpu")


def test_ranks_on_one_core_are_crowded_and_on_two_are_not(tmp_path):
    write_pair(tmp_path, cores="4", samples=20, busy_threads=20)
    assert "ranks 0-1 had 2 busy threads on 1 core (4)" in the_one(tmp_path, "few-cores")
    write_pair(tmp_path, cores="4,6", samples=20, busy_threads=20)
    assert findings_of(tmp_path) == []


@pytest.mark.parametrize(
    ("of_call", "of_rank", "cause"),
    [
        ({"memory": "pool"}, {}, "buffers from a stream-ordered pool"),
        ({"memory": "vmm"}, {}, "buffers from VMM"),
        ({"traits": Trait.MIXED_MEMORY}, {}, "the other buffer is in host memory"),
        ({"traits": Trait.HOST_OPERATOR}, {}, "applies this operator on the CPU"),
        ({}, {"settings": "UCX_TLS=^cuda_ipc\n"}, "unset UCX_TLS"),
        ({}, {"pml": "ob1", "settings": "OMPI_MCA_btl=self,tcp\n"}, "unset OMPI_MCA_btl"),
        ({}, {"pml": "ob1"}, "no CUDA context when MPI started"),
        ({}, {"settings": "UCX_TLS=sm,cuda\n"}, "through host memory. run `ompibuild verify`"),
        ({"traits": Trait.GAPS, "bytes": 409600, "copies": 102400}, {}, "1,024 small copies"),
        ({"staged_bytes": 0, "mappings": 100, "mapping_time": SECOND}, {}, "buffers are new"),
        (
            {"staged_bytes": 0, "mappings": 100, "mapped_again": 96, "mapping_time": SECOND},
            {"settings": "UCX_CUDA_IPC_CACHE=n\n"},
            "unset UCX_CUDA_IPC_CACHE",
        ),
    ],
)
def test_a_slow_call_gets_its_cause(tmp_path, of_call, of_rank, cause):
    slow = call("MPI_Send", 4, Kind.MESSAGE, **({"memory": "device"} | STAGED | of_call))
    write_pair(tmp_path, slow, **of_rank)
    words = the_one(tmp_path, "slow-path")
    assert words.startswith("app.py:4 MPI_Send took 20 ms a call") and cause in words


@pytest.mark.parametrize(
    "change",
    [{"staged_bytes": 0}, {"messages": 6400}, {"time": SECOND // 10}, {"bytes": 40 << 30}],
    ids=["it only waits", "small messages", "little of the run", "fast"],
)
def test_a_long_call_alone_is_no_slow_path(tmp_path, change):
    write_pair(tmp_path, call("MPI_Recv", 4, Kind.MESSAGE, "device", **(STAGED | change)))
    assert findings_of(tmp_path) == []


def test_a_collective_is_slow_if_its_quickest_call_is(tmp_path):
    def allreduce(quickest):
        times = {"time": 5 * SECOND, "quickest_time": quickest, "quickest_bytes": 8}
        return call("MPI_Allreduce", calls=1000, bytes=8000, **times)

    write_pair(tmp_path, allreduce(4 * 10**6), settings="UCX_TLS=tcp\n")
    assert "quickest took 4 ms, under UCX_TLS=tcp" in the_one(tmp_path, "slow-path")
    write_rank(tmp_path, 1, 2, [allreduce(2000)])
    assert findings_of(tmp_path) == []


def test_one_rank_that_waits_for_many_is_no_imbalance(tmp_path):
    for rank in range(4):
        write_rank(tmp_path, rank, 4, [call("MPI_Recv", time=9 * SECOND * (rank == 0))])
    assert findings_of(tmp_path) == []
    for rank in range(4):
        write_rank(tmp_path, rank, 4, [call("MPI_Recv", time=9 * SECOND * (rank != 2))])
    assert "waited 9 s of 10 s for rank 2 on node" in the_one(tmp_path, "imbalance")


def test_a_collective_waits_for_the_rank_that_is_outside_mpi(tmp_path):
    for rank in range(3):
        write_rank(tmp_path, rank, 4, [call("MPI_Barrier", 30)], WORLD)
    write_rank(tmp_path, 3, 4, [call("MPI_Bcast", 20)], {**WORLD, "until": 3 * SECOND})
    assert the_one(tmp_path, "stuck").splitlines()[:2] == [
        "app.py:30 The job waits for rank 3. At the end:",
        "ranks 0-2: in MPI_Barrier at app.py:30, for 9 s, waiting for rank 3",
    ]
    assert "rank 3: outside MPI after MPI_Bcast at app.py:20" in the_one(tmp_path, "stuck")


def test_a_rank_that_may_have_left_a_gather_closes_no_cycle(tmp_path):
    for rank, name in enumerate(["MPI_Gather", "MPI_Bcast", "MPI_Bcast"]):
        write_rank(tmp_path, rank, 4, [call(name)], WORLD)
    write_rank(tmp_path, 3, 4, [call("MPI_Barrier")], {"until": 3 * SECOND})
    assert "The job waits for rank 3." in the_one(tmp_path, "stuck")


def test_a_wait_for_several_requests_proves_no_cycle(tmp_path):
    waitall = [call("MPI_Waitall", kind=Kind.WAIT)]
    for rank, peers in enumerate([[1, 2], [0, 2], [0, 1]]):
        write_rank(tmp_path, rank, 3, waitall, {"peers": peers})
    assert "Ranks may wait in a cycle" in the_one(tmp_path, "stuck")
    write_rank(tmp_path, 2, 3, waitall, {"until": 3 * SECOND})
    assert "The job waits for rank 2." in the_one(tmp_path, "stuck")


@pytest.mark.parametrize(
    ("last", "words"),
    [
        ({"last_seen": 10 * SECOND}, "Rank 3 died first, outside MPI."),
        ({"last_seen": 10 * SECOND, "state": State.EXITED}, "Rank 3 exited without MPI_Finalize."),
        ({"last_seen": 10 * SECOND, "state": State.ABORTED}, "Rank 3 ended the job for an error"),
    ],
)
def test_the_rank_that_ended_the_job_is_named(tmp_path, last, words):
    for rank in range(3):
        write_rank(tmp_path, rank, 4, [call("MPI_Barrier", 30)], WORLD)
    write_rank(tmp_path, 3, 4, [call("MPI_Bcast", 20)], {"until": 3 * SECOND}, **last)
    assert the_one(tmp_path, "stuck").startswith(f" {words}")


@pytest.mark.parametrize("state", [State.RUNNING, State.FINALIZED])
def test_a_rank_that_went_on_to_finalize_is_not_called_slow(tmp_path, state):
    pair = {**WORLD, "members": "0:1:1"}
    write_rank(tmp_path, 0, 2, [call("MPI_Bcast", 30)], pair)
    write_rank(tmp_path, 1, 2, [call("MPI_Finalize", kind=Kind.FINALIZE)], pair, state=state)
    words = the_one(tmp_path, "stuck")
    assert words.startswith("app.py:30 Rank 1 went on to MPI_Finalize") and "-m mpi4py" in words


def test_ranks_that_poll_may_be_at_work_or_have_crashed(tmp_path):
    def write(rank, end):
        polling = {"peers": [1 - rank], "polling": 1, "until": end - 1000}
        write_rank(tmp_path, rank, 2, [call("MPI_Iprobe")], polling, last_seen=end)

    write(0, 11 * SECOND)
    write(1, 11 * SECOND)
    assert [finding.status for finding in summary_of(tmp_path).findings] == ["warn"]
    write(1, 10 * SECOND)
    assert "Rank 1 died first, outside MPI." in the_one(tmp_path, "stuck")


def test_a_sound_job_that_was_stopped_is_only_a_warning(tmp_path):
    write_pair(tmp_path, call("MPI_Bcast"), inside={"since": 11 * SECOND - 5000})
    (finding,) = summary_of(tmp_path).findings
    assert finding.status == "warn" and "no rank had waited long" in finding.detail


def test_1024_ranks_come_to_one_screen_in_seconds(ompibuild, tmp_path):
    write_large_job(tmp_path, lines=50)
    started = time.monotonic()
    screen = ompibuild("explain", tmp_path).stdout
    assert time.monotonic() - started < 10 and len(screen.splitlines()) < 24
    assert "each for the next: 0 -> 1 -> 2 -> 3 -> ... -> 1023 -> 0." in screen
    assert "ranks 0-1023: in MPI_Send at app.py:7, for 9 s" in screen


def test_a_damaged_or_missing_record_costs_only_its_rank(tmp_path):
    files = [write_rank(tmp_path, rank, 6, [call("MPI_Bcast")]) for rank in range(6)]
    files[1].write_bytes(files[1].read_bytes()[:-1])
    files[2].write_bytes(b"")
    files[3].unlink()
    write_rank(tmp_path, 4, 6, format=2)
    summary = summary_of(tmp_path)
    assert [rank.rank for rank in summary.ranks] == [0, 5] and summary.calls[0].count == 2
    assert [note.partition(".")[0] for note in summary.notes] == [
        "The record of rank 4 is left out: a newer ompibuild wrote it",
        "The record of ranks 1-2 is left out: it is damaged",
        "There is no record of rank 3",
    ]
    for file in (files[0], files[5]):
        file.write_bytes(b"\0" * 100)
    with pytest.raises(UsageError, match="no rank's record"):
        summary_of(tmp_path)


_WORDS = [*range(8, 340, 8), *range(rank_watch._TEXTS_AT, rank_watch._TEXTS_AT + 120, 8)]
_WORDS += range(rank_watch._ENTRIES_AT, rank_watch._ENTRIES_AT + 192, 8)
_VALUES = st.sampled_from([-(2**63), -3, -1, 0, 1, 2, 5, 99, 2**31, 2**63 - 1])


@given(st.dictionaries(st.sampled_from(_WORDS), _VALUES, min_size=1, max_size=12))
def test_any_wrong_values_in_one_record_leave_the_others(tmp_path_factory, wrong):
    folder = tmp_path_factory.mktemp("damaged")
    slow = call("MPI_Allreduce", memory="device", **STAGED)
    files = [write_rank(folder, rank, 4, [slow], WORLD, **on_gpu(0)) for rank in range(4)]
    raw = bytearray(files[1].read_bytes())
    for at, value in wrong.items():
        raw[at : at + 8] = value.to_bytes(8, "little", signed=True)
    files[1].write_bytes(raw)
    summary = summary_of(folder)
    assert {0, 2, 3} <= {rank.rank for rank in summary.ranks} and watch_html(summary)


def test_of_several_jobs_the_latest_counts_unless_it_was_spawned(tmp_path):
    write_pair(tmp_path, call("MPI_Scan"), job=1)
    write_pair(tmp_path, call("MPI_Bcast"), job=2)
    write_pair(tmp_path, call("MPI_Gather"), job=3, spawned=1)
    summary = summary_of(tmp_path)
    assert [each.call for each in summary.calls] == ["MPI_Bcast"]
    assert "2 other jobs" in summary.notes[0]


def test_a_damaged_summary_gives_way_to_the_records(tmp_path):
    write_pair(tmp_path, call("MPI_Bcast"))
    (tmp_path / "watch.json").write_text('{"schema": 1, "ranks": [')
    assert len(find_summary(tmp_path, {}).ranks) == 2
    (tmp_path / "watch.json").write_text('{"schema": 2}')
    with pytest.raises(UsageError, match="a newer ompibuild"):
        find_summary(tmp_path, {})


def test_explain_also_reads_the_output_beside_the_records(ompibuild, tmp_path):
    write_pair(tmp_path, call("MPI_Send", races=1, race_kinds=1))
    (tmp_path / "slurm-7.out").write_text("CUDA error: CUDA driver is a stub library\n")
    found = json.loads(ompibuild("explain", tmp_path, "--json").stdout)
    assert found["schema"] == 1 and len(found["ranks"]) == 2
    first, second = found["findings"]
    assert (first["id"], first["site"]) == ("missing-sync", "app.py:1") and second["line"] == 1


def test_a_records_text_stays_text_on_the_page_and_the_screen(ompibuild, tmp_path):
    evil = "<script>\x1b[2J"
    write_pair(tmp_path, call("MPI_Send", races=1, file=f"{evil}.py"), host=evil, **on_gpu(0))
    assert "\x1b" not in ompibuild("explain", tmp_path).stdout
    assert ompibuild("report", tmp_path, "--output", "job.html").returncode == 0
    page = (tmp_path / "job.html").read_text()
    assert "<script" not in page and "&lt;script" in page
    assert all(part in page for part in ("missing-sync", "<svg", "rank 1", "GPU 0000:00:00.0"))
