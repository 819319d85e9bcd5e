"""Carry out a plan, from wherever an earlier run stopped."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import pairwise

from ompibuild.build import fast
from ompibuild.build.environment import build_environment
from ompibuild.build.failure import no_cuda_error, patch_error, step_error
from ompibuild.build.plan import plan_build
from ompibuild.build.spec import BuildSpec
from ompibuild.build.staging import seal
from ompibuild.build.steps import Phase, Step
from ompibuild.build.workspace import FinishedPhases
from ompibuild.errors import writing_to
from ompibuild.records.runlog import RunLog, StepLog
from ompibuild.source.archives.unpack import unpack
from ompibuild.source.folder import copy_folder
from ompibuild.source.packages import unpack_package
from ompibuild.support import process
from ompibuild.support.files import remove_tree

_LONG_ENOUGH_TO_JUDGE_SECONDS = 60


def build_stage(
    spec: BuildSpec,
    env: Mapping[str, str],
    run_log: RunLog,
    on_patched: Callable[[BuildSpec], None],
) -> BuildSpec:
    """Leaves the finished files in WORK/stage/PREFIX.

    The spec that it returns, and gives to `on_patched` before configure, knows which of our
    patches were left out.
    """
    phases = plan_build(spec)
    progress = FinishedPhases(spec.work)
    source_is_ready = progress.finished(phases[0])
    if not source_is_ready:
        progress.forget(phases)
        _StepRunner(spec, build_environment(env), run_log).run_phase(phases[0], None, progress)
    spec = replace(spec, builtin=spec.builtin.as_applied_in(phases[0].folder))
    on_patched(spec)
    phases = plan_build(spec)
    # The last one is always done: nothing vouches for a stage that an earlier run has worked on.
    unfinished = (i for i in range(1, len(phases)) if not progress.finished(phases[i]))
    first = next(unfinished, len(phases) - 1)
    for phase in phases[:first] if source_is_ready else ():
        run_log.reporter.note(f"kept from an earlier run: {phase.steps[0].heading.title}")
        progress.copy_logs(phase, run_log.folder)
    progress.forget(phases[first:])
    remove_tree(spec.work / "stage")
    runner = _StepRunner(spec, build_environment(env), run_log)
    ahead = sum(step.seconds(spec.jobs) for phase in phases[first:] for step in phase.steps)
    run_log.reporter.note(
        f"building with -j{spec.jobs}: about {max(round(ahead / 60), 1)} min on an idle machine"
    )
    for previous, phase in pairwise(phases[first - 1 :]):
        runner.run_phase(phase, previous, progress)
    return spec


class _StepRunner:
    def __init__(self, spec: BuildSpec, env: Mapping[str, str], run_log: RunLog) -> None:
        self._spec = spec
        self._env = env
        self._run_log = run_log
        self._pace = 1.0  # how much longer than is typical the last long step took
        work = spec.work
        self._tree = fast.Tree(work / "source", work / "build", work / "fast", spec.jobs, env)

    def run_phase(self, phase: Phase, previous: Phase | None, progress: FinishedPhases) -> None:
        progress.prepare(phase, previous)
        for step in phase.steps:
            self._run(step)
        progress.finish(phase, self._run_log.folder)

    def _run(self, step: Step) -> None:
        started, typical = time.monotonic(), step.seconds(self._spec.jobs)
        with self._run_log.step(step.heading, typical * self._pace) as log, writing_to(step.cwd):
            self._carry_out(step, log)
        if typical >= _LONG_ENOUGH_TO_JUDGE_SECONDS:
            self._pace = (time.monotonic() - started) / typical

    def _carry_out(self, step: Step, log: StepLog) -> None:
        if step.kind in ("unpack", "copy", "packages"):
            self._unpack(step, log)
            return
        if step.kind == "patch":
            self._patch(step, log)
            return
        if step.kind == "configure":
            log.comment(
                "The long prefix is a placeholder. It leaves room in the binaries for any real "
                f"one, and {self._spec.prefix} is written over it after make install."
            )
        if step.clears:
            remove_tree(step.clears)
        for command in step.commands:
            result = self._command(step, command, log)
            if not result.ok:
                raise step_error(step, result, log.path, self._spec)
        summary_line = f"\n{self._spec.series.says_cuda_is_built}"
        if step.kind == "configure" and summary_line not in result.output:
            raise no_cuda_error(log.path, self._spec)
        if step.kind == "install":
            seal(self._spec, log)

    def _command(self, step: Step, command: process.Argv, log: StepLog) -> process.Result:
        if step.kind == "run" or self._spec.plain_make:
            return log.run(command, env=self._env, cwd=step.cwd)
        if step.kind == "configure":
            remove_tree(self._tree.scratch)
            self._tree.scratch.mkdir()
            return fast.configure(self._tree, command, log)
        if step.kind == "make":
            fast.prebuild(self._tree, log)
            return fast.make(self._tree, log)
        return fast.install(self._tree, self._spec.work / "stage", log)

    def _unpack(self, step: Step, log: StepLog) -> None:
        log.comment("ompibuild unpacks this itself, with no other tool. By hand:")
        for command in step.commands:
            log.show(command, cwd=step.cwd)
        for name, package in step.packages.items():
            unpack_package(package, step.cwd / name)
        if step.archive:
            step.cwd.rmdir()
            unpack(step.archive, step.cwd, needs=step.needs)
        if step.kind == "copy":
            copy_folder(self._spec.source, step.cwd)

    def _patch(self, step: Step, log: StepLog) -> None:
        for patch, command in zip(self._spec.patches, step.commands, strict=True):
            result = log.run(command, env=self._env, cwd=step.cwd)
            if not result.ok:
                raise patch_error(patch, result.output, self._spec.source.version, log.path)
