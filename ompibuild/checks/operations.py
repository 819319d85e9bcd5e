"""Rung 10: GPU buffers in other calls. They share a launch, and a crash starts another."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ompibuild.checks.failures import failed, how_it_ended
from ompibuild.checks.session import RankRun, Session
from ompibuild.outcome import Check

_KNOWN_LIMIT_SECONDS = 5.0


@dataclass(frozen=True)
class Operation:
    """`name` is the probe's. `instead` is set for what Open MPI does not promise to support."""

    name: str
    calls: str
    instead: str = ""

    @property
    def id(self) -> str:
        return f"gpu-{self.name.replace('_', '-')}"


# Those that may crash come last, so that a sound install needs few launches.
OPERATIONS = (
    Operation("isend", "MPI_Isend with MPI_Irecv"),
    Operation("bcast", "MPI_Bcast"),
    Operation("allreduce", "MPI_Allreduce"),
    Operation("alltoall", "MPI_Alltoall"),
    Operation("reduce_scatter", "MPI_Reduce_scatter_block"),
    Operation("iallreduce", "MPI_Iallreduce", "use MPI_Allreduce, or host buffers"),
    Operation("put", "MPI_Put into a window", "use MPI_Isend and MPI_Irecv, or host buffers"),
)


def probe_words(operations: Iterable[Operation], timeout: float) -> list[str]:
    return [
        f"{item.name}:{min(timeout, _KNOWN_LIMIT_SECONDS) if item.instead else timeout:g}"
        for item in operations
    ]


def check_operations(session: Session) -> Iterator[Check]:
    left = list(OPERATIONS)
    while left:
        run = session.probe("operations", probe_words(left, session.options.timeout))
        if sum("size" in rank for rank in run.ranks) < run.expected:
            yield failed(left[0].id, "the launch for the other calls", run.result)
            yield from (Check(item.id, "skip", f"{left[0].id} failed") for item in left[1:])
            return
        while left:
            operation = left.pop(0)
            wrong = _wrong_numbers(run, operation)
            yield _judge(operation, run, wrong)
            if wrong is None:
                break


def _wrong_numbers(run: RankRun, operation: Operation) -> int | None:
    """None unless every rank came back from the call."""
    done = (item for rank in run.ranks for item in rank.get("done", ()))
    counts = [item["wrong"] for item in done if item["name"] == operation.name]
    return sum(counts) if len(counts) == run.expected else None


def _judge(operation: Operation, run: RankRun, wrong: int | None) -> Check:
    if wrong == 0:
        return Check(operation.id, "pass", f"{operation.calls} is right on GPU buffers")
    what = f"{operation.calls} on GPU buffers"
    refusals = [rank["refused"] for rank in run.ranks if "refused" in rank]
    if wrong:
        outcome = f"got {wrong} of its numbers wrong"
    elif refusals:
        outcome = f"was refused ({refusals[0]})"
    elif "Timeout (" in run.result.output:  # Python's faulthandler, at the call's time limit
        outcome = "hung"
    elif operation.instead:
        outcome = how_it_ended(run.result)
    else:
        return failed(operation.id, what, run.result)
    if operation.instead:
        detail = f"known limit of Open MPI: {what} {outcome}"
        return Check(operation.id, "warn", detail, operation.instead)
    fix = "try a newer release, and keep OMPI_MCA_coll unset; until then, use host buffers here"
    return Check(operation.id, "fail", f"{what} {outcome}", fix)
