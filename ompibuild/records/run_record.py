"""Read run.json. The folder may be anyone's, and a run that was killed left only a part."""

from dataclasses import dataclass, field
from pathlib import Path

from ompibuild.errors import UsageError
from ompibuild.limits import MAX_RUN_FILE_BYTES
from ompibuild.records.call_result import CallResult
from ompibuild.records.check import Check
from ompibuild.records.curve import Amount, Curve
from ompibuild.records.link_matrix import LinkMatrix
from ompibuild.records.link_result import LinkResult
from ompibuild.records.reader import read_record
from ompibuild.records.runlog import LATEST, RUN_FILE, RUN_FORMAT


@dataclass(frozen=True)
class ErrorRecord:
    message: str = ""
    evidence: tuple[str, ...] = ()
    fix: str = ""


@dataclass(frozen=True)
class StepRecord:
    name: str = ""
    title: str = ""
    log: str = ""
    start: Amount = 0
    seconds: Amount = 0
    exit_status: int = 0

    def __post_init__(self) -> None:
        if "/" in self.log or self.log in (".", "..") or not self.log.isprintable():
            raise ValueError(f"the log {self.log[:200]!r} is not the name of a file in this folder")


@dataclass(frozen=True)
class BuildRecord:
    version: str = ""
    source: dict[str, str] = field(default_factory=dict)
    toolkit: dict[str, str] = field(default_factory=dict)
    compilers: dict[str, str] = field(default_factory=dict)
    configure_args: tuple[str, ...] = ()
    modules: tuple[str, ...] = ()
    ucx: str = ""
    pmix: str = ""
    dependencies: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class RankRecord:
    host: str = ""
    gpu: str = ""
    driver: str = ""
    driver_cuda: str = ""


@dataclass(frozen=True)
class ResultRecord:
    """What verify, bench or tune found."""

    prefix: str = ""
    verdict: str = ""
    summary: str = ""
    checks: tuple[Check, ...] = ()
    latency: tuple[Curve, ...] = ()
    bandwidth: tuple[Curve, ...] = ()
    collectives: tuple[Curve, ...] = ()
    calls: tuple[CallResult, ...] = ()
    ranks: tuple[RankRecord, ...] = ()
    links: tuple[LinkResult, ...] = ()
    link_matrix: LinkMatrix | None = None


@dataclass(frozen=True)
class RunRecord:
    command: str
    ompibuild: str = ""
    started: str = ""
    seconds: Amount | None = None
    prefix: str = ""
    exit_code: int | None = None
    error: ErrorRecord = ErrorRecord()
    steps: tuple[StepRecord, ...] = ()
    build: BuildRecord = field(default_factory=BuildRecord)
    verify: ResultRecord = ResultRecord()
    bench: ResultRecord = ResultRecord()
    tune: ResultRecord = ResultRecord()


def read_run(folder: Path) -> tuple[Path, RunRecord]:
    """A run's folder and its record. A folder of runs stands for its latest."""
    if folder.is_file() and (folder.parent / RUN_FILE).exists():
        folder = folder.parent
    if not (folder / RUN_FILE).is_file() and (folder / LATEST / RUN_FILE).is_file():
        folder = folder / LATEST
    file, message = folder / RUN_FILE, f"{folder} holds no readable {RUN_FILE}"
    try:
        if file.stat().st_size > MAX_RUN_FILE_BYTES or not file.is_file():
            raise ValueError(f"it is not a plain file of at most {MAX_RUN_FILE_BYTES} bytes")
        return folder, read_record(file, RunRecord, newest=RUN_FORMAT)
    except OSError as error:
        fix = "name a folder that install, verify or a watched job wrote, such as logs/latest"
        raise UsageError(message, evidence=[str(error)], fix=fix) from None
    except ValueError as error:
        fix = f"copy the run's folder again; `ompibuild explain {folder}` needs only its logs"
        raise UsageError(f"{message}: it is damaged", evidence=[str(error)], fix=fix) from None
