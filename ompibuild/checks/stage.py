"""Check a staged (DESTDIR) install itself, before it is put in place.

Left alone, its programs would use whatever is installed at the configured prefix.
"""

import os
from collections.abc import Mapping
from pathlib import Path

from ompibuild.checks import build_facts, launcher, linkage
from ompibuild.checks.c_program import Objection, check_c_program
from ompibuild.checks.launch import Launch
from ompibuild.checks.layout import libmpi_of, tool_of
from ompibuild.checks.ompi_info import OmpiInfo, parse_ompi_info
from ompibuild.checks.options import VerifyOptions
from ompibuild.checks.scoreboard import Scoreboard
from ompibuild.checks.session import Session, open_session
from ompibuild.errors import MissingError
from ompibuild.machine.loader import read_dynamic, resolve_all
from ompibuild.outcome import Check
from ompibuild.runlog import StepLog

# The stage is judged alone, on this host. verify later meets the user's own settings.
_DROPPED = ("OMPI_", "OPAL_", "PRTE_", "PMIX_", "SLURM_", "PBS_", "LSB_")
# These describe what the machine allows, and a launch may need them.
_KEPT = ("OMPI_MCA_plm", "OMPI_MCA_btl_vader_single_copy_mechanism", "PMIX_MCA_gds")
_BUNDLED = {"pmix": "libpmix", "prrte": "libprrte", "hwloc": "libhwloc", "libevent": "libevent"}


def check_stage(
    stage: Path, prefix: Path, env: Mapping[str, str], log: StepLog, *, run_program: bool
) -> list[Check]:
    """Rungs 1 to 3 on the files under stage/prefix, and with `run_program` rung 4."""
    root = stage / prefix.relative_to("/")
    board = Scoreboard(log)
    try:
        libmpi = libmpi_of(root, env)
    except MissingError as error:
        board.add(Check("libraries", "fail", error.message, "read install.out"))
        return board.checks
    staged_env = _staged_env(stage, prefix, libmpi, env)
    with open_session(VerifyOptions(root), Launch(root), staged_env, log) as session:
        flags = session.ask(session.commands.link_flags())
        wrapper = flags.output if flags.ok else ""
        info = _check_files(session, board, libmpi, wrapper)
        if run_program and not board.failures:
            started, paths = launcher.check_launch(session)
            board.add(started)
            if board.can_try("plugin-path", "c-program", needs=("launch",)):
                board.add(launcher.check_plugin_path(paths, info, staged_env))
                board.add(check_c_program(session, wrapper, _outside(root, info), staged=True))
    return board.checks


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


def _check_files(session: Session, board: Scoreboard, libmpi: Path, wrapper: str) -> OmpiInfo:
    root, result = session.options.prefix, session.ask(session.commands.ompi_info())
    info = parse_ompi_info(result.output)
    board.add(_check_own_libraries(root, libmpi, info, session.env))
    board.add(build_facts.check_ompi_info(result, info, root))
    if not wrapper:
        board.add(Check("c-program", "fail", "the staged mpicc does not start", "read install.out"))
    if board.can_try("cuda-built", "run-paths", needs=("ompi-info",)):
        board.add(build_facts.check_cuda_built(info))
        board.add(linkage.check_run_paths(root, libmpi, info.path("pkglibdir"), wrapper))
    if board.can_try("cuda-plugins", needs=("cuda-built",)):
        board.add(build_facts.check_cuda_plugins(info, result.errors))
    return info


def _check_own_libraries(root: Path, libmpi: Path, info: OmpiInfo, env: Mapping[str, str]) -> Check:
    objection = _outside(root, info)
    for file in (libmpi, tool_of(root, "mpirun"), tool_of(root, "prte")):
        for name, path in resolve_all(file, env).items():
            if path and (problem := objection(name, path)):
                return Check("libraries", "fail", f"{file.name} {problem}", "read install.out")
    return linkage.check_libraries(libmpi, env)


def _outside(root: Path, info: OmpiInfo) -> Objection:
    bundled = [stem for part, stem in _BUNDLED.items() if info.configured_with(part) == "internal"]
    own = ("libmpi", "libopen-", "mca_accelerator", "mca_btl", "mca_pml", "mca_rcache", *bundled)

    def objection(name: str, file: Path) -> str:
        stray = name.startswith(own) and not file.resolve().is_relative_to(root.resolve())
        return f"takes {file}, which is outside the stage" if stray else ""

    return objection
