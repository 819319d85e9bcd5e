"""`ompibuild.install`."""

import os
import shlex
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

from ompibuild.api.keywords import Readers, StrPath, checked, paths, texts
from ompibuild.build.dependencies import FLAGS
from ompibuild.build.keywords import keyword_in
from ompibuild.build.options import InstallOptions
from ompibuild.errors import UsageError
from ompibuild.events import Reporter
from ompibuild.installer import install as installer
from ompibuild.installer.recipes.applying import with_recipe
from ompibuild.records.installs import named_prefix
from ompibuild.source.request import SourceRequest
from ompibuild.support import values
from ompibuild.support.values import from_flags


def _word_or_folder(words: Sequence[str], value: object) -> Path | str:
    return values.folder_or(words, keyword_in(value, words) or value)


_READERS: Readers = {
    **dict.fromkeys(("prefix", "cuda_libdir", "from_pack"), values.path),
    **dict.fromkeys(("recipe", "source_dir", "log_dir", "build_dir", "cache_dir"), values.path),
    **dict.fromkeys(("offline", "no_cache", "sudo", "replace", "plain_make"), values.switch),
    **dict.fromkeys(("relocatable", "html_docs", "no_verify", "dry_run", "stock"), values.switch),
    **{flag.name: partial(_word_or_folder, flag.words) for flag in FLAGS},
    "cuda": partial(_word_or_folder, ["wheel"]),
    "source": lambda value: values.text(value).lower(),
    "patch": paths,
    "jobs": values.positive_int,
    "configure_args": partial(texts, shlex.split),
}


def install(
    prefix: StrPath | None = None,
    *,
    recipe: StrPath | None = None,
    version: str | None = None,
    tarball: StrPath | None = None,
    source_dir: StrPath | None = None,
    patch: StrPath | Sequence[StrPath] = (),
    stock: bool | None = None,
    sha256: str | None = None,
    source: Literal["auto", "upstream", "debian"] = "auto",
    mirror: StrPath | None = None,
    channel: StrPath | None = None,
    offline: bool = False,
    cuda: StrPath | None = None,
    cuda_libdir: StrPath | None = None,
    ucx: StrPath | None = None,
    ucc: StrPath | None = None,
    ofi: StrPath | None = None,
    pmix: StrPath | None = None,
    from_pack: StrPath | None = None,
    jobs: int | None = None,
    log_dir: StrPath | None = None,
    build_dir: StrPath | None = None,
    cache_dir: StrPath | None = None,
    no_cache: bool = False,
    sudo: bool = False,
    replace: bool = False,
    plain_make: bool = False,
    relocatable: bool = False,
    html_docs: bool = False,
    no_verify: bool = False,
    dry_run: bool = False,
    configure_args: str | Sequence[str] = (),
    env: Mapping[str, str] | None = None,
    reporter: Reporter | None = None,
) -> installer.InstallResult:
    """Build, install and verify Open MPI, as `ompibuild install` does with the same flags.

    Raises OmpibuildError when a step fails. A failed check is in the result's report.
    """
    env = os.environ if env is None else env
    reporter = reporter or Reporter()
    given = checked(locals(), _READERS)
    given["prefix"] = _destination(given, env)
    if given.get("source") == "auto":  # the default, which overrides no recipe
        del given["source"]
    if "recipe" in given:
        given, env = with_recipe(given, env, reporter)
    given["source"] = from_flags(SourceRequest, given)
    given["dependencies"] = {flag.name: given[flag.name] for flag in FLAGS if flag.name in given}
    return installer.install(from_flags(InstallOptions, given), env, reporter)


def _destination(given: Mapping[str, Any], env: Mapping[str, str]) -> Path:
    recipe = given.get("recipe")
    prefix = given.get("prefix") or (recipe and recipe.is_dir() and recipe) or named_prefix(env)
    if not prefix:
        fix = "say where Open MPI goes, as in --prefix ~/openmpi"
        raise UsageError("the following arguments are required: --prefix", fix=fix)
    return Path(prefix)
