"""Try the table on an install, as far as its machine has the room."""

from dataclasses import replace

from ompibuild.checks.calls.cells import RANK_COUNTS, TIMED, cells_for, into_lanes
from ompibuild.checks.calls.launches import CallLauncher
from ompibuild.checks.calls.meaning import Meaning
from ompibuild.checks.collectives import layer_of
from ompibuild.launch.session import RankRun, Session
from ompibuild.machine.resources import usable_cpus, usable_memory
from ompibuild.ranks.probes.calls.messages import HUGE_BYTES
from ompibuild.ranks.probes.calls.table import HUGE
from ompibuild.records.call_result import CallResult

_MOST_LANES, _CORES_A_LANE = 7, 2
_BYTES_A_LANE = 3 << 30  # three ranks with their contexts, on the GPU and on the host
_ROOM_FOR_HUGE = 3 * HUGE_BYTES


class CallTrial:
    """`gpu_run` is the GPU ping-pong that passed, or None to try host buffers."""

    def __init__(
        self, session: Session, meaning: Meaning, gpu_run: RankRun | None, *, exclusive: bool
    ) -> None:
        self._session, self._gpu_run, self._exclusive = session, gpu_run, exclusive
        self._launcher = CallLauncher(session, meaning.explain)
        self._faults = meaning.faults
        self.allreduce_layer = ""
        self.timed_run: RankRun | None = None
        self._local = not session.launch.leaves_this_host(session.env)
        counts = sorted({*RANK_COUNTS, session.launch.ranks})
        self._cells = {ranks: cells_for(gpu=bool(gpu_run), ranks=ranks) for ranks in counts}

    @property
    def results(self) -> list[CallResult]:
        found = self._launcher.results
        return [found[cell, ranks] for ranks, cells in self._cells.items() for cell in cells]

    @property
    def outputs(self) -> list[str]:
        return self._launcher.outputs

    def _room(self) -> int:
        """Another host's memory is not known here, and asking for too much may kill the job."""
        if self._gpu_run:
            return min(rank.gpu_free_bytes for rank in self._gpu_run.ranks)
        return usable_memory(self._session.env) if self._local else 0

    def _lane_count(self) -> int:
        if self._exclusive or not self._local:
            return 1
        env = self._session.env
        room = min(self._room() - _ROOM_FOR_HUGE, usable_memory(env))
        return max(1, min(_MOST_LANES, usable_cpus(env) // _CORES_A_LANE, room // _BYTES_A_LANE))

    def run(self) -> None:
        for ranks, cells in self._cells.items():
            for cell in cells:
                if self._exclusive and ranks > self._session.launch.ranks:
                    self._launcher.skip(cell, ranks, "each GPU takes only one process")
                elif cell.variant == HUGE and self._room() < _ROOM_FOR_HUGE:
                    self._launcher.skip(cell, ranks, "it needs 6 GiB that are known to be free")
        self._launcher.run_side_by_side(into_lanes(self._cells, self._lane_count(), self._faults))
        if self._gpu_run:
            self._time(self._gpu_run)

    def _time(self, gpu_run: RankRun) -> None:
        """With nothing running beside it."""
        results = self._launcher.results
        right = [cell for cell in TIMED if results[cell, 2].status == "right"]
        run = self.timed_run = self._launcher.run(right, 2, timed=True)
        for cell in right:
            if results[cell, 2].status == "skip":  # no room to time it, but it was right
                results[cell, 2] = replace(results[cell, 2], status="right")
        self.allreduce_layer = layer_of("allreduce", gpu_run, run)
