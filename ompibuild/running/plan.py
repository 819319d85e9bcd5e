"""The launcher's command that `ompibuild run` becomes."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ompibuild.errors import MissingError, OmpibuildError, UsageError, did_you_mean
from ompibuild.events import Reporter
from ompibuild.launch.launchers import Launch, plan_launch
from ompibuild.launch.options import LaunchOptions
from ompibuild.machine.modules import compare_with_build
from ompibuild.openmpi.lacking import without_cuda
from ompibuild.openmpi.moved_folders import misleading_variables
from ompibuild.prefix.ucx_tls import cuda_left_out
from ompibuild.records.check import Check
from ompibuild.records.installs import choose_prefix
from ompibuild.records.manifest import WRAPPER_PATH
from ompibuild.running.host_files import with_clean_host_files
from ompibuild.running.launch_line import Program, option_names
from ompibuild.running.mpirun import mpirun_command
from ompibuild.running.preload import CONTEXT, library_for
from ompibuild.running.rank_variables import Preload
from ompibuild.running.srun import srun_command
from ompibuild.schedulers.variables import outranked_marks
from ompibuild.support.files import read_start
from ompibuild.support.process import Command, which


@dataclass(frozen=True)
class RunPlan:
    """`preload` goes into the ranks, and not into the launcher or its daemons."""

    launch: Launch
    programs: Sequence[Program]
    preload: Preload

    @property
    def option_words(self) -> list[str]:
        return [word for program in self.programs for word in program.option_words]

    def command(self, env: Mapping[str, str]) -> Command:
        make = srun_command if self.launch.launcher == "srun" else mpirun_command
        made = make(self.launch, self.programs, self.preload, env)
        # While MPI4PY_MPIABI is set, mpi4py ignores MPI4PY_LIBMPI.
        unset = [*misleading_variables(self.launch.prefix, env), *{"MPI4PY_MPIABI"} & env.keys()]
        return replace(made, unset=[*unset, *outranked_marks(env)])


def plan_run(
    prefix: Path | None,
    programs: Sequence[Program],
    env: Mapping[str, str],
    reporter: Reporter,
    *,
    launcher: str,
    library_cache: Path | None,
    own_gpu: bool,
    dry_run: bool,
) -> RunPlan:
    """The use case run. Without `library_cache`, no CUDA context is made when MPI starts."""
    programs = [_with_found_program(program, launcher, env) for program in programs]
    if launcher == "mpirun" and not dry_run:
        programs = [with_clean_host_files(program) for program in programs]
    prefix = choose_prefix(prefix, env, reporter)
    launch = plan_launch(prefix, LaunchOptions(launcher=launcher), env, every_slot=True)
    if own_gpu:
        programs = [replace(program, wrapper=_own_gpu_wrapper(prefix)) for program in programs]
    transports = check_ucx_tls(prefix, programs, env)
    reporter.warn_of(compare_with_build(prefix, env), without_cuda(prefix, env), transports)
    preload = Preload()
    try:
        if library_cache:
            library = library_for(CONTEXT, prefix, library_cache, env, dry_run=dry_run)
            preload = Preload((library,))
    except OmpibuildError as error:  # the program is still right without it
        lines = [f"GPU messages may take the slow path: {error.message}", *error.evidence]
        reporter.warn("\n  ".join(lines), f"{error.fix}; --no-context ends this warning")
    return RunPlan(launch, programs, preload)


def check_ucx_tls(
    prefix: Path, programs: Sequence[Program], env: Mapping[str, str]
) -> Check | None:
    """One warning for all programs, if UCX_TLS leaves out CUDA. The launch line outranks `env`."""
    settings = (option for program in programs for option in program.named(["mca", "omca", "gmca"]))
    for_all = {f"OMPI_MCA_{each.values[0]}": each.values[1] for each in settings if each.values[1:]}
    for program in programs:
        entries = ("".join(option.values).partition("=") for option in program.named(["x"]))
        passed = {name: value for name, equals, value in entries if equals}
        if check := cuda_left_out(prefix, {**env, **for_all, **passed}, passed):
            return check
    return None


def _own_gpu_wrapper(prefix: Path) -> tuple[str, ...]:
    """Only a rank knows its place on its node. The launcher gives it our library, or none."""
    if not (prefix / WRAPPER_PATH).is_file():
        raise MissingError(
            f"--own-gpu needs {prefix / WRAPPER_PATH}, which this install does not have",
            fix="if ompibuild made it, repeat that install command; else leave out --own-gpu",
        )
    return (str(prefix / WRAPPER_PATH), "--own-gpu", "--no-context")


def _with_found_program(program: Program, launcher: str, env: Mapping[str, str]) -> Program:
    if in_file := program.named(option_names(launcher, "program_file")):
        raise UsageError(
            f"run cannot set up the programs that {in_file[0].words[0]} names in a file",
            fix="list them as A : B; or call the launcher yourself, with the install's "
            "bin/ompibuild-rank before each program in that file",
        )
    if not program.argv:
        fix = "ompibuild run -n 2 -- PROGRAM, and after each : another program"
        raise UsageError("name the program to run", fix=fix)
    name, *arguments = program.argv
    # The launcher looks for it in that folder, or on those hosts, which may have other files.
    elsewhere = {"wd", "wdir", "path", "D", "chdir", *option_names(launcher, "hosts")}
    try:
        return replace(program, argv=(find_program(name, env), *arguments))
    except UsageError as error:
        if program.named(elsewhere) and not name.startswith("-") and not Path(name).exists():
            return program
        if (last := program.options[-1:]) and not last[0].values and "--" in arguments:
            if meant := did_you_mean(last[0].name, option_names(launcher, "takes_value")):
                message = f"{launcher} has no option {last[0].words[0]}; did you mean --{meant}?"
                raise UsageError(message, fix=f"see `{launcher} --help`") from None
            joined = f"{last[0].words[0]}={name}"
            error.fix += f"; if it is the value of {last[0].words[0]}, write {joined}"
        raise


def find_program(name: str, env: Mapping[str, str]) -> str:
    """Look for the program on PATH, then in the working directory.

    Left to itself, mpirun would look in its own folder first, and find another python there.
    """
    if name.startswith("-"):
        raise UsageError(
            f"{name} is an option, where the program should be",
            fix="put ompibuild's and the launcher's options before --",
        )
    file = Path(name)
    if "/" not in name and (on_path := which(name, env)):
        return _startable(str(on_path))
    if file.is_file() and os.access(file, os.X_OK):
        return _startable(name)
    if file.is_file():
        fix = f"ompibuild run -- python {name}" if file.suffix == ".py" else f"chmod +x {name}"
        raise UsageError(f"{name} is not executable", fix=fix)
    raise UsageError(f"found no program {name!r}", fix="give its path, or put its folder on PATH")


def _startable(file: str) -> str:
    """mpirun reports this one as a broken pipe, or not at all."""
    if re.match(rb"#![^\n]*\r\n", read_start(Path(file), 256)):
        raise UsageError(
            f"{file} has Windows line ends, so the system cannot find its interpreter",
            fix=f"sed -i 's/\\r$//' {shlex.quote(file)}",
        )
    return file
