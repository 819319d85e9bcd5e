"""The Python API. It returns the same results that the commands print."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ompibuild.build import installer
from ompibuild.build.installer import InstallResult
from ompibuild.build.options import InstallOptions
from ompibuild.checks.ladder import run_ladder
from ompibuild.checks.options import VerifyOptions
from ompibuild.checks.report import VerifyReport
from ompibuild.events import Reporter
from ompibuild.files import absolute
from ompibuild.installs import choose_prefix
from ompibuild.runlog import RunLog
from ompibuild.source.request import SourceRequest

_SOURCE_OPTIONS = ("version", "tarball", "sha256", "source", "mirror")
_PATH_OPTIONS = ("cuda_libdir", "pmix", "log_dir", "build_dir", "cache_dir", "from_pack")
_PATH_OR_WORD = {"cuda": ("wheel",), "ucx": ("auto", "build", "no")}


def install(
    prefix: str | Path,
    *,
    configure_args: Sequence[str] = (),
    offline: bool = False,
    env: Mapping[str, str] | None = None,
    reporter: Reporter | None = None,
    **options: Any,
) -> InstallResult:
    """As `ompibuild install`; each flag is a keyword, such as version="5.0.7" or replace=True.

    Raises OmpibuildError when a step fails. A failed check is in the result's report.
    """
    given = {name: value for name, value in options.items() if value is not None}
    source = {name: str(given.pop(name)) for name in _SOURCE_OPTIONS if name in given}
    for name in (*_PATH_OPTIONS, *_PATH_OR_WORD):
        if name in given and given[name] not in _PATH_OR_WORD.get(name, ()):
            given[name] = absolute(given[name])
    request = SourceRequest(**source, offline=offline)
    wanted = InstallOptions(absolute(prefix), request, configure_args=(*configure_args,), **given)
    return installer.install(wanted, os.environ if env is None else env, reporter or Reporter())


def verify(
    prefix: str | Path | None = None,
    *,
    log_dir: str | Path = "logs",
    env: Mapping[str, str] | None = None,
    reporter: Reporter | None = None,
    **options: Any,
) -> VerifyReport:
    """As `ompibuild verify`. Keywords: host_only, python, binary, timeout, hosts, launcher."""
    env = os.environ if env is None else env
    chosen = choose_prefix(absolute(prefix) if prefix else None, env).prefix
    options |= {name: absolute(options[name]) for name in ("python", "binary") if options.get(name)}
    wanted = VerifyOptions(chosen, **options)
    with RunLog(absolute(log_dir), "verify", reporter or Reporter()) as run_log:
        report = run_ladder(wanted, env, run_log)
        run_log.record(prefix=chosen, exit_code=report.exit_code)
    return report
