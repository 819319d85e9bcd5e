"""Which schedulers' launchers a build gets, and what the user is told of them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from ompibuild.build.options import InstallOptions
from ompibuild.records.check import Check
from ompibuild.records.manifest import Build
from ompibuild.schedulers.installed import OFI_HINT, find_schedulers, may_lack_the_network

_BY_HAND = re.compile(r"--with(?:out)?-(\w+)")
_OTHER_MPIRUN = re.compile(r"--without-prrte|--with-prrte=(?!internal)")


@dataclass(frozen=True)
class SchedulerChoice:
    configure_args: tuple[str, ...] = ()
    lines: tuple[str, ...] = ()
    warnings: tuple[Check, ...] = ()


def choose_schedulers(
    options: InstallOptions, installed: Build | None, env: Mapping[str, str]
) -> SchedulerChoice:
    """A repeated install keeps what the prefix has, whatever is found today, until --replace."""
    if installed and not options.replace:
        return SchedulerChoice(tuple(installed.scheduler_args))
    by_hand = {found[1] for found in map(_BY_HAND.match, options.configure_args) if found}
    builds_mpirun = not any(map(_OTHER_MPIRUN.match, options.configure_args))
    # Slurm needs no choice, and so no line.
    found = find_schedulers(env, without={"slurm", *by_hand}) if builds_mpirun else []
    lines = [each.check().detail for each in found if not each.problem]
    if {"ofi", "libfabric"}.isdisjoint({*options.dependencies, *by_hand}):
        lines += [OFI_HINT] * may_lack_the_network(env)
    return SchedulerChoice(
        tuple(word for each in found for word in each.configure_args),
        tuple(lines),
        tuple(each.check() for each in found if each.problem),
    )
