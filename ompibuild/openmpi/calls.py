"""What is known of MPI calls on GPU buffers: promises, faults of a release, and ways round them."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from ompibuild.openmpi.series import all_series
from ompibuild.records.call_result import CallResult, CallStatus
from ompibuild.records.reader import convert
from ompibuild.support.saved import table_beside
from ompibuild.support.versions import within

Route = Literal["no-ucx", "ucx", "ucx-tcp"]


@dataclass(frozen=True, kw_only=True)
class _Pattern:
    calls: str
    variant: str = ".*"
    statuses: tuple[CallStatus, ...] = ()
    memory: tuple[str, ...] = ()
    ucc: bool = False

    def is_in(self, call: str) -> bool:
        return _names(self.calls, call)

    def covers(self, cell: CallResult) -> bool:
        """Whatever the cell's result."""
        return (
            self.is_in(cell.call)
            and bool(re.fullmatch(self.variant, cell.variant))
            and cell.memory in (self.memory or [cell.memory])
        )

    def fits(self, cell: CallResult) -> bool:
        return self.covers(cell) and cell.status in (self.statuses or [cell.status])


@dataclass(frozen=True, kw_only=True)
class Advice(_Pattern):
    fix: str


@dataclass(frozen=True, kw_only=True)
class CallFault(_Pattern):
    releases: str
    problem: str
    source: str
    mended_in: str = ""
    patch: str = ""  # the one of ours that mends it
    routes: tuple[Route, ...] = ()
    fortran: bool = False
    way_round: str = ""
    memory: tuple[str, ...] = ("device", "pool", "vmm")


def _names(pattern: str, call: str) -> bool:
    return bool(re.fullmatch(pattern, call.removeprefix("MPI_")))


def call_faults(
    version: str, route: Route, patches: Collection[str] = (), *, ucc: bool = False
) -> list[CallFault]:
    """Those that an install has. `patches` names ours that it was built with."""
    rows = [row for series in all_series() for row in series.call_faults]
    return [
        fault
        for fault in convert(rows, list[CallFault])
        if within(version, fault.releases)
        and route in (fault.routes or [route])
        and fault.patch not in patches
        and (ucc or not fault.ucc)
    ]


def is_promised(cell: CallResult, *, under_ucx: bool) -> bool:
    """The standard covers every call on host memory. Upstream's lists name no pools and no VMM."""
    table = table_beside(__file__, "calls.toml")
    listed = _names(table["promised"], cell.call) or (
        under_ucx and _names(table["promised_with_ucx"], cell.call)
    )
    return cell.memory == "host" or (cell.memory == "device" and listed)


def is_one_sided(call: str) -> bool:
    return _names(table_beside(__file__, "calls.toml")["one_sided"], call)


def advice_for(cell: CallResult, *, ucc: bool) -> str:
    rows = convert(table_beside(__file__, "calls.toml")["advice"], list[Advice])
    return next(row.fix for row in rows if row.fits(cell) and (ucc or not row.ucc))
