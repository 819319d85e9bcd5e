"""The user's line for mpirun, with our options wherever the user has none on the subject."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ompibuild.launch.launchers import Launch, carried_variables
from ompibuild.openmpi.layout import tool_of
from ompibuild.openmpi.series import all_series
from ompibuild.running.launch_line import Program, option_names
from ompibuild.running.rank_variables import Preload, rank_variables
from ompibuild.schedulers.allocation import allocated_nodes, gpus_on_each_node
from ompibuild.support.process import Command

# 4.1's names, and 5.0's.
_PLACEMENT_SETTING = re.compile(
    r"(OMPI_MCA_|PRTE_MCA_)?(hwloc_(base|default)_(binding_policy|bind_to_\w+|cpu_(list|set))"
    r"|rmaps_(base|default)_(mapping_policy|cpus_per_\w+|n_per\w+|pernode|by\w+)"
    r"|rmaps_rank_file_path|orte_rankfile)"
)
_HOST_SETTING = re.compile(r"(OMPI_MCA_orte|PRTE_MCA_prte)_default_(hostfile|dash_host)")


def implies_count(program: Program) -> bool:
    mappings = (value.lower() for option in program.named(["map-by"]) for value in option.values)
    counted = any(mapping.startswith(("ppr:", "rankfile", "seq")) for mapping in mappings)
    return counted or bool(program.named(option_names("mpirun", "implies_count")))


def mpirun_command(
    launch: Launch, programs: Sequence[Program], preload: Preload, env: Mapping[str, str]
) -> Command:
    """`launch.ranks` goes to each program that says nothing of its own number."""
    argv = [str(tool_of(launch.prefix, "mpirun"))]
    names_hosts = _has(programs, "hosts") or any(map(_HOST_SETTING.match, env))
    leaves = names_hosts or launch.leaves_this_host(env)
    for index, program in enumerate(programs):
        count = program.named(option_names("mpirun", "count"))
        ours = not (count or implies_count(program))
        argv += [":"] if index else []
        argv += ["-n", str(launch.ranks)] if ours else [w for each in count for w in each.words]
        argv += [] if names_hosts else launch.host_option()
        if not index and not _places_ranks(programs, env):
            argv += _our_placement(env, one_for_each_gpu=ours and len(programs) == 1)
        argv += _with_variables(program.without(count), launch.prefix, preload, env, carry=leaves)
    return Command(argv, _assignments(launch, programs, env))


def _has(programs: Sequence[Program], group: str) -> bool:
    return any(program.named(option_names("mpirun", group)) for program in programs)


def _places_ranks(programs: Sequence[Program], env: Mapping[str, str]) -> bool:
    options = (option for program in programs for option in program.options)
    settings = [each.values[0] for each in options if each.name.endswith("mca") and each.values]
    settings += [
        name for name in env if "_MCA_" in name and env[name].strip(":") != "oversubscribe"
    ]
    return _has(programs, "placement") or any(map(_PLACEMENT_SETTING.fullmatch, settings))


def _our_placement(env: Mapping[str, str], *, one_for_each_gpu: bool) -> list[str]:
    # Unbound, because binding fails in many containers and piles jobs on the first cores.
    words = ["--bind-to", "none"]
    if one_for_each_gpu and allocated_nodes(env) > 1:  # A node may have more slots than GPUs.
        words += ["--map-by", f"ppr:{gpus_on_each_node(env)}:node:oversubscribe"]
    return words


def _with_variables(
    program: Program, prefix: Path, preload: Preload, env: Mapping[str, str], *, carry: bool
) -> list[str]:
    """Each program needs its own -x. A value that the user passes joins ours."""
    passed = {option: "".join(option.values).partition("=") for option in program.named(["x"])}
    values = {name: value for name, equals, value in passed.values() if equals}
    ours = rank_variables(prefix, preload, {**env, **values})
    doubled = [option for option, (name, _, _) in passed.items() if name in ours]
    theirs = program.without(doubled)
    named = {*ours, *(name for name, _, _ in passed.values())}
    exports = [name for name in carried_variables(env) if carry and name not in named]
    exports += [f"{name}={value}" for name, value in ours.items()]
    return [*theirs.option_words, *(w for each in exports for w in ("-x", each)), *program.start]


def _assignments(
    launch: Launch, programs: Sequence[Program], env: Mapping[str, str]
) -> dict[str, str]:
    total = sum(ranks_of(program, launch) for program in programs)
    ours = replace(launch, ranks=total).assignments(env)
    unwanted = {name for name in ours if name in env} - {"MPI4PY_LIBMPI", "PATH"}
    if not _may_oversubscribe(programs, env):
        unwanted |= {name for row in all_series() for name in row.oversubscribe}
    if _has(programs, "hosts"):  # This host's cores say nothing of theirs.
        unwanted.add("OMPI_MCA_mpi_yield_when_idle")
    return {name: value for name, value in ours.items() if name not in unwanted}


def _may_oversubscribe(programs: Sequence[Program], env: Mapping[str, str]) -> bool:
    """In 5.0 our setting for it also undoes any binding but that of --bind-to."""
    words = [word for program in programs for word in program.option_words]
    words += [f"{name}={value}" for name, value in env.items() if "_MCA_" in name]
    if any(re.search("no_?oversubscribe|mapping_policy", word.lower()) for word in words):
        return False
    return not _places_ranks(programs, env) or any(each.named(["bind-to"]) for each in programs)


def ranks_of(program: Program, launch: Launch) -> int:
    """How many the program gets, as far as its line tells."""
    counts = program.named(option_names(launch.launcher, "count"))
    stated = "".join(counts[-1].values) if counts else ""
    return int(stated) if re.fullmatch("[0-9]{1,9}", stated) else launch.ranks
