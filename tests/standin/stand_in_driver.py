"""The real command line, for the stand-in project, which can launch no MPI program.

Its host checks are therefore one: the installed ompi_info runs and is not of the broken flavour.
Variables make a flavour fail on the GPU, give tune its winner, name our patches, and arm killer.py.
"""

import importlib
import json
import os
import subprocess
import sys
from pathlib import Path

from ompibuild.checks.stage import check_stage
from ompibuild.cli.main import main
from ompibuild.installer import install as installer
from ompibuild.installer import own_files
from ompibuild.openmpi import patch_table
from ompibuild.prefix.unfinished import unfinished_install
from ompibuild.records.check import Check
from ompibuild.source import packages
from ompibuild.tuning.result import Trial
from ompibuild.verification.report import VerifyReport


def verify_as_step(options, env, run_log):
    with run_log.reporter.step("Verify"):
        shown = subprocess.run([options.prefix / "bin/ompi_info"], capture_output=True, check=False)
    works = shown.returncode == 0 and b"flavour:broken" not in shown.stdout
    works &= options.installing or not unfinished_install(options.prefix)  # as `files` has it
    check = Check("ompi-info", "pass" if works else "fail", "the stand-in ran", "mend it")
    checks = [check]
    if (
        not options.host_only
        and f"flavour:{env.get('STANDIN_BAD_ON_GPU')}".encode() in shown.stdout
    ):
        checks.append(Check("gpu-pingpong", "fail", "a byte arrived wrong", "mend it"))
    verdict, exit_code = ("unproven", 4) if checks[-1].status == "pass" else ("fail", 1)
    return VerifyReport(options.prefix, verdict, checks, exit_code, works)


def check_stage_without_launch(stage, prefix, env, log, *, run_program):
    log.comment(f"a program would run: {run_program}")
    return check_stage(stage, prefix, env, log, run_program=False)


def run_trials(candidates, launch, env, run_log):
    return [
        Trial("present", "", "right", scores=[9.0, 9.0]),
        Trial(env["STANDIN_BEST_PROFILE"], "", "right", scores=[1.0, 1.0]),
    ]


if __name__ == "__main__":
    if table := os.environ.get("STANDIN_PACKAGES"):
        packages.table_beside = lambda *_: json.loads(Path(table).read_text())
    if patches := os.environ.get("STANDIN_PATCHES"):
        patch_table.FOLDER = Path(patches)
    own_files.WATCH = own_files.CONTEXT  # It compiles five times as fast, and no rank loads it.
    installer.verify_as_step = verify_as_step
    installer.check_stage = check_stage_without_launch
    if "STANDIN_BEST_PROFILE" in os.environ:
        importlib.import_module("ompibuild.tuning.tune").run_trials = run_trials
    if "STANDIN_KILL" in os.environ:
        importlib.import_module("tests.standin.killer").arm(os.getpid())
    sys.exit(main())
