"""Run the plan: a launch for each kind of buffer, so that one that crashes spares the others."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from ompibuild.bench.plan import BenchPlan
from ompibuild.bench.result import LABELS, BenchResult, series
from ompibuild.checks import device, python_ranks, transports
from ompibuild.checks.layout import libmpi_of
from ompibuild.checks.roster import roster
from ompibuild.checks.session import RankRun, Session, open_session
from ompibuild.checks.transfers import check_transfer
from ompibuild.errors import MissingError
from ompibuild.machine.modules import compare_with_build
from ompibuild.outcome import Check
from ompibuild.runlog import Lesson, RunLog

_LOOK_AROUND = Lesson(
    "devices",
    "Find the packages and GPUs",
    "Asks the ranks' Python for mpi4py, and each rank for its driver, GPU and CuPy.",
    "gpu_bus in the two results: if it is the same on one host, the ranks share a GPU.",
)
_STARTING_SECONDS = 3
_WITH_WARM_UP = 1.4
_LEAST_CORE_SHARE = 0.7


def run_bench(plan: BenchPlan, env: Mapping[str, str], run_log: RunLog) -> BenchResult:
    """Raises MissingError where a package, or a GPU for the only kinds asked for, is lacking."""
    bench = _Bench(plan, env, run_log)
    for kind in bench.possible_kinds():
        bench.measure(kind)
    result = bench.result
    result.exit_code = int(any(check.status == "fail" for check in result.checks))
    return result


class _Bench:
    def __init__(self, plan: BenchPlan, env: Mapping[str, str], run_log: RunLog) -> None:
        self._plan, self._env, self._run_log = plan, env, run_log
        self._libmpi = libmpi_of(plan.launch.prefix, env)
        self._runs: list[RankRun] = []
        self.result = BenchResult(str(plan.launch.prefix))

    def possible_kinds(self) -> tuple[str, ...]:
        plan = self._plan
        with self._step(_LOOK_AROUND) as session:
            self._add(session, compare_with_build(plan.launch.prefix, self._env))
            if lacking := python_ranks.lacking_packages(session):
                raise MissingError(lacking.detail, fix=lacking.fix)
            if not plan.needs_gpu:
                return plan.kinds
            run = self._keep(session.probe("device"))
            driver = device.check_driver(run, built_with="")
            if driver.status == "skip":
                fix = "run bench on a GPU node; on a cluster, add --slurm"
                if "host" not in plan.kinds:
                    raise MissingError(driver.detail, fix=fix)
                self._add(session, Check("driver", "skip", f"{driver.detail}: host only", fix))
                return ("host",)
            self._add(session, driver)
            if driver.status == "fail":
                return ()
            cupy = device.check_cupy(run, plan.python)
            if cupy.status == "skip":
                raise MissingError(cupy.detail, fix=f"{cupy.fix}; or add --host-only")
            self._add(session, cupy)
            gpus = {(rank["host"], rank["gpu_bus"]) for rank in run.ranks}
            self.result.shared_gpu = len(gpus) == 1
            return () if cupy.status == "fail" else plan.kinds

    def measure(self, kind: str) -> None:
        plan = self._plan
        lesson = Lesson(
            f"bench-{kind}",
            f"Measure: {LABELS[kind]}",
            "Times a ping-pong and a window of messages at each size, then compares the data.",
            "the pml and btl that the ranks choose, and for GPU buffers whether CUDA IPC is on.",
        )
        expected = _STARTING_SECONDS + 2 * len(plan.sizes) * plan.sample_seconds * _WITH_WARM_UP
        with self._step(lesson, expected) as session:
            results = session.new_folder()
            launched = session.run(plan.timing_command(kind, results, self._env))
            run = self._keep(session.collect(launched, results, plan.launch.ranks))
            check = self._judge(kind, session, run)
            self._add(session, check)
            # Wrong data has no speed.
            if check.status != "fail":
                self._take_figures(kind, session, run)
                self._add(session, _check_cores(kind, run))

    def _judge(self, kind: str, session: Session, run: RankRun) -> Check:
        check = python_ranks.check_mpi4py(session, run, self._libmpi)
        if check.status != "fail":
            memory = "host" if kind == "host" else "GPU"
            check = check_transfer("", memory, run, self._plan.sizes, self.result.ranks)
        if check.status == "fail":
            verify = f"`ompibuild verify --prefix {self.result.prefix}` looks deeper"
            return Check(
                f"bench-{kind}", "fail", check.detail, f"{check.fix.rstrip('.')}; {verify}"
            )
        chosen = transports.transports_of(run)
        route = f"pml {chosen.pml or 'unknown'}" + "".join(f", btl {btl}" for btl in chosen.btls)
        return replace(check, id=f"bench-{kind}", detail=f"{check.detail} ({route})")

    def _take_figures(self, kind: str, session: Session, run: RankRun) -> None:
        timer = run.ranks[0]
        self.result.latency.append(series(kind, timer["times"]))
        self.result.bandwidth.append(series(kind, timer["bandwidth"]))
        if kind == "gpu":
            self.result.bandwidth.append(series("copy", timer["copy"]))
            self.result.path = transports.transports_of(run).path
            self._add(session, transports.check_gpu_path(run))

    @contextmanager
    def _step(self, lesson: Lesson, expected_seconds: float | None = None) -> Iterator[Session]:
        options, launch = self._plan.session_options, self._plan.launch
        with (
            self._run_log.step(lesson, expected_seconds) as log,
            open_session(options, launch, self._env, log) as session,
        ):
            yield session

    def _keep(self, run: RankRun) -> RankRun:
        self._runs.append(run)
        self.result.ranks = roster(self._runs)
        return run

    def _add(self, session: Session, check: Check | None) -> None:
        if check:
            self.result.checks.append(check)
            session.log.comment(f"[{check.status}] {check.id}: {check.detail}")
            if check.status == "fail":
                session.log.exit_status = session.log.exit_status or 1


def _check_cores(kind: str, run: RankRun) -> Check | None:
    share = min(rank["core_share"] for rank in run.ranks)
    if share >= _LEAST_CORE_SHARE:
        return None
    detail = f"{LABELS[kind]}: a rank ran for only {share:.0%} of the time, so these look too slow"
    return Check(f"cores-{kind}", "warn", detail, "measure where two cores are idle")
