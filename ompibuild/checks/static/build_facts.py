"""What ompi_info says of the build, its plug-ins and its settings."""

import re
from pathlib import Path

from ompibuild.checks.advice import rebuild_fix
from ompibuild.checks.facts import OMPI_INFO, OMPI_INFO_RESULT
from ompibuild.checks.row import Row
from ompibuild.checks.static.mca_settings import origin_of
from ompibuild.checks.subject import Subject
from ompibuild.elf.loader import library_path
from ompibuild.openmpi.ompi_info import OmpiInfo
from ompibuild.openmpi.series import find_series, nearest_series, supported_releases
from ompibuild.openmpi.transports import leaves_out
from ompibuild.probing.failures import failed
from ompibuild.records.check import Check
from ompibuild.support.fix_commands import either, off_library_path

_OF_MPICH = ("mpichversion", "hydra_pmi_proxy")
# A driver that is absent is no fault, and `no-stub` names one that is damaged.
_LOAD_ERROR = re.compile(r"unable to open (mca_\w+): (?!\S*libcuda\.so\.1: )(.*)")


@Row("ompi-info", needs="files", uses=[OMPI_INFO_RESULT], shown=True)
def ompi_info(s: Subject) -> Check:
    result, info, prefix, env = s[OMPI_INFO_RESULT], s[OMPI_INFO], s.prefix, s.env
    if not info.version and any((prefix / "bin" / name).exists() for name in _OF_MPICH):
        detail = f"this is MPICH, or an MPI made from it: {prefix} holds no Open MPI"
        fix = either("name an Open MPI with --prefix", rebuild_fix(s))
        return Check("ompi-info", "fail", detail, fix)
    if not result.ok or not info.version:
        return failed("ompi-info", "ompi_info", result, rebuild_fix(s))
    redirected = [name for name in ("OPAL_PREFIX", "OPAL_DESTDIR") if name in env]
    # PyPI's wheel names the place where it was built. That it lacks CUDA is the news there.
    is_there = (info.path("prefix") / "bin/ompi_info").exists()
    matters = redirected or is_there or info.is_on("mpi_built_with_cuda_support")
    if matters and info.path("prefix").resolve() != prefix.resolve():
        other = info.path("prefix")
        fix = "move an install with `ompibuild pack`, because a plain copy reads its first home"
        if redirected:
            fix = f"unset {' '.join(redirected)}"
        elif on_path := [path for path in library_path(env) if path.is_relative_to(other)]:
            fix = off_library_path(env, on_path)
        detail = f"the ompi_info in {prefix} uses the files of the install in {other}"
        return Check("ompi-info", "fail", detail, fix)
    if not find_series(info.version):
        detail = f"Open MPI {info.version}: these checks are made for {supported_releases()}"
        return Check("ompi-info", "warn", detail)
    return Check("ompi-info", "pass", f"Open MPI {info.version} in {prefix}")


@Row("cuda-built", needs="ompi-info")
def cuda_built(s: Subject) -> Check:
    if s[OMPI_INFO].is_on("mpi_built_with_cuda_support"):
        return Check("cuda-built", "pass", "it was built with CUDA")
    detail = "not a CUDA build: ompi_info says that this Open MPI was not built with CUDA"
    return Check("cuda-built", "fail", detail, rebuild_fix(s))


def _cuda_plugins(info: OmpiInfo) -> dict[str, Path]:
    names = nearest_series(info.version).cuda_plugins
    return {name: info.path("pkglibdir") / f"mca_{name.replace(':', '_')}.so" for name in names}


def has_plugin_files(info: OmpiInfo) -> bool:
    """False where the CUDA components are built into the libraries."""
    return any(file.is_file() for file in _cuda_plugins(info).values())


@Row("cuda-plugins", needs="cuda-built")
def cuda_plugins(s: Subject) -> Check:
    """The CUDA plug-ins are there. Without a driver few are listed, so a file counts too."""
    info, plugins = s[OMPI_INFO], _cuda_plugins(s[OMPI_INFO])
    unlisted = (file for name, file in plugins.items() if name not in info.components)
    absent = [file.name for file in unlisted if not file.is_file()]
    if absent:
        detail = f"{info.path('pkglibdir')} lacks {', '.join(absent)}"
        return Check("cuda-plugins", "fail", detail, rebuild_fix(s))
    for name, error in _LOAD_ERROR.findall(s[OMPI_INFO_RESULT].errors):
        if name in (file.stem for file in plugins.values()):
            fix = either("load the modules of the build, or update the driver", rebuild_fix(s))
            return Check("cuda-plugins", "fail", f"{name} cannot be loaded: {error}", fix)
    return Check("cuda-plugins", "pass", ", ".join(plugins))


@Row("cuda-enabled", needs="cuda-built")
def cuda_enabled(s: Subject) -> Check:
    info = s[OMPI_INFO]
    if not info.is_on("opal_cuda_support"):
        return _switched_off(s, "opal_cuda_support", "1")
    if leaves_out(info.values.get("accelerator", ""), "cuda"):
        return _switched_off(s, "accelerator", "cuda")
    if leaves_out(info.values.get("coll", ""), "cuda"):
        origin = origin_of("coll", info, s.env)
        detail = f"{origin} leaves out coll/cuda, without which reductions crash on GPU buffers"
        return Check("cuda-enabled", "warn", detail, origin.fix(""))
    return Check("cuda-enabled", "pass", "no setting switches its CUDA support off")


def _switched_off(s: Subject, parameter: str, wanted: str) -> Check:
    origin = origin_of(parameter, s[OMPI_INFO], s.env)
    detail = f"built with CUDA, but switched off by {origin}"
    return Check("cuda-enabled", "fail", detail, origin.fix(wanted))


@Row("plugin-path", needs="cuda-plugins")
def plugin_setting(s: Subject) -> Check | None:
    """A failure if a settings file sends Open MPI elsewhere for its plug-ins."""
    name, info = "mca_base_component_path", s[OMPI_INFO]
    own = info.path("pkglibdir")
    folders = [Path(folder).resolve() for folder in info.values.get(name, str(own)).split(":")]
    if own.resolve() in folders or not has_plugin_files(info):
        return None
    origin = origin_of(name, info, s.env)
    detail = f"{origin} hides the CUDA plug-ins in {own}"
    return Check("plugin-path", "fail", detail, origin.fix(str(own)))
