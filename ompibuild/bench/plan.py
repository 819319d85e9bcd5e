"""What to measure, and the commands that measure it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from ompibuild.checks.commands import RANKS_FOLDER as HELPERS_FOLDER
from ompibuild.checks.commands import Command, Commands
from ompibuild.checks.launch import Launch
from ompibuild.checks.options import VerifyOptions
from ompibuild.errors import UsageError

KINDS = ("host", "gpu", "staged")
DEFAULT_MAX_SIZE = 4 << 20
MAX_SIZE = 256 << 20
DEFAULT_SAMPLE_SECONDS = 0.1
_RANKS_FOLDER = Path(__file__).parent / "ranks"


@dataclass(frozen=True)
class BenchPlan:
    """`timeout` is for each launch, and `sample_seconds` for each size of each test."""

    launch: Launch
    python: Path
    timeout: float
    kinds: tuple[str, ...]
    sizes: tuple[int, ...]
    sample_seconds: float

    @property
    def needs_gpu(self) -> bool:
        return self.kinds != ("host",)

    @property
    def session_options(self) -> VerifyOptions:
        return VerifyOptions(self.launch.prefix, python=self.python, timeout=self.timeout)

    def timing_command(self, kind: str, results: Path, env: Mapping[str, str]) -> Command:
        start = (self.python, "-m", "mpi4py", _RANKS_FOLDER, HELPERS_FOLDER, results)
        program = [str(word) for word in (*start, kind, self.sample_seconds, *self.sizes)]
        # With the settings of verify's ping-pong, the ranks say which path they take.
        pingpong = self._verify_commands(env).probe("pingpong", results, (), {})
        return Command(self.launch.argv(program, env), pingpong.assignments)

    def commands(self, results: Path, env: Mapping[str, str]) -> list[Command]:
        """The launches on a machine with a GPU, for a dry run."""
        probe = self._verify_commands(env).probe("device", results, (), {})
        timings = [self.timing_command(kind, results, env) for kind in self.kinds]
        return [probe, *timings] if self.needs_gpu else timings

    def _verify_commands(self, env: Mapping[str, str]) -> Commands:
        return Commands(self.session_options, self.launch, env)


def first_two_ranks(launch: Launch) -> Launch:
    return replace(launch, ranks=2, hosts=launch.hosts[:2])


def sizes_between(smallest: int, largest: int) -> tuple[int, ...]:
    """Doubling from `smallest`, and ending with `largest`."""
    if not smallest <= largest <= MAX_SIZE:
        raise UsageError(
            f"cannot measure messages of {smallest} to {largest} bytes",
            fix="keep --min-size at or below --max-size, and both at or below 256M",
        )
    doubled = (smallest << times for times in range(MAX_SIZE.bit_length()))
    return (*(size for size in doubled if size < largest), largest)
