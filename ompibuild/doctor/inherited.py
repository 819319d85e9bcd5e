"""What the user's environment brings to an MPI job: stubs, other MPIs and MCA settings."""

import os
from collections.abc import Mapping
from pathlib import Path

from ompibuild.elf.loader import library_path
from ompibuild.machine.driver import check_no_stub
from ompibuild.machine.layouts import is_file, newest_first
from ompibuild.records.check import Check
from ompibuild.support.fix_commands import off_library_path

_MCA_PREFIXES = ("OMPI_MCA_", "PMIX_MCA_", "PRTE_MCA_", "UCX_", "UCC_")
_REDIRECTS = ("OPAL_PREFIX", "OPAL_DESTDIR", "PMIX_PREFIX", "PRTE_PREFIX")
_SWITCHES = ("opal_cuda_support", "mpi_cuda_support", "btl_smcuda_use_cuda_ipc")
_OFF = ("0", "false", "f", "no", "n", "disabled")
# Variables that select components, and the component that GPU buffers need of each.
_SELECTIONS = {
    "OMPI_MCA_accelerator": {"cuda"},
    "OMPI_MCA_btl": {"smcuda"},
    "OMPI_MCA_coll": {"cuda"},
    "UCX_TLS": {"all", "cuda", "cuda_copy"},
}
_OTHERS = (*_REDIRECTS, *_SELECTIONS)


def stub_check(env: Mapping[str, str]) -> Check:
    """verify's check, which stops no build."""
    check = check_no_stub(env)
    return Check("stub-on-path", "warn" if check.fix else "pass", check.detail, check.fix)


def mpis_on_paths(env: Mapping[str, str], python_prefix: Path) -> dict[str, list[Path]]:
    """The launchers and the libraries in the order of search, each file once."""
    programs = [Path(folder, "mpirun") for folder in env.get("PATH", "").split(":") if folder]
    # mpi4py looks in its own environment before it asks the loader.
    folders = [python_prefix / "lib", *library_path(env)]
    libraries = [path for folder in folders for path in newest_first(folder, "libmpi.so*")[-1:]]
    return {"mpirun": _distinct(programs), "libmpi": _distinct(libraries)}


def _distinct(paths: list[Path]) -> list[Path]:
    unique: dict[str, Path] = {}
    for path in filter(is_file, paths):
        unique.setdefault(os.path.realpath(path), path)
    return list(unique.values())


def other_mpi_check(mpis: Mapping[str, list[Path]], env: Mapping[str, str]) -> Check:
    launchers, libraries = mpis["mpirun"], mpis["libmpi"]
    if not launchers and not libraries:
        return Check("other-mpi", "pass", "no MPI is on PATH or LD_LIBRARY_PATH")
    detail = "; ".join(
        f"{kind}: {', then '.join(map(str, paths))}" for kind, paths in mpis.items() if paths
    )
    # A library outranks the run path of every program, so it must be the launcher's own.
    home = launchers[0].resolve().parent.parent if launchers else None
    if libraries and home not in libraries[0].resolve().parents:
        others = [file.parent for file in libraries if home not in file.resolve().parents]
        fix = f"unload or remove the MPI in {others[0]}; `ompibuild env` sets up one MPI"
        if others[0] in library_path(env):
            fix = off_library_path(env, others)
        detail = f"the first libmpi does not belong to the first mpirun. {detail}"
        return Check("other-mpi", "warn", detail, fix)
    return Check("other-mpi", "pass", detail)


def mca_variables(env: Mapping[str, str]) -> dict[str, str]:
    names = (name for name in sorted(env) if name.startswith(_MCA_PREFIXES) or name in _OTHERS)
    return {name: env[name] for name in names}


def _harm(name: str, value: str) -> str:
    if name.removeprefix("OMPI_MCA_") in _SWITCHES and value.lower() in _OFF:
        return "switches a GPU path off"
    if name in _REDIRECTS or name == "OMPI_MCA_mca_base_component_path":
        return "sends every Open MPI to one install's files"
    if name in _SELECTIONS and value:
        listed = not _SELECTIONS[name].isdisjoint(value.removeprefix("^").split(","))
        if listed == value.startswith("^"):
            return "leaves out a part that moves GPU buffers"
    return ""


def mca_check(variables: Mapping[str, str]) -> Check:
    harms = {name: harm for name, value in variables.items() if (harm := _harm(name, value))}
    if harms:
        detail = "; ".join(f"{name}={variables[name]} {harm}" for name, harm in harms.items())
        return Check("mca-variables", "warn", detail, f"unset {' '.join(harms)}")
    listing = " ".join(f"{name}={value}" for name, value in variables.items())
    return Check("mca-variables", "pass", f"every job inherits {listing}" if listing else "none")
