"""Reach each node with a Slurm job of its own."""

import re
import secrets
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from ompibuild.events import Reporter
from ompibuild.launch.batch import CommandInJob
from ompibuild.launch.place import DryRun
from ompibuild.records.runlog import LogHeading, StepLog
from ompibuild.schedulers.allocation import in_allocation
from ompibuild.schedulers.follow import PollTimes
from ompibuild.schedulers.node_jobs import NodeJob, NodeJobResult, NodeJobs
from ompibuild.schedulers.nodes import read_nodes
from ompibuild.schedulers.request import JobRequest, slurm_facts
from ompibuild.schedulers.slurm import slurm_environment
from ompibuild.support.units import counted
from ompibuild.verification.baseline.snapshot import GPU_COUNT
from ompibuild.verification.nodes.choose_nodes import NodePlan, plan_nodes, unusable_lines
from ompibuild.verification.nodes.node_result import node_result, one_line
from ompibuild.verification.options import DEFAULT_DEADLINE_SECONDS, DEFAULT_MAX_JOBS, VerifyOptions
from ompibuild.verification.report import NodeResult
from ompibuild.verification.words import folded, printable

TIMES = PollTimes()


class InSlurmJobs:
    heading = LogHeading(
        "nodes",
        "Verify each node",
        "Submits a job for each node and follows them. Each has its script, its output and its "
        "logs in nodes/NODE/.",
        "the line of a node that did not pass, and then its folder.",
    )

    def __init__(self, options: VerifyOptions, env: Mapping[str, str], reporter: Reporter) -> None:
        self._options, self._env, self._reporter = options, _for_new_jobs(env), reporter
        request, nodes = options.launch.job or JobRequest(), read_nodes(self._env)
        self._plans = plan_nodes(nodes, request, options.launch.hosts, self._env)
        self._usable = [plan for plan in self._plans if not plan.why_not]
        self.names = [plan.node.name for plan in self._plans]
        self.left_out = [
            NodeResult(plan.node.name, "not tested", one_line(plan.why_not), plan.fix)
            for plan in self._plans
            if plan.why_not
        ]
        # Made before there is a log folder, since it also refuses bad options of sbatch.
        self._first_script = self._command(self._usable[0]).script(options.logs)

    def plan(self) -> DryRun:
        names = folded(plan.node.name for plan in self._usable)
        self._reporter.note(f"would submit such a job for each of {names}")
        for line in unusable_lines(self._plans):
            self._reporter.note(f"would not test {printable(line)}")
        return {"script": self._first_script}

    def run(self, folders: Path, log: StepLog, on_row: Callable[[NodeResult], None]) -> None:
        suffix, jobs = f"-{secrets.token_hex(4)}", []
        for plan in self._usable:
            command, folder = self._command(plan), folders / plan.node.name
            script = partial(command.script, folder / "job", suffix)
            jobs.append(NodeJob(plan.node, folder, command.options(suffix), script))

        def on_outcome(job: NodeJob, outcome: NodeJobResult) -> None:
            row = node_result(job.node.name, outcome, job.folder if job.id else None, job.id)
            # No driver was asked, so Slurm's count stands in.
            if self._options.host_only and row.found.facts:
                row.found.facts[GPU_COUNT] = str(job.node.gpus)
            on_row(row)

        most = self._options.max_jobs or DEFAULT_MAX_JOBS
        deadline = self._options.deadline or DEFAULT_DEADLINE_SECONDS
        self._reporter.note(
            f"    {counted(len(jobs), 'job')}, at most {most:,} queued at a time, "
            f"for at most {deadline:g} s; Ctrl-C cancels them"
        )
        name, warn = str(jobs[0].options["job-name"]), self._reporter.warn
        NodeJobs(name, self._env, log, on_outcome, warn, TIMES).run(jobs, most, deadline)

    def _command(self, plan: NodePlan) -> CommandInJob:
        launch = replace(self._options.launch, job=plan.request)
        return CommandInJob(self._options.words(), self._options.prefix, launch, self._env)


def _for_new_jobs(env: Mapping[str, str]) -> dict[str, str]:
    """A nightly job may run this, and its own allocation must not reach the jobs that it starts."""
    env = slurm_environment(env, "sinfo")
    env.pop("SBATCH_CLUSTERS", None)  # squeue and sinfo would not follow it there.
    if "SLURM_STEP_ID" in env:
        env.pop("SLURM_MPI_TYPE", None)
    own = re.compile(slurm_facts()["own_job_variables"])
    return {name: env[name] for name in env if not (in_allocation(env) and own.fullmatch(name))}
