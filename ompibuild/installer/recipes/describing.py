"""The recipe of a build, from the choices that made it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from ompibuild.build.builtin_patches import without_ident
from ompibuild.build.choices import BuildChoices
from ompibuild.build.environment import SEARCH_VARIABLES, assigned_in
from ompibuild.build.options import FOLDER_OPTION
from ompibuild.installer.recipes.file import PREFIX_MARK, PatchEntry, RecipeFile
from ompibuild.openmpi.series import nearest_series
from ompibuild.prefix.edits import Edits, edits_of
from ompibuild.prefix.relocate import with_other_prefix
from ompibuild.prefix.settings_files import SettingsFile
from ompibuild.records.manifest import Build
from ompibuild.redact import HIDDEN, redact_word
from ompibuild.source import releases

PATCH_FOLDER = "patches"
NOT_PLAIN = "--disable-dependency-tracking"
_NO_FORTRAN = "--disable-mpi-fortran"


def recipe_of_choices(found: BuildChoices) -> RecipeFile:
    """A folder that the user named is a choice, and stays. One that was found does not."""
    options, spec = found.options, found.spec
    flags = {"ucx": "no"}
    for each in spec.dependencies:
        named = options.dependencies.get(each.name)
        if each.bundle:
            flags[each.name] = "build" if named == "build" else "prebuilt"
        else:
            flags[each.name] = str(
                named if isinstance(named, Path) else "auto" if each.root else "no"
            )
    return replace(
        common_recipe(spec.describe(), flags, options.configure_args, spec.prefix),
        cuda=str(options.cuda or ""),
        cuda_libdir=str(options.cuda_libdir or ""),
        plain_make=spec.plain_make,
        pins={source.name: source.sha256 for source in spec.archives[1:] if source.sha256},
    )


def recipe_settings(prefix: Path, files: Mapping[str, SettingsFile]) -> dict[str, Edits]:
    settings = {}
    for name in sorted(files):
        edits = edits_of(files[name])
        public = (line for line in edits.add if _is_public(re.sub(r"\s*=\s*", "=", line)))
        lines = [with_other_prefix(line, str(prefix), PREFIX_MARK) for line in public]
        if lines or edits.remove:
            settings[name] = Edits(lines, edits.remove)
    return settings


def common_recipe(
    build: Build, flags: Mapping[str, str], arguments: Iterable[str], prefix: Path
) -> RecipeFile:
    arguments = [_portable(word, prefix) for word in arguments if _is_public(word)]
    unwanted = {*SEARCH_VARIABLES, *assigned_in(arguments)}
    variables = {name: text for name, text in build.variables.items() if _is_public(text)}
    ucc = {} if flags["ucx"] == "no" else {"ucc": flags.get("ucc", "no")}
    return replace(
        _source(build),
        dependencies={**flags, **ucc},
        stock=build.stock,
        builtin_patches=build.builtin_patches,
        html_docs=build.html_docs,
        configure_args=arguments,
        modules=build.modules,
        variables={name: text for name, text in variables.items() if name not in unwanted},
        patches=[PatchEntry(f"{PATCH_FOLDER}/{n}", sha256) for n, sha256 in build.patches.items()],
    )


def _source(build: Build) -> RecipeFile:
    sha256, origin = build.source.get("sha256", ""), build.source.get("origin", "")
    if release := releases.with_hash(sha256):
        return RecipeFile(
            version=release.version, source="debian" if release.debian else "", sha256=sha256
        )
    if origin.startswith("/") and Path(origin).is_dir():
        return RecipeFile(source_dir=origin, sha256=sha256)
    return RecipeFile(tarball=origin, sha256=sha256)


def _is_public(word: str) -> bool:
    return HIDDEN not in redact_word(word)


def _portable(word: str, prefix: Path) -> str:
    found = FOLDER_OPTION.fullmatch(word)
    if found and Path(found[2]).is_relative_to(prefix):
        return f"{found[1]}={PREFIX_MARK}/{Path(found[2]).relative_to(prefix)}"
    return word


def users_arguments(build: Build) -> list[str]:
    """Undoes BuildSpec.configure_args, which puts ours first and adds to LDFLAGS and CPPFLAGS."""
    words = without_ident(build.configure_args)
    if NOT_PLAIN in words:
        words = words[words.index(NOT_PLAIN) + 1 :]
    else:
        series = nearest_series(build.version)
        ours = {word.partition("=")[0] for word in series.configure}
        ours |= {f"--with-{name}{end}" for name in build.dependencies for end in ("", "-libdir")}
        ours |= {word.partition("=")[0] for word in build.scheduler_args}
        ours |= {"--prefix", *(row["argument"].partition("=")[0] for row in series.misled_by)}
        ours |= set() if "FC" in build.compilers else {_NO_FORTRAN}
        while words and (subject := words[0].partition("=")[0]) in ours:
            ours.remove(subject)
            del words[0]
    # `variables` has the user's own value of these two, whether it came from here or the shell.
    return [word for word in words if not _has_our_flags(word, build)]


def _has_our_flags(word: str, build: Build) -> bool:
    name, _, value = word.partition("=")
    return name in ("LDFLAGS", "CPPFLAGS") and value != build.variables.get(name)
