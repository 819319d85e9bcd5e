"""What to measure, and the commands that measure it."""

from dataclasses import dataclass
from pathlib import Path

from ompibuild.errors import UsageError
from ompibuild.launch.options import LaunchOptions
from ompibuild.launch.session import Probe
from ompibuild.limits import MAX_GATHERED_BYTES, MAX_MESSAGE_BYTES
from ompibuild.probing.collectives import timing_probe
from ompibuild.probing.probes import SHOW_TRANSPORTS

KINDS = ("host", "gpu", "staged")
PAIR_TESTS = ("latency", "bandwidth")
COLLECTIVES = ("allreduce", "bcast", "allgather", "alltoall")
DEFAULT_MAX_SIZE = 4 << 20
DEFAULT_SAMPLE_SECONDS = 0.1


@dataclass(frozen=True)
class BenchOptions:
    """What to measure. `sample_time` is for each size of each test."""

    prefix: Path
    launch: LaunchOptions
    kinds: tuple[str, ...]
    sizes: tuple[int, ...]
    sample_time: float
    log_dir: Path | None = None
    dry_run: bool = False
    tests: tuple[str, ...] = PAIR_TESTS
    mps: bool = False

    @property
    def needs_gpu(self) -> bool:
        return self.kinds != ("host",)

    @property
    def pair_tests(self) -> list[str]:
        return [test for test in self.tests if test in PAIR_TESTS]

    @property
    def collectives(self) -> list[str]:
        return [test for test in self.tests if test in COLLECTIVES]

    def probe(self, kind: str) -> Probe:
        words = (kind, self.sample_time, ",".join(self.pair_tests), *self.sizes)
        return Probe("timing", words, SHOW_TRANSPORTS)

    def collectives_probe(self, kind: str) -> Probe:
        return timing_probe(kind, self.collectives, self.sizes, self.sample_time)

    def require_possible(self, ranks: int) -> None:
        if self.mps and not self.needs_gpu:
            raise UsageError("--mps changes nothing for host buffers", fix="leave it out")
        if self.kinds == ("staged",) and self.collectives:
            fix = "add host or gpu to --buffers"
            raise UsageError("collectives are not measured on staged buffers", fix=fix)
        gathers = {"allgather", "alltoall"}.intersection(self.tests)
        if gathers and ranks * self.sizes[-1] > MAX_GATHERED_BYTES:
            raise UsageError(
                f"with {ranks} ranks, {min(gathers)} would need buffers over the limit of 1 GiB",
                fix=f"lower --max-size to {MAX_GATHERED_BYTES // ranks}",
            )

    def words(self) -> list[str]:
        """These options as flags, for a batch job."""
        words = ["--buffers", ",".join(self.kinds), "--min-size", str(self.sizes[0])]
        words += ["--tests", ",".join(self.tests)] if self.tests != PAIR_TESTS else []
        words += ["--mps"] if self.mps else []
        return [*words, "--max-size", str(self.sizes[-1]), "--sample-time", str(self.sample_time)]


def sizes_between(smallest: int, largest: int) -> tuple[int, ...]:
    """Doubling from `smallest`, and ending with `largest`."""
    if not smallest <= largest <= MAX_MESSAGE_BYTES:
        fix = "keep --min-size at or below --max-size, and both at or below 256M"
        raise UsageError(f"cannot measure messages of {smallest} to {largest} bytes", fix=fix)
    doubled = (smallest << times for times in range(MAX_MESSAGE_BYTES.bit_length()))
    return (*(size for size in doubled if size < largest), largest)
