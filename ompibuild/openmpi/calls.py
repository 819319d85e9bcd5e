"""What is known of MPI calls on GPU buffers: promises, faults of a release, and ways round them."""

import re
from dataclasses import dataclass
from typing import Literal

from ompibuild.openmpi.series import nearest_series
from ompibuild.records.call_result import CallResult
from ompibuild.records.reader import convert
from ompibuild.support.saved import table_beside
from ompibuild.support.versions import within

Route = Literal["no-ucx", "ucx", "ucx-tcp"]


@dataclass(frozen=True, kw_only=True)
class _Pattern:
    calls: str
    variant: str | None = None
    statuses: tuple[str, ...] = ()
    memory: tuple[str, ...] = ()

    def fits(self, cell: CallResult) -> bool:
        return (
            _names(self.calls, cell)
            and self.variant in (None, cell.variant)
            and cell.status in (self.statuses or [cell.status])
            and cell.memory in (self.memory or [cell.memory])
        )


@dataclass(frozen=True, kw_only=True)
class Advice(_Pattern):
    instead: str
    mended_by_default: bool = False


@dataclass(frozen=True, kw_only=True)
class CallFault(_Pattern):
    releases: str
    problem: str
    source: str
    mended_in: str = ""
    patch: str = ""  # the one of ours that mends it
    routes: tuple[Route, ...] = ()
    way_round: str = ""
    memory: tuple[str, ...] = ("device", "pool", "vmm")


def _names(pattern: str, cell: CallResult) -> bool:
    return bool(re.fullmatch(pattern, cell.call.removeprefix("MPI_")))


def call_faults(version: str, route: Route) -> list[CallFault]:
    faults = convert(nearest_series(version).call_faults, list[CallFault])
    of_release = (fault for fault in faults if within(version, fault.releases))
    return [fault for fault in of_release if route in (fault.routes or [route])]


def is_promised(cell: CallResult, *, under_ucx: bool) -> bool:
    """The standard covers every call on host memory. Upstream's lists name no pools and no VMM."""
    table = table_beside(__file__, "calls.toml")
    listed = _names(table["promised"], cell) or (
        under_ucx and _names(table["promised_with_ucx"], cell)
    )
    return cell.memory == "host" or (cell.memory == "device" and listed)


def advice_for(cell: CallResult) -> Advice:
    rows = convert(table_beside(__file__, "calls.toml")["advice"], list[Advice])
    return next(row for row in rows if row.fits(cell))


def often_break() -> list[tuple[str, str]]:
    """Each call with its variant."""
    names = table_beside(__file__, "calls.toml")["often_break"]
    return [(call, variant) for call, _, variant in (name.partition(" ") for name in names)]
