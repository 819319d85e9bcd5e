"""Whether a result is slow or already known, and what mends it on this install."""

from dataclasses import dataclass, replace
from functools import cached_property

from ompibuild.openmpi.calls import (
    CallFault,
    Route,
    advice_for,
    call_faults,
    is_one_sided,
    is_promised,
)
from ompibuild.records.call_result import BROKEN, CallResult
from ompibuild.support.fix_commands import either

SLOWER_BY = 10
# Ranks that share a GPU wait 150 us for each turn on it, which says nothing about a quick call.
_NEVER_SLOW_SECONDS = 1e-3
_SUSPECT = (
    "run `ompibuild explain` on the log, and unset the variables that `ompibuild doctor` lists"
)


def ratio(cell: CallResult) -> float:
    return cell.seconds / cell.reference_seconds if cell.seconds and cell.reference_seconds else 0


def _fault_of(owner: str, cell: CallResult, fix: str) -> CallResult:
    detail = f"{cell.detail}, a known fault of {owner}"
    return replace(cell, known=True, fault_of=owner, detail=detail, fix=fix)


@dataclass(frozen=True)
class KnownFaults:
    """`patches` names ours that were applied, and `ucc` says whether UCC is switched on.

    `upgrade_fix` gives this install all our patches and UCX; it is empty where it has them.
    `cuda_module_fix` lets UCX load its CUDA module; it is empty where that loads.
    """

    version: str
    route: Route
    upgrade_fix: str
    patches: frozenset[str] = frozenset()
    ucc: bool = False
    cuda_module_fix: str = ""

    @cached_property
    def faults(self) -> list[CallFault]:
        return call_faults(self.version, self.route, self.patches, ucc=self.ucc)

    def explain(self, cell: CallResult) -> CallResult:
        takes_long = (cell.seconds or 0) > _NEVER_SLOW_SECONDS
        if cell.status == "right" and takes_long and ratio(cell) > SLOWER_BY:
            cell = replace(cell, status="slow", detail=f"{ratio(cell):,.0f} times")
        if cell.status not in (*BROKEN, "slow"):
            return cell
        fix = self.upgrade_fix or advice_for(cell, ucc=self.ucc)
        no_module = self.cuda_module_fix if cell.memory != "host" else ""
        if cell.status == "slow":
            return replace(cell, fix=no_module or fix)
        if no_module and cell.status == "refused" and is_one_sided(cell.call):
            return _fault_of("UCX without its CUDA module", cell, no_module)
        if fault := next((fault for fault in self.faults if fault.fits(cell)), None):
            return self._known(cell, fault, fix)
        if not self._must_work(cell):
            detail = f"{cell.detail}, which Open MPI does not promise on GPU buffers"
            return replace(cell, known=True, detail=detail, fix=fix)
        return replace(cell, fix=f"{_SUSPECT}\nif it stays, {fix}")

    def _known(self, cell: CallResult, fault: CallFault, fix: str) -> CallResult:
        if fault.ucc and self.patches:  # it was asked for, and only going without it helps
            fix = fault.way_round
        elif fault.way_round:
            fix = either(self.upgrade_fix, fault.way_round)
        owner = "UCC" if fault.ucc else f"Open MPI {self.version}"
        if fault.routes == ("no-ucx",):
            owner += " without UCX"
        return _fault_of(owner, cell, fix)

    def _must_work(self, cell: CallResult) -> bool:
        """With our patches every call must, but for file I/O that the file system turns down."""
        turned_down = cell.status == "refused" and cell.call.startswith("MPI_File_")
        if cell.status == "wrong" or (self.patches and not turned_down):
            return True
        return is_promised(cell, under_ucx=self.route != "no-ucx")
