"""What an install lacks that its user would count on."""

from collections.abc import Mapping
from pathlib import Path

from ompibuild.openmpi.layout import tool_of
from ompibuild.openmpi.moved_folders import misleading_variables
from ompibuild.openmpi.ompi_info import parse_ompi_info
from ompibuild.records.check import Check
from ompibuild.records.installs import how_to_get_an_install
from ompibuild.records.manifest import MANIFEST_PATH
from ompibuild.support import process

_ASK_SECONDS = 30
_BUILT_WITH_CUDA = "mpi_built_with_cuda_support"


def without_cuda(prefix: Path, env: Mapping[str, str]) -> Check | None:
    """A warning for someone else's install. Ours were checked before they were put in place."""
    if (prefix / MANIFEST_PATH).is_file():
        return None
    argv: process.Argv = [tool_of(prefix, "ompi_info"), "--all", "--parsable"]
    env = process.Command(argv, unset=misleading_variables(prefix, env)).environment(env)
    info = parse_ompi_info(process.run(argv, env=env, timeout=_ASK_SECONDS).output)
    if _BUILT_WITH_CUDA not in info.values or info.is_on(_BUILT_WITH_CUDA):
        return None
    detail = (
        f"the Open MPI {info.version} in {prefix} was built without CUDA, so GPU buffers crash it"
    )
    return Check("cuda-built", "warn", detail, how_to_get_an_install())


def without_fortran(prefix: Path, env: Mapping[str, str]) -> Check | None:
    """A warning where no mpifort of this install, not even a notice, hides another MPI's."""
    other = process.which("mpifort", env)
    if not other or tool_of(prefix, "mpifort").exists():
        return None
    detail = f"the Open MPI in {prefix} was built without Fortran, so mpifort stays {other}, "
    fix = "for Fortran programs, install gfortran and repeat the install with --replace"
    return Check("fortran", "warn", f"{detail}which is another MPI's", fix)
