"""Run the checks on every node, and gather a row for each."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from ompibuild.events import Reporter
from ompibuild.launch.options import require_rank_count
from ompibuild.launch.place import DryRun
from ompibuild.records.runlog import RunLog, StepLog, utc_now
from ompibuild.verification.baseline.file import Baseline, require_common_node
from ompibuild.verification.baseline.snapshot import DRIVER, GPU_COUNT
from ompibuild.verification.nodes.in_slurm_jobs import InSlurmJobs
from ompibuild.verification.nodes.node_result import check_nodes, tally
from ompibuild.verification.nodes.peers import check_peers
from ompibuild.verification.nodes.ssh.over_ssh import OverSsh
from ompibuild.verification.nodes.transport import Transport
from ompibuild.verification.options import VerifyOptions
from ompibuild.verification.places import Collected
from ompibuild.verification.report import NodeResult, VerifyReport

_NOTE_SECONDS = 60


class EachNode:
    keeps_logs = True

    def __init__(
        self,
        options: VerifyOptions,
        baseline: Baseline | None,
        env: Mapping[str, str],
        reporter: Reporter,
    ) -> None:
        self._options, self._reporter = options, reporter
        self._own_job = env.get("SLURM_JOB_ID", "")
        require_rank_count(options.launch.ranks or 2)
        kind = InSlurmJobs if options.launch.job else OverSsh
        self._transport: Transport = kind(options, env, reporter)
        if baseline:
            require_common_node(baseline, set(self._transport.names))

    def plan(self) -> DryRun:
        return self._transport.plan()

    @contextmanager
    def collect(self, run_log: RunLog) -> Iterator[Collected]:
        """Ctrl-C ends the checks on every node, and the results so far are kept."""
        began, interrupted = utc_now(), False
        with run_log.step(self._transport.heading) as log:
            rows = _Rows(self._transport, log, self._reporter)
            try:
                self._transport.run(run_log.folder / "nodes", log, rows.add)
            except KeyboardInterrupt:
                interrupted = True
            found = replace(_report(rows.so_far(), self._options), time=began, job=self._own_job)
            yield Collected(replace(found, log=log.path), log, interrupted)


class _Rows:
    """The nodes' results as they come, with a line of progress now and then."""

    def __init__(self, transport: Transport, log: StepLog, reporter: Reporter) -> None:
        self._names, self._log, self._reporter = transport.names, log, reporter
        self._noted = time.monotonic()
        self._rows = {row.node: row for row in transport.left_out}

    def add(self, row: NodeResult) -> None:
        self._rows[row.node] = row
        self._log.write(f"# [{row.verdict}] {row.node}: {row.reason}\n")
        if time.monotonic() > self._noted + _NOTE_SECONDS:
            self._noted, rows = time.monotonic(), list(self._rows.values())
            self._reporter.note(f"    {len(rows):,} of {len(self._names):,} nodes: {tally(rows)}")

    def so_far(self) -> list[NodeResult]:
        unreached = partial(NodeResult, verdict="not tested", reason="the run was interrupted")
        return [self._rows.get(name) or unreached(name) for name in self._names]


def _report(nodes: list[NodeResult], options: VerifyOptions) -> VerifyReport:
    def distinct(fact: str) -> str:
        return ", ".join(sorted({node.found.facts.get(fact, "") for node in nodes} - {""}))

    counts = {node.node: node.found.facts.get(GPU_COUNT) for node in nodes if not options.host_only}
    return VerifyReport.unjudged(
        options.prefix,
        checks=[check_nodes(nodes), check_peers(nodes)],
        host_checks_passed=all(node.passed for node in nodes),
        version=distinct("Open MPI"),
        driver=distinct(DRIVER),
        gpus={name: int(count) for name, count in counts.items() if count},
        nodes=nodes,
    )
