"""verify from its options to its saved report, in every mode."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace

from ompibuild.checks.static.binary import require_program
from ompibuild.events import Reporter
from ompibuild.records.runlog import RunLog, log_folder
from ompibuild.support.files import temporary_folder, write_json
from ompibuild.verification.baseline.compare import held_against
from ompibuild.verification.baseline.file import Baseline, read_baseline
from ompibuild.verification.nodes.each_node import EachNode
from ompibuild.verification.options import VerifyOptions
from ompibuild.verification.places import OneRun, scratch_place
from ompibuild.verification.report import RESULT_FILE, Interrupted, VerifyReport
from ompibuild.verification.verdict import conclude

_TOO_LARGE_FOR_RUN_FILE = ("nodes", "changes")


def verify(options: VerifyOptions, env: Mapping[str, str], reporter: Reporter) -> VerifyReport:
    """Raises Interrupted on Ctrl-C during --each-node, with the results so far saved."""
    if not options.quick:
        options = replace(options, log_dir=log_folder(options.log_dir, env))
    file = options.baseline
    baseline = read_baseline(file, each_node=options.each_node) if file else None
    if options.binary:
        require_program(options.binary)
    place = (
        EachNode(options, baseline, env, reporter) if options.each_node else OneRun(options, env)
    )
    if options.dry_run:
        return VerifyReport.unjudged(options.prefix, **place.plan())
    with ExitStack() as stack:
        logs = options.logs
        if not place.keeps_logs:
            logs = stack.enter_context(temporary_folder(scratch_place(env)))
        run_log = stack.enter_context(RunLog(logs, "verify", reporter))
        run_log.record(prefix=options.prefix)
        report = _check_and_save(place, baseline, options, run_log)
        run_log.record(exit_code=report.exit_code)
    return report


def verify_as_step(options: VerifyOptions, env: Mapping[str, str], run_log: RunLog) -> VerifyReport:
    """For install, which has a run of its own."""
    return _check_and_save(OneRun(options, env), None, options, run_log)


def _check_and_save(
    place: OneRun | EachNode, baseline: Baseline | None, options: VerifyOptions, run_log: RunLog
) -> VerifyReport:
    with place.collect(run_log) as collected:
        found, log = collected.report, collected.log
        if baseline:
            found = held_against(found, baseline, host_only=options.host_only)
            log.write(found.checks[-1].log_lines())
        report = conclude(found, options, interrupted=collected.interrupted)
        against = ", held against the baseline" if baseline else ""
        log.comment(f"verdict{against}: {report.verdict}; {report.summary}")
        log.exit_status = report.exit_code
    record = report.to_json()
    write_json(run_log.folder / RESULT_FILE, {"schema": 1, **record})
    run_log.record(
        verify={key: record[key] for key in record if key not in _TOO_LARGE_FOR_RUN_FILE}
    )
    if collected.interrupted:
        raise Interrupted(report)
    return report
