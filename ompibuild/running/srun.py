"""The user's line for srun. Ours go first, since the last option on a subject wins."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ompibuild.launch.launchers import Launch, srun_step_options
from ompibuild.running.launch_line import Program, option_names
from ompibuild.running.rank_variables import Preload, rank_variables
from ompibuild.schedulers.allocation import allocated_nodes, gpus_on_each_node
from ompibuild.support.process import Command


def srun_command(
    launch: Launch, programs: Sequence[Program], preload: Preload, env: Mapping[str, str]
) -> Command:
    argv = ["srun"]
    for index, program in enumerate(programs):
        argv += [":"] if index else []
        argv += _our_options(launch, program, env, alone=len(programs) == 1)
        argv += [*program.option_words, *_with_variables(program, launch, preload, env)]
    exclusive = any(program.named(["exclusive"]) for program in programs)
    return Command(argv, {} if exclusive else launch.settings(env))


def _our_options(
    launch: Launch, program: Program, env: Mapping[str, str], *, alone: bool
) -> list[str]:
    def has(group: str) -> bool:
        return bool(program.named(option_names("srun", group)))

    words = [*srun_step_options(env), "--kill-on-bad-exit=1", "--export=ALL"]
    words.append(f"--job-name={Path(program.argv[0]).name}")
    if not (has("count") or has("implies_count")):
        words.append(f"--ntasks={launch.ranks}")
        if alone and allocated_nodes(env) > 1:
            words.append(f"--ntasks-per-node={gpus_on_each_node(env)}")
    return words if has("placement") or _asks_for_cpus(env) else [*words, "--overcommit"]


def _asks_for_cpus(env: Mapping[str, str]) -> bool:
    """With --overcommit, srun would not set aside for each rank the CPUs that these ask for."""
    # Slurm 22.05 and 23.02 read the first; the releases before and after them, the second.
    counts = ("SRUN_CPUS_PER_TASK", "SLURM_CPUS_PER_TASK", "SLURM_CPUS_PER_GPU")
    per_task = env.get("SLURM_TRES_PER_TASK", "").split(",")
    return any(map(env.get, counts)) or any(each.startswith(("cpu=", "cpu:")) for each in per_task)


def _with_variables(
    program: Program, launch: Launch, preload: Preload, env: Mapping[str, str]
) -> list[str]:
    """Through env, since srun itself must keep its own PMIx, and --export splits at commas."""
    exported = ",".join(value for option in program.named(["export"]) for value in option.values)
    values = dict(entry.split("=", 1) for entry in exported.split(",") if "=" in entry)
    ours = {"MPI4PY_LIBMPI": launch.assignments(env)["MPI4PY_LIBMPI"]}
    ours |= rank_variables(launch.prefix, preload, {**env, **values})
    # env would take a program with = in its path for one more variable.
    shield = ["/bin/sh", "-c", 'exec "$@"', "sh"] if "=" in program.start[0] else []
    return ["/usr/bin/env", *map("=".join, ours.items()), *shield, *program.start]
