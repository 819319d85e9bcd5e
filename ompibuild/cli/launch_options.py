"""The options that say where and how ranks start, shared by verify, bench and tune."""

import argparse
import os
from collections.abc import Mapping
from functools import partial
from typing import NoReturn

from ompibuild.cli.arguments import add
from ompibuild.cli.context import Context
from ompibuild.launch.options import DEFAULT_TIMEOUT_SECONDS, LAUNCHERS
from ompibuild.schedulers import request
from ompibuild.schedulers.request import slurm_facts
from ompibuild.support import values
from ompibuild.support.values import path, positive_int, seconds


def add_launch_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("starting the ranks")
    text = "the ranks' Python, with mpi4py and NumPy, and for bench CuPy (default: ompibuild's own)"
    add(group, "--python EXE", text, partial(values.program, os.environ))
    text = "the time limit of each launch (default: %(default)g)"
    add(group, "--timeout S", text, seconds, default=DEFAULT_TIMEOUT_SECONDS)
    where = group.add_mutually_exclusive_group()
    add(where, "--hosts A,B", "a rank on each host; A:2 puts two on A", action=_JoinHosts)
    add(where, "--hostfile FILE", "the hosts, in mpirun's format", path)
    add(group, "--launcher", "default: %(default)s", choices=LAUNCHERS, default="mpirun")
    add(group, "--dry-run", "print the commands and run none")
    add_slurm_options(parser)


def print_dry_run(
    commands: list[str], script: str, context: Context, json_keys: Mapping[str, object] | None
) -> None:
    """Print the commands, a script, or both, as JSON if that has `json_keys`."""
    if json_keys is None:
        # With a script, they are the commands that it is given to. The whole stays a script.
        print("".join(f"{'# ' * bool(script)}{command}\n" for command in commands) + script, end="")
    elif script:
        context.print_json(
            {"exit_code": 0, "script": script, **({"commands": commands} if commands else {})}
        )
    else:
        context.print_json({**json_keys, "exit_code": 0, "commands": commands})


class _JoinHosts(argparse.Action):
    """A second --hosts adds to the first, so that no host goes unchecked."""

    def __call__(
        self, _parser: object, args: argparse.Namespace, hosts: object, _option: object = None
    ) -> None:
        args.hosts = f"{args.hosts},{hosts}" if args.hosts else hosts


class _RefuseByTask(argparse.Action):
    def __call__(
        self, _parser: object, _args: object, _value: object, option: str | None = None
    ) -> NoReturn:
        raise request.refuse_by_task(str(option).removeprefix("--"))


def add_slurm_options(parser: argparse.ArgumentParser) -> None:
    job = parser.add_argument_group("Slurm")
    add(job, "--slurm", "run in a batch job, or in this allocation")
    add(job, "--partition NAME", "the job's partition")
    add(job, "--account NAME", "the account to charge")
    add(job, "--qos NAME", "the job's quality of service")
    add(job, "--time LIMIT", f"the job's time limit (default: {request.DEFAULT_TIME})")
    add(job, "--constraint FEATURES", "features that the nodes must have")
    add(job, "--nodes N", "how many nodes (default: 1)", positive_int)
    add(
        job,
        "--gres GRES",
        f"GPUs on each node, or {request.NO_GRES} "
        f"(default: {request.DEFAULT_GRES}; {request.NO_GRES} with --host-only)",
    )
    text = "any other long sbatch option, such as mem=8G; may be repeated"
    add(job, "--sbatch NAME[=VALUE]", text, action="append")
    by_task = [f"--{name}" for name in slurm_facts()["by_task"]]
    job.add_argument(
        *by_task, action=_RefuseByTask, nargs="?", dest=argparse.SUPPRESS, help=argparse.SUPPRESS
    )
