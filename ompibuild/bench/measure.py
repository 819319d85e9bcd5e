"""The use case bench: a launch for each kind of buffer, so that a crash spares the others."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial

from ompibuild.bench.plan import BenchOptions
from ompibuild.bench.result import LABELS, BenchResult, bench_curve
from ompibuild.errors import MissingError
from ompibuild.events import Reporter
from ompibuild.launch.launchers import Launch
from ompibuild.launch.mps import ClientWatch, mps_environment, mps_settings, with_mps_by_hand
from ompibuild.launch.place import Place
from ompibuild.launch.rank_table import rank_table
from ompibuild.launch.session import Probe, RankRun, Session, open_session
from ompibuild.machine.modules import compare_with_build
from ompibuild.openmpi.layout import libmpi_of
from ompibuild.probing import device, python_ranks, speed
from ompibuild.probing.collectives import check_collectives, layer_of, tracing_probe
from ompibuild.probing.paths import transports_of
from ompibuild.probing.probes import DEVICES
from ompibuild.probing.transfers import check_transfer
from ompibuild.records.check import Check
from ompibuild.records.runlog import LogHeading, RunLog, log_folder
from ompibuild.support.process import Command

_LOOK_AROUND = LogHeading(
    "devices",
    "Find the packages and GPUs",
    "Asks the ranks' Python for mpi4py, and each rank for its driver, GPU and CuPy.",
    "gpu_bus in the two results: if it is the same on one host, the ranks share a GPU.",
)
_STARTING_SECONDS = 3
_WITH_WARM_UP = 1.4
_LEAST_CORE_SHARE = 0.7


def bench(plan: BenchOptions, env: Mapping[str, str], reporter: Reporter) -> BenchResult:
    """Measure here or in a batch job. MissingError where a package or a needed GPU is lacking."""
    logs = log_folder(plan.log_dir, env)
    place = Place(["bench", *plan.words()], plan.prefix, plan.launch, env)
    ranks = place.launch.ranks if place.launch else 2
    plan.require_possible(ranks)
    if ranks > 2 and plan.pair_tests:
        reporter.note(f"bench measures between the first two of the {ranks} ranks")
    if plan.dry_run:
        result = BenchResult(str(plan.prefix), **place.dry_run(logs, partial(_commands, plan)))
        if plan.mps and result.commands:
            result.commands = with_mps_by_hand(result.commands, mps_settings(plan.prefix, env))
        return result
    with RunLog(logs, "bench", reporter) as run_log:
        run_log.record(prefix=plan.prefix)
        if launch := place.launch:
            with mps_environment(launch, env, reporter) if plan.mps else nullcontext(env) as served:
                result = _Measurement(plan, launch, served, run_log).run()
        else:
            result = place.run_job(run_log, BenchResult)
        run_log.record(bench=result.to_json(), exit_code=result.exit_code)
    return replace(result, log=run_log.folder)


def _pair(launch: Launch) -> Launch:
    return replace(launch, ranks=2, hosts=launch.hosts[:2])


def _commands(plan: BenchOptions, session: Session) -> Iterator[Command]:
    launch, results, env = session.launch, session.folder, session.env
    yield python_ranks.import_packages(launch.python)
    if plan.needs_gpu:
        yield DEVICES.command(launch if plan.collectives else _pair(launch), results, env)
    for kind in plan.kinds:
        if plan.pair_tests:
            yield plan.probe(kind).command(_pair(launch), results, env)
        if plan.collectives and kind != "staged":
            yield plan.collectives_probe(kind).command(launch, results, env)


class _Measurement:
    def __init__(
        self, plan: BenchOptions, launch: Launch, env: Mapping[str, str], run_log: RunLog
    ) -> None:
        self._plan, self._env, self._run_log = plan, env, run_log
        self._launch = launch if plan.collectives else _pair(launch)
        self._mps_checks: list[Check] = []
        self._libmpi = libmpi_of(plan.prefix, env)
        self._runs: list[RankRun] = []
        self.result = BenchResult(str(plan.prefix))

    def run(self) -> BenchResult:
        for kind in self.possible_kinds():
            if self._plan.pair_tests:
                self.measure(kind)
            if self._plan.collectives and kind != "staged":
                self.measure_collectives(kind)
        if self._mps_checks:
            worst = max(self._mps_checks, key=lambda check: check.status != "pass")
            self.result.checks.append(worst)
            self.result.mps = worst.status == "pass"
        self.result.exit_code = int(any(check.status == "fail" for check in self.result.checks))
        return self.result

    def possible_kinds(self) -> tuple[str, ...]:
        plan = self._plan
        with self._step(_LOOK_AROUND, self._launch) as session:
            self._add(session, compare_with_build(plan.prefix, self._env))
            if lacking := python_ranks.lacking_packages(session):
                raise MissingError(lacking.detail, fix=lacking.fix)
            if not plan.needs_gpu:
                return plan.kinds
            run = self._note_ranks(session.probe(DEVICES))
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
            cupy = device.check_cupy(run, plan.launch.python)
            if cupy.status == "skip":
                raise MissingError(cupy.detail, fix=f"{cupy.fix}; or add --host-only")
            self._add(session, cupy)
            gpus = {(rank.host, rank.gpu_bus) for rank in run.ranks}
            self.result.shared_gpu = len(gpus) == 1
            return () if cupy.status == "fail" else plan.kinds

    def measure(self, kind: str) -> None:
        plan = self._plan
        heading = LogHeading(
            f"bench-{kind}",
            f"Measure: {LABELS[kind]}",
            "Times a ping-pong and a window of messages at each size, then compares the data.",
            "the pml and btl that the ranks choose, and for GPU buffers whether CUDA IPC is on.",
        )
        expected = _STARTING_SECONDS + 2 * len(plan.sizes) * plan.sample_time * _WITH_WARM_UP
        with self._step(heading, _pair(self._launch), expected) as session:
            run = self._timed(session, kind, plan.probe(kind))
            check = self._judge(kind, session, run)
            self._add(session, check)
            # Wrong data has no speed.
            if check.status != "fail":
                self._take_figures(kind, session, run)
                self._add(session, _check_cores(kind, run))

    def measure_collectives(self, kind: str) -> None:
        plan, label = self._plan, LABELS[kind]
        heading = LogHeading(
            f"collectives-{kind}",
            f"Measure collectives: {label}",
            "Times each call on all ranks at each size, and compares the data before and after.",
            "coll_init lines in the second launch, if any: UCC prints one for each call it takes.",
        )
        with self._step(heading, self._launch) as session:
            run = self._timed(session, kind, plan.collectives_probe(kind))
            check = python_ranks.check_mpi4py(session, run, self._libmpi)
            if check.status != "fail":
                check = check_collectives("", label, run)
            self._add(session, replace(check, id=heading.name))
            if check.status == "fail":
                return
            trace = tracing_probe(kind, plan.collectives, plan.sizes)
            traced = session.probe(trace) if run.loaded("libucc") else None
            for test, points in run.ranks[0].collectives.items():
                self.result.collectives.append(
                    {
                        "id": kind,
                        "label": f"{test.capitalize()}: {label}",
                        "points": points,
                        "test": test,
                        "layer": layer_of(test, run, traced),
                        "ranks": run.expected,
                    }
                )

    def _timed(self, session: Session, kind: str, probe: Probe) -> RankRun:
        if kind == "host" or not self._plan.mps:
            return self._note_ranks(session.probe(probe))
        watch = ClientWatch(self._env, session.launch.ranks)
        with watch.in_background():
            run = session.probe(probe)
        self._mps_checks.append(watch.check())
        return self._note_ranks(run)

    def _judge(self, kind: str, session: Session, run: RankRun) -> Check:
        check = python_ranks.check_mpi4py(session, run, self._libmpi)
        if check.status != "fail":
            memory = "host" if kind == "host" else "GPU"
            check = check_transfer("", memory, run, self._plan.sizes, self.result.ranks)
        if check.status == "fail":
            verify = f"`ompibuild verify --prefix {self.result.prefix}` looks deeper"
            fix = f"{check.fix.rstrip('.')}; {verify}"
            return Check(f"bench-{kind}", "fail", check.detail, fix)
        route = transports_of(run).route
        return replace(check, id=f"bench-{kind}", detail=f"{check.detail} ({route})")

    def _take_figures(self, kind: str, session: Session, run: RankRun) -> None:
        timer = run.ranks[0]
        if "latency" in self._plan.tests:
            self.result.latency.append(bench_curve(kind, timer.times))
        if timer.bandwidth:
            self.result.bandwidth.append(bench_curve(kind, timer.bandwidth))
        if timer.copy:
            self.result.bandwidth.append(bench_curve("copy", timer.copy))
        if kind == "gpu":
            self.result.path = transports_of(run).path
            self._add(session, speed.check_gpu_path(run))

    @contextmanager
    def _step(
        self, heading: LogHeading, launch: Launch, expected_seconds: float | None = None
    ) -> Iterator[Session]:
        with (
            self._run_log.step(heading, expected_seconds) as log,
            open_session(launch, self._env, log) as session,
        ):
            yield session

    def _note_ranks(self, run: RankRun) -> RankRun:
        self._runs.append(run)
        self.result.ranks = rank_table(self._runs)
        return run

    def _add(self, session: Session, check: Check | None) -> None:
        if check:
            self.result.checks.append(check)
            session.log.comment(f"[{check.status}] {check.id}: {check.detail}")
            if check.status == "fail":
                session.log.exit_status = session.log.exit_status or 1


def _check_cores(kind: str, run: RankRun) -> Check | None:
    share = min(rank.core_share for rank in run.ranks)
    if share >= _LEAST_CORE_SHARE:
        return None
    detail = f"{LABELS[kind]}: a rank ran for only {share:.0%} of the time, so these look too slow"
    return Check(f"cores-{kind}", "warn", detail, "measure where two cores are idle")
