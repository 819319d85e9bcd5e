"""What --each-node needs of a way to reach the nodes."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from ompibuild.launch.place import DryRun
from ompibuild.records.runlog import LogHeading, StepLog
from ompibuild.verification.report import NodeResult


class Transport(Protocol):
    """`names` has every node of the report, and `left_out` the rows of those that get no turn."""

    heading: LogHeading
    names: list[str]
    left_out: list[NodeResult]

    def plan(self) -> DryRun: ...

    def run(self, folders: Path, log: StepLog, on_row: Callable[[NodeResult], None]) -> None:
        """Give each node a folder in `folders`. However this ends, nothing is left running."""
