"""run --mps: the job is our child, so that the daemon can be ended after it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from ompibuild.events import Reporter
from ompibuild.launch.hostlist import parse_hosts, read_hostfile
from ompibuild.launch.mps import ClientWatch, mps_environment
from ompibuild.running.launch_line import Program
from ompibuild.running.mpirun import ranks_of
from ompibuild.running.plan import RunPlan
from ompibuild.support.foreground import run_in_foreground


def run_under_mps(plan: RunPlan, env: Mapping[str, str], reporter: Reporter) -> int:
    hosts, ranks = list[str](), 0
    for program in plan.programs:
        named = list(_hosts_of(program))
        ranks += ranks_of(program, replace(plan.launch, ranks=len(named) or plan.launch.ranks))
        hosts += named
    launch = replace(plan.launch, ranks=ranks, hosts=tuple(hosts) or plan.launch.hosts)
    with mps_environment(launch, env, reporter, plan.option_words) as served:
        command = plan.command(served)
        watch = ClientWatch(served, ranks, our_children=launch.launcher == "mpirun")
        exit_code = run_in_foreground(command.argv, command.environment(served), watch.look)
        check = watch.check()
    if check.status == "pass":
        reporter.note(check.detail)
    else:
        reporter.warn(check.detail, check.fix)
    return exit_code


def _hosts_of(program: Program) -> Iterator[str]:
    for option in program.named(["H", "host", "w", "nodelist"]):
        yield from parse_hosts("".join(option.values))
    for option in program.named(["hostfile", "machinefile"]):
        yield from read_hostfile(Path("".join(option.values)))
