"""The commands that verify would run on a sound install."""

from collections.abc import Mapping
from pathlib import Path

from ompibuild.checks.commands import GPU_SIZES, HOST_SIZES, MPI_FIRST_SIZES, Command, Commands
from ompibuild.checks.ladder import prepare
from ompibuild.checks.operations import OPERATIONS, probe_words
from ompibuild.checks.options import VerifyOptions


def planned_commands(options: VerifyOptions, env: Mapping[str, str], folder: Path) -> list[Command]:
    """`folder` stands for the temporary one that the ranks write their results to."""
    commands = Commands(options, prepare(options, env), env)
    probes: list[tuple[str, list[object]]] = [("host", [*HOST_SIZES])]
    if not options.host_only:
        probes += [
            ("device", []),
            ("pingpong", ["cuda", *GPU_SIZES]),
            ("pingpong", ["mpi", *MPI_FIRST_SIZES]),
            ("operations", [*probe_words(OPERATIONS, options.timeout)]),
        ]
    return [
        Command(["mkdir", "-p", folder]),
        commands.ompi_info(),
        commands.link_flags(),
        commands.show_plugin_path(),
        commands.compile_hello(folder / "hello"),
        commands.run_hello(folder / "hello", folder, library_path=False),
        commands.import_packages(),
        *(commands.probe(name, folder, words, {}) for name, words in probes),
    ]
