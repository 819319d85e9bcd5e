"""Check a staged (DESTDIR) install itself, before it is put in place.

Left alone, its programs would use whatever is installed at the configured prefix.
"""

import os
from collections.abc import Mapping
from pathlib import Path

from ompibuild.checks.runner import run_rows
from ompibuild.checks.subject import Subject
from ompibuild.checks.table import STAGE, STAGE_LAUNCH
from ompibuild.elf.loader import read_dynamic
from ompibuild.errors import MissingError
from ompibuild.launch.launchers import Launch
from ompibuild.launch.session import open_session
from ompibuild.openmpi.layout import libmpi_of
from ompibuild.records.check import Check
from ompibuild.records.runlog import StepLog
from ompibuild.schedulers.variables import JOB_VARIABLE_PREFIXES

# The stage is judged alone, on this host. verify later meets the user's own settings.
_DROPPED = ("OMPI_", "OPAL_", "PRTE_", "PMIX_", *JOB_VARIABLE_PREFIXES)
# These describe what the machine allows, and a launch may need them.
_KEPT = ("OMPI_MCA_plm", "OMPI_MCA_btl_vader_single_copy_mechanism", "PMIX_MCA_gds")


def check_stage(
    stage: Path, prefix: Path, env: Mapping[str, str], log: StepLog, *, run_program: bool
) -> list[Check]:
    """Check the files under stage/prefix, and with `run_program` launch a program on them."""
    root = stage / prefix.relative_to("/")
    try:
        staged_env = _staged_env(stage, prefix, libmpi_of(root, env), env)
    except MissingError as error:
        return [Check("libraries", "fail", error.message, "read install.out")]
    with open_session(Launch(root), staged_env, log) as session:
        subject = Subject(session, staged=True)
        checks = run_rows(STAGE, subject)
        sound = "fail" not in subject.statuses.values()
        return run_rows(STAGE_LAUNCH, subject, checks) if run_program and sound else checks


def _staged_env(stage: Path, prefix: Path, libmpi: Path, env: Mapping[str, str]) -> dict[str, str]:
    staged = {name: env[name] for name in env if name in _KEPT or not name.startswith(_DROPPED)}
    staged["OPAL_DESTDIR"] = str(stage)
    # Only for bundled copies: an external PMIx must go on reading its own settings and plug-ins.
    for variable, folder in (("PMIX_DESTDIR", "share/pmix"), ("PRTE_DESTDIR", "share/prte")):
        if (stage / prefix.relative_to("/") / folder).is_dir():
            staged[variable] = str(stage)
    dynamic = read_dynamic(libmpi)
    run_path = [Path(entry) for entry in (*dynamic.rpath, *dynamic.runpath)] if dynamic else []
    inside = [stage / path.relative_to("/") for path in run_path if path.is_relative_to(prefix)]
    folders = [*dict.fromkeys([libmpi.parent, *inside]), env.get("LD_LIBRARY_PATH")]
    staged["LD_LIBRARY_PATH"] = os.pathsep.join(map(str, filter(None, folders)))
    if dynamic and dynamic.rpath and not dynamic.runpath:
        # An old-style RPATH outranks LD_LIBRARY_PATH. Only a library that is loaded beats it.
        files = [libmpi.parent / name for name in (*dynamic.needed, libmpi.name)]
        files += libmpi.parent.glob("libprrte.so")
        staged["LD_PRELOAD"] = " ".join(str(file) for file in files if file.is_file())
    return staged
