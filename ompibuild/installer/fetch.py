"""The use case fetch: fill the cache on a connected machine, for install --offline."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ompibuild.build.dependencies.defaults import DEFAULT
from ompibuild.errors import MissingError, OmpibuildError, UsageError
from ompibuild.events import Reporter
from ompibuild.source import resolve
from ompibuild.source.cuda_wheel import majors, obtain_cuda_headers
from ompibuild.source.network.failures import DownloadError, WrongFileError, could_not_get
from ompibuild.source.packages import obtain_package, packages_for
from ompibuild.source.request import Source, SourceRequest
from ompibuild.source.tarball import add_to_cache


def fetch_sources(
    request: SourceRequest,
    flags: Mapping[str, Any],
    cache: Path,
    env: Mapping[str, str],
    reporter: Reporter,
) -> list[Source]:
    """`flags` holds --ucx and --ucc, where they were given, and the pins of a recipe."""
    if request.source_dir:
        reporter.note(f"the recipe builds the folder {request.source_dir}, so copy that yourself")
        sources = []
    else:
        sources = [add_to_cache(resolve.obtain(request, cache, env, reporter), cache, reporter)]
    dependencies = _fetch_dependencies(request, flags, cache, env, reporter)
    pins = flags.get("pins")
    if unpinned := [each.name for each in dependencies if pins and each.sha256 not in pins]:
        raise UsageError(
            f"this ompibuild takes {unpinned[0]}, and the recipe pins other files",
            fix="to take it, add --ucx prebuilt or --ucx build, here and to install",
        )
    return [*sources, *dependencies]


def _fetch_dependencies(
    request: SourceRequest,
    flags: Mapping[str, Any],
    cache: Path,
    env: Mapping[str, str],
    reporter: Reporter,
) -> list[Source]:
    sources = []
    ucx = flags.get("ucx", DEFAULT)
    ucc = flags.get("ucc", "no")
    if ucx == "build":
        sources.append(resolve.obtain_ucx(request, cache, env, reporter))
    asked = "prebuilt" in (ucx, ucc)
    names = ["ucx"] * (ucx in (DEFAULT, "prebuilt")) + ["ucc"] * (ucc in ("auto", "prebuilt"))
    try:
        for package in dict.fromkeys(each for name in names for each in packages_for(name)):
            sources.append(
                obtain_package(package, request, cache, env, reporter, quickly=not asked)
            )
    except (DownloadError, MissingError) as error:
        if asked or isinstance(error, WrongFileError):
            raise could_not_get("the prebuilt packages", [error], "use --ucx no") from None
        text = f"{error.message}; an offline install will be without the prebuilt UCX"
        reporter.warn(text, "name a --channel that has them; --ucx no ends this warning")
    return sources


def fetch_cuda_headers(
    cache: Path, env: Mapping[str, str], reporter: Reporter, *, offline: bool, required: bool
) -> dict[int, Path]:
    """Get them for every CUDA, since the other machine's driver decides. They are small."""
    roots, failures = {}, {}
    for major in majors():
        try:
            roots[major] = obtain_cuda_headers(cache, major, env, reporter, offline=offline)
        except OmpibuildError as error:
            failures[major] = error
    if required and not roots:
        raise next(iter(failures.values()))
    for major, failure in failures.items():
        reporter.warn(
            f"{failure.message}; an offline install will need a toolkit to build for CUDA {major}",
            failure.fix,
        )
    return roots
