"""The Slurm options of verify and bench, and the batch job that they ask for."""

import argparse
import secrets
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

from ompibuild.cli.arguments import positive_int
from ompibuild.cli.context import Context
from ompibuild.cluster import request
from ompibuild.cluster.batch_job import run_batch_job
from ompibuild.cluster.knowledge import slurm_facts
from ompibuild.cluster.slurm import in_allocation
from ompibuild.errors import UsageError
from ompibuild.machine.modules import modules_needed
from ompibuild.render.batch import batch_script
from ompibuild.runlog import RunLog
from ompibuild.settings import read_settings

_NAMED = ("partition", "account", "qos", "time", "constraint", "nodes", "gres")


class _RefuseByTask(argparse.Action):
    def __call__(
        self, _parser: object, _args: object, _value: object, option: str | None = None
    ) -> NoReturn:
        raise request.refuse_by_task(str(option).removeprefix("--"))


def add_slurm_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("Slurm").add_argument
    add("--slurm", action="store_true", help="run in a batch job, or in this allocation")
    add("--partition", metavar="NAME", help="the job's partition")
    add("--account", metavar="NAME", help="the account to charge")
    add("--qos", metavar="NAME", help="the job's quality of service")
    add("--time", metavar="LIMIT", help=f"the job's time limit (default: {request.DEFAULT_TIME})")
    add("--constraint", metavar="FEATURES", help="features that the nodes must have")
    add("--nodes", type=positive_int, metavar="N", help="how many nodes (default: 1)")
    add(
        "--gres",
        help=f"GPUs on each node, or {request.NO_GRES} "
        f"(default: {request.DEFAULT_GRES}; {request.NO_GRES} with --host-only)",
    )
    add(
        "--sbatch",
        action="append",
        metavar="NAME[=VALUE]",
        help="any other long sbatch option, such as mem=8G; may be repeated",
    )
    by_task = [f"--{name}" for name in slurm_facts()["by_task"]]
    add(*by_task, action=_RefuseByTask, nargs="?", dest=argparse.SUPPRESS, help=argparse.SUPPRESS)


def wants_batch_job(args: argparse.Namespace, env: Mapping[str, str]) -> bool:
    """--slurm, outside an allocation. Refuses a job's options where no job was asked for."""
    if not args.slurm:
        site = read_settings(env)
        for name in (*_NAMED, "sbatch"):
            if getattr(args, name) not in (None, site.get(name)):
                raise UsageError(f"--{name} describes a Slurm job", fix="add --slurm")
        return False
    if getattr(args, "hosts", None) or getattr(args, "hostfile", None):
        raise UsageError(
            "with --slurm, Slurm chooses the hosts",
            fix="leave out --hosts and --hostfile; --sbatch nodelist=A,B asks for certain nodes",
        )
    return not in_allocation(env)


def run_in_batch_job(
    args: argparse.Namespace,
    context: Context,
    prefix: Path,
    inner_words: list[str],
    run_log: RunLog | None,
) -> dict[str, Any] | None:
    """Run `ompibuild *inner_words --json` in a job. A dry run prints the script and gives None."""
    job = request.JobRequest(
        **{name: getattr(args, name) for name in _NAMED},
        others=tuple(args.sbatch or ()),
        needs_gpus=not getattr(args, "host_only", False),
    )
    name = f"ompibuild-{inner_words[0]}" + ("" if args.dry_run else f"-{secrets.token_hex(3)}")
    options = request.sbatch_options(job, name)
    command = [sys.executable, "-m", "ompibuild", *inner_words, "--json"]
    script = batch_script(options, modules_needed(prefix), command, Path.cwd(), context.env)
    if args.dry_run or not run_log:
        if getattr(args, "json", False):
            context.print_json({"exit_code": 0, "script": script})
        else:
            print(script, end="")
        return None
    return run_batch_job(script, options, context.env, run_log, unique_name=name)
