"""Each status of a cell, from real ranks with the stand-in driver and faults put in on purpose."""

from dataclasses import replace

import pytest

from ompibuild.checks.calls import findings
from ompibuild.checks.calls.cells import TIMED, Cell, cells_for, into_lanes
from ompibuild.checks.calls.launches import CallLauncher
from ompibuild.checks.calls.meaning import Meaning
from ompibuild.checks.commands import LEAK
from ompibuild.checks.gpu_memory import check_gpu_memory
from ompibuild.checks.report import CheckResults
from ompibuild.openmpi.known_bad import wrong_data_checks
from ompibuild.ranks.probes.calls.table import numbers_of
from ompibuild.records.call_result import CallResult
from ompibuild.records.check import Check

PLAIN = Meaning("5.0.7", "no-ucx", to_default="add UCX")
IN_PLACE = CallResult("MPI_Reduce_scatter_block", "in-place", "device", 2, "wrong")


@pytest.fixture
def session(session_on, distro_prefix, pretend_gpu, faults):
    usual = pretend_gpu | faults | {"STANDIN_OPEN": "1"}
    return lambda **settings: session_on(distro_prefix, **usual | settings)


def on(memory, calls):
    return [Cell(memory, number) for number in numbers_of(calls)]


def results_of(session, cells, timed=False):
    launcher = CallLauncher(session, PLAIN.explain)
    launcher.run(cells, 2, timed=timed)
    return list(launcher.results.values())


@pytest.mark.parametrize(
    ("fault", "status", "said"),
    [
        ("FAULT_WRONG", "wrong", "got 2 of its numbers wrong"),
        ("FAULT_CRASH", "crash", "crashed with SIGSEGV"),
        ("FAULT_HANG", "hang", "hung"),
        ("FAULT_REFUSE", "refused", "was refused (MPI_ERR_OTHER"),
    ],
)
def test_a_broken_call_costs_only_its_cell_and_fails(session, fault, status, said):
    broken = session(timeout=20, **{fault: "MPI_Allreduce"})
    cells = results_of(broken, on("device", "Send Allreduce Bcast"))
    assert [cell.status for cell in cells] == ["right", status, "right"]
    assert cells[1].detail.startswith(said)
    check = findings.check_calls(cells)
    assert (check.status, "MPI_Allreduce" in check.detail) == ("fail", True)
    assert "--timeout" not in check.fix


def test_a_write_past_the_buffers_end_is_wrong(session):
    overrun = session(FAULT_SENDRECV_COUNT="11", FAULT_OFFSET="44")
    assert [cell.status for cell in results_of(overrun, on("vmm", "Sendrecv"))] == ["wrong"]


def test_a_crash_that_upstream_does_not_rule_out_warns_and_is_not_tried_again(session):
    launcher = CallLauncher(session(FAULT_CRASH="MPI_Iallreduce"), PLAIN.explain)
    (crashing, sound) = wanted = on("device", "Iallreduce Reduce")
    launcher.run_side_by_side(into_lanes({2: wanted, 3: wanted}, 2, PLAIN.faults))
    statuses = {key: cell.status for key, cell in launcher.results.items()}
    assert [statuses[crashing, 2], statuses[crashing, 3]] == ["crash", "skip"]
    assert [statuses[sound, 2], statuses[sound, 3]] == ["right", "right"]
    (line,) = findings.problems(list(launcher.results.values()))
    assert (line.status, line.fix.startswith("add UCX; else the program")) == ("warn", True)


def test_memory_that_the_gpu_lacks_is_skipped(session):
    cells = results_of(session(STANDIN_POOLS="0"), on("pool", "Send") + on("device", "Send"))
    assert [cell.status for cell in cells] == ["skip", "right"]
    assert "no stream-ordered pools" in cells[0].detail


@pytest.mark.stress
def test_a_slow_call_warns_with_its_ratio(session):
    bcast, allreduce = results_of(session(FAULT_SLOW="MPI_Allreduce"), TIMED[:2], timed=True)
    assert (bcast.status, allreduce.status) == ("right", "slow")
    ratio = allreduce.seconds / allreduce.reference_seconds
    check = findings.check_speed([bcast, allreduce], "")
    assert (check.status, f"MPI_Allreduce {ratio:,.0f} times" in check.detail) == ("warn", True)


def test_ranks_that_never_start_are_no_pass(session):
    cells = results_of(session(OMPI_MCA_pml="nonsense"), on("host", "Send Bcast"))
    assert findings.check_calls(cells).status == "fail"


@pytest.mark.parametrize(("holds", "status"), [("512", "pass"), ("100000", "warn")])
@pytest.mark.stress
def test_memory_that_stays_taken_without_bound_warns(session, holds, status):
    run = session(STANDIN_HOLDS_MIB=holds).probe(LEAK)
    assert check_gpu_memory(run, under_ucx=False, to_ucx="").status == status


def test_a_known_fault_warns_in_its_releases_only_and_the_verdict_names_it(step_log):
    known = PLAIN.explain(IN_PLACE)
    assert (known.known, known.fails, "5.0.11 or later" in known.fix) == (True, False, True)
    assert replace(PLAIN, version="5.0.11").explain(IN_PLACE).fails
    for other in ({"variant": ""}, {"memory": "host"}, {"call": "MPI_Iallreduce"}):
        assert PLAIN.explain(replace(IN_PLACE, **other)).fails
    board = CheckResults(step_log)
    board.add(Check("gpu-pingpong", "pass", ""), findings.check_calls([known]))
    verdict, _, summary = board.conclude([known], host_only=False)
    assert verdict == "pass"
    assert summary.endswith("wrong data in MPI_Reduce_scatter_block (in-place)")


def test_a_window_that_hangs_is_known_only_where_ucx_talks_tcp():
    hung = CallResult("MPI_Put", "", "host", 2, "hang")
    assert "export OMPI_MCA_osc_ucx" in replace(PLAIN, route="ucx-tcp").explain(hung).fix
    fails = [replace(PLAIN, route=route).explain(hung).fails for route in ("ucx", "ucx-tcp")]
    assert fails == [True, False]


def test_install_tells_of_wrong_data_that_its_route_has():
    def count(version, under_ucx):
        return len(wrong_data_checks(version, under_ucx=under_ucx))

    assert (count("5.0.7", False), count("5.0.7", True), count("5.0.11", False)) == (2, 1, 0)


def test_a_large_job_tries_the_calls_that_have_a_check_of_their_own():
    calls = {cell.call for cell in cells_for(gpu=True, ranks=8)}
    assert set(findings.OWN_CHECKS.values()) - calls == {"MPI_Iallreduce", "MPI_Put"}


@pytest.mark.parametrize("count", range(1, 8))
def test_each_cell_is_in_just_one_lane(count):
    cells = {ranks: cells_for(gpu=True, ranks=ranks) for ranks in (2, 3, 8)}
    for ranks, wanted in cells.items():
        placed = [
            cell for lane in into_lanes(cells, count, PLAIN.faults) for cell in lane.get(ranks, ())
        ]
        assert sorted(placed) == sorted(wanted)
