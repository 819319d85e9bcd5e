"""The ladder: each rung isolates one cause, and a failure skips only the rungs that need it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ompibuild.checks import build_facts, device, launcher, linkage, python_ranks, transports, ucx
from ompibuild.checks.binary import check_binary, require_program
from ompibuild.checks.c_program import check_c_program, only_libmpi
from ompibuild.checks.commands import GPU_SIZES, HOST_SIZES, MPI_FIRST_SIZES, WITHOUT_UCX
from ompibuild.checks.launch import Launch, plan_launch
from ompibuild.checks.layout import libmpi_of
from ompibuild.checks.ompi_info import OmpiInfo, parse_ompi_info
from ompibuild.checks.operations import OPERATIONS, check_operations
from ompibuild.checks.options import VerifyOptions
from ompibuild.checks.report import VerifyReport
from ompibuild.checks.roster import roster
from ompibuild.checks.scoreboard import Scoreboard
from ompibuild.checks.session import RankRun, Session, open_session
from ompibuild.checks.shared_memory import check_shared_memory
from ompibuild.checks.transfers import check_transfer
from ompibuild.errors import MissingError, UsageError
from ompibuild.files import write_json
from ompibuild.machine.modules import compare_with_build
from ompibuild.machine.resources import shm_free_bytes
from ompibuild.manifest import Build, read_manifest
from ompibuild.outcome import Check
from ompibuild.runlog import Lesson, RunLog

RESULT_FILE = "verify.json"
LESSON = Lesson(
    "verify",
    "Verify the install",
    "Climbs from ompi_info to a ping-pong of GPU buffers in which every byte is compared.",
    "the first check that is not marked pass; the command above it shows why.",
)


def prepare(options: VerifyOptions, env: Mapping[str, str]) -> Launch:
    """Refuse bad options before anything runs."""
    if options.binary:
        require_program(options.binary)
    return plan_launch(
        options.prefix, env, hosts=options.hosts, launcher=options.launcher, ranks=options.ranks
    )


def run_ladder(options: VerifyOptions, env: Mapping[str, str], run_log: RunLog) -> VerifyReport:
    launch = prepare(options, env)
    with run_log.step(LESSON) as log, open_session(options, launch, env, log) as session:
        report = _Ladder(session).climb()
        log.comment(f"verdict: {report.verdict}; {report.summary}")
        log.exit_status = report.exit_code
    keep_report(report, run_log)
    return report


def keep_report(report: VerifyReport, run_log: RunLog) -> None:
    write_json(run_log.folder / RESULT_FILE, {"schema": 1, **report.to_json()})
    run_log.record(verify=report.to_json())


def _recorded_build(prefix: Path) -> Build | None:
    with suppress(UsageError):  # the modules check reports a damaged manifest
        if manifest := read_manifest(prefix):
            return manifest.build
    return None


class _Ladder:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.options = session.options
        self.board = Scoreboard(session.log)
        self.build = _recorded_build(self.options.prefix)
        self.info = OmpiInfo()
        self.libmpi = Path()
        self.wrapper = ""
        self.has_packages = False
        self.runs: dict[str, RankRun] = {}

    def climb(self) -> VerifyReport:
        self.board.add(compare_with_build(self.options.prefix, self.session.env))
        self._build_facts()
        self._linkage()
        self._launcher_and_c()
        self._host_ranks()
        host_checks_passed = not self.board.failures and self.board.holds("host-pingpong")
        self._devices()
        self._gpu_transfer()
        self._paths()
        self._other_calls()
        if self.board.can_try("shared-memory", needs=("ompi-info", "launch")):
            self.board.add(check_shared_memory(self.session.outputs, self.info, shm_free_bytes()))
        if self.options.binary and self.libmpi.name:
            prefix, env = self.options.prefix, self.session.env
            self.board.add(*check_binary(self.options.binary, prefix, self.libmpi, env))
        return self._report(host_checks_passed)

    def _build_facts(self) -> None:
        board, result = self.board, self.session.ask(self.session.commands.ompi_info())
        self.info = parse_ompi_info(result.output)
        board.add(build_facts.check_ompi_info(result, self.info, self.options.prefix))
        if board.can_try("cuda-built", needs=("ompi-info",)):
            board.add(build_facts.check_cuda_built(self.info))
        if board.can_try("cuda-plugins", "cuda-enabled", needs=("cuda-built",)):
            board.add(build_facts.check_cuda_plugins(self.info, result.errors))
            board.add(build_facts.check_cuda_enabled(self.info, self.session.env))

    def _linkage(self) -> None:
        board, prefix, env = self.board, self.options.prefix, self.session.env
        try:
            self.libmpi = libmpi_of(prefix, env)
        except MissingError as error:
            board.add(Check("libraries", "fail", error.message, error.fix))
            board.can_try("run-paths", needs=("libraries",))
        else:
            flags = self.session.ask(self.session.commands.link_flags())
            self.wrapper = flags.output if flags.ok else ""
            plugins = self.info.path("pkglibdir") if board.holds("ompi-info") else None
            board.add(linkage.check_libraries(self.libmpi, env))
            board.add(linkage.check_run_paths(prefix, self.libmpi, plugins, self.wrapper))
        board.add(linkage.check_no_stub(env))

    def _launcher_and_c(self) -> None:
        board, paths = self.board, list[str]()
        if board.can_try("launch", needs=("ompi-info", "libraries")):
            started, paths = launcher.check_launch(self.session)
            board.add(started)
        if board.can_try("plugin-path", needs=("launch", "cuda-plugins")):
            board.add(launcher.check_plugin_path(paths, self.info, self.session.env))
        if board.can_try("c-program", needs=("launch",)):
            board.add(check_c_program(self.session, self.wrapper, only_libmpi(self.libmpi)))

    def _host_ranks(self) -> None:
        board = self.board
        if lacking := python_ranks.lacking_packages(self.session):
            board.add(lacking)
        elif board.can_try("mpi4py", needs=("launch",)):
            self.runs["host"] = self.session.probe("host", HOST_SIZES)
            board.add(python_ranks.check_mpi4py(self.session, self.runs["host"], self.libmpi))
        self.has_packages = not lacking
        if board.can_try("host-pingpong", needs=("mpi4py",)):
            board.add(self._judge("host-pingpong", "host", self.runs["host"], HOST_SIZES))
        if not (run := self.runs.get("host")):
            return
        if not board.holds("host-pingpong"):
            self._retry_without_ucx(run, "host", HOST_SIZES)
        recorded = self.build.ucx if self.build else ""
        board.add(ucx.check_ucx(run, ucx.built_against(self.options.prefix, recorded, self.info)))
        hosts = self.session.launch.host_count(self.session.env)
        if board.holds("host-pingpong") and max(hosts, len(run.hosts)) > 1:
            board.add(transports.check_network(run, hosts))

    def _devices(self) -> None:
        board = self.board
        needs = ("no-stub",) if self.has_packages else ("no-stub", "mpi4py")
        if self.options.host_only:
            board.add(Check("driver", "skip", "left out by --host-only"))
        elif board.can_try("driver", needs=needs):
            launcher_works = board.holds("launch")
            self.runs["device"] = device.probe_devices(self.session, launcher_works=launcher_works)
            built_with = self.build.toolkit.get("version", "") if self.build else ""
            board.add(device.check_driver(self.runs["device"], built_with))
        if board.can_try("cupy", needs=("driver",)):
            board.add(device.check_cupy(self.runs["device"], self.options.python))
        if board.can_try("cupy-kernel", needs=("cupy",)):
            board.add(device.check_cupy_kernel(self.runs["device"]))

    def _gpu_transfer(self) -> None:
        board = self.board
        if board.can_try("cuda-query", needs=("driver", "cuda-enabled", "plugin-path", "mpi4py")):
            board.add(python_ranks.check_cuda_query(self.runs["host"]))
        if board.can_try("gpu-pingpong", needs=("cupy", "cuda-query", "host-pingpong")):
            run = self.runs["cuda"] = self.session.probe("pingpong", ("cuda", *GPU_SIZES))
            board.add(self._judge("gpu-pingpong", "GPU", run, GPU_SIZES))
            if not board.holds("gpu-pingpong"):
                self._retry_without_ucx(run, "GPU", GPU_SIZES)

    def _paths(self) -> None:
        if self.board.can_try("gpu-path", "mpi-first", needs=("gpu-pingpong",)):
            self.board.add(transports.check_gpu_path(self.runs["cuda"]))
            run = self.runs["mpi"] = self.session.probe("pingpong", ("mpi", *MPI_FIRST_SIZES))
            places = roster(self.runs.values())
            self.board.add(transports.check_mpi_first(run, self.runs["cuda"], places))

    def _other_calls(self) -> None:
        if self.board.can_try(*(item.id for item in OPERATIONS), needs=("gpu-pingpong",)):
            self.board.add(*check_operations(self.session))

    def _judge(self, check_id: str, kind: str, run: RankRun, sizes: Sequence[int]) -> Check:
        world = [(rank["rank"], rank["size"]) for rank in run.ranks if "size" in rank]
        if run.finished and (split := launcher.check_world(check_id, world, self.session.launch)):
            return split
        return check_transfer(check_id, kind, run, sizes, roster(self.runs.values()))

    def _retry_without_ucx(self, run: RankRun, kind: str, sizes: Sequence[int]) -> None:
        if ucx.ran_under_ucx(run, self.info):
            probe, words = ("host", sizes) if kind == "host" else ("pingpong", ("cuda", *sizes))
            retry = self.session.probe(probe, words, WITHOUT_UCX)
            self.board.add(ucx.describe_retry(self._judge("ob1-retry", kind, retry, sizes)))

    def _report(self, host_checks_passed: bool) -> VerifyReport:
        verdict, exit_code, summary = self.board.conclude(host_only=self.options.host_only)
        labels = {"cuda": "CUDA before MPI", "mpi": "MPI before CUDA"}
        series = (transports.series_of(self.runs.get(name), text) for name, text in labels.items())
        return VerifyReport(
            prefix=self.options.prefix,
            verdict=verdict,
            checks=self.board.checks,
            exit_code=exit_code,
            host_checks_passed=host_checks_passed,
            summary=summary,
            version=self.info.version,
            ranks=roster(self.runs.values()),
            bandwidth=list(filter(None, series)),
        )
