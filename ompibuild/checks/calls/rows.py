"""The rows `calls` and `speed`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ompibuild.checks.advice import upgrade_fix
from ompibuild.checks.calls.findings import check_calls, check_speed
from ompibuild.checks.calls.known_faults import KnownFaults
from ompibuild.checks.facts import (
    GPU_PINGPONG,
    HOST_PINGPONG,
    OMPI_INFO,
    gpus_are_exclusive,
    under_ucx,
)
from ompibuild.checks.host.ucx import lacking_module
from ompibuild.checks.row import Row
from ompibuild.checks.subject import Fact, Subject
from ompibuild.openmpi.calls import Route
from ompibuild.probing.paths import transports_of
from ompibuild.ranks.probes.results import timed_links
from ompibuild.records.check import Check
from ompibuild.support.process import Command

if TYPE_CHECKING:  # The table of calls needs NumPy, which is slow to load.
    from ompibuild.checks.calls.trial import CallTrial


def route_of_calls(s: Subject) -> Route:
    """That of the table's launches, each of which is spread over the hosts."""
    if not under_ucx(s):
        return "no-ucx"
    run = s[HOST_PINGPONG]
    links = timed_links([rank.host for rank in run.ranks])
    return "ucx-tcp" if any("tcp" in transports_of(run, link).ucx for link in links) else "ucx"


def known_faults_of(s: Subject) -> KnownFaults:
    no_cuda = lacking_module(s[HOST_PINGPONG], "cuda") if under_ucx(s) else None
    return KnownFaults(
        s[OMPI_INFO].version,
        route_of_calls(s),
        upgrade_fix(s),
        patches=frozenset(s.build.builtin_patches if s.build else ()),
        ucc=s[OMPI_INFO].is_on("coll_ucc_enable"),
        cuda_module_fix=no_cuda.fix if no_cuda else "",
    )


def _try_calls(s: Subject) -> "CallTrial":
    from ompibuild.checks.calls.trial import CallTrial

    known = known_faults_of(s)
    if s.passed("gpu-pingpong"):
        return CallTrial(s.session, known, s[GPU_PINGPONG], exclusive=gpus_are_exclusive(s))
    return CallTrial(s.session, known, None, exclusive=False)


def _planned_calls(s: Subject) -> Iterator[Command]:
    from ompibuild.checks.calls.trial import planned_trial

    return planned_trial(s.session, gpu=s.gpu)


CALLS = Fact(_try_calls, _planned_calls)


@Row(
    "calls",
    needs="host-pingpong gpu-pingpong",
    waived={"gpu-pingpong": lambda s: s.statuses.get("gpu-pingpong") != "fail"},
    uses=[CALLS],
    shown=True,
)
def calls(s: Subject) -> Check:
    return check_calls(s[CALLS].results)


@Row("speed", needs="gpu-pingpong", uses=[CALLS], gpu=True, shown=True)
def speed(s: Subject) -> Check:
    return check_speed(s[CALLS].results, s[CALLS].allreduce_layer)
