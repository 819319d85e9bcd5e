"""The first two steps of a build: look at the machine, then get the source."""

from collections.abc import Iterable, Mapping

from ompibuild.build.options import InstallOptions
from ompibuild.build.plan import lesson
from ompibuild.build.survey import Survey, require_passed, survey
from ompibuild.events import Reporter
from ompibuild.outcome import Check
from ompibuild.runlog import RunLog, StepLog
from ompibuild.source.cuda_wheel import obtain_cuda_headers
from ompibuild.source.resolve import obtain, obtain_ucx


def _log_checks(checks: Iterable[Check], log: StepLog, reporter: Reporter) -> None:
    for check in checks:
        log.write(f"{check.status:4}  {check.id}: {check.detail}\n")
        if check.status == "warn":
            reporter.warn(check.detail, check.fix)


def gather_inputs(options: InstallOptions, env: Mapping[str, str], run_log: RunLog) -> Survey:
    reporter = run_log.reporter
    with run_log.step(lesson("machine")) as log:
        found = survey(options, env)
        for line in found.choices():
            log.write(f"{line}\n")
            reporter.note(f"    {line}")
        checks = found.checks()
        _log_checks(checks, log, reporter)
        require_passed(checks)
    with run_log.step(lesson("source")) as log:
        source = obtain(options.source, found.cache, env, reporter)
        ucx = found.recipe.ucx_source and obtain_ucx(options.source, found.cache, env, reporter)
        for archive in filter(None, (source, ucx)):
            log.write(f"{archive.name}\n  from {archive.origin}\n  SHA-256 {archive.sha256}\n")
        if found.wheel_major:
            offline = options.source.offline
            obtain_cuda_headers(found.cache, found.wheel_major, env, reporter, offline=offline)
        settled = found.with_sources(source, ucx)
        reporter.note(f"    Open MPI {source.version}: {source.name}")
        if (source.version, ucx) != (found.recipe.source.version, found.recipe.ucx_source):
            # A fallback, or the archive's own VERSION file, changed what is to be built.
            news = [check for check in settled.checks() if check not in checks]
            _log_checks(news, log, reporter)
            require_passed(news)
    return settled
