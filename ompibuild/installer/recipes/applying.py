"""install --recipe: fill in the flags that were not given."""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ompibuild.build.builtin_patches import patch_sha256
from ompibuild.build.dependencies import FLAGS
from ompibuild.build.keywords import keyword_in
from ompibuild.errors import UsageError
from ompibuild.events import Reporter
from ompibuild.installer.migration.recipe import recipe_of_manifest
from ompibuild.installer.recipes.describing import recipe_settings
from ompibuild.installer.recipes.file import PREFIX_MARK, PatchEntry, RecipeFile, read_recipe
from ompibuild.machine.modules import loaded_modules
from ompibuild.openmpi.patch_table import all_patches
from ompibuild.prefix.edits import Edits
from ompibuild.prefix.settings_files import edited_settings
from ompibuild.prefix.transaction import content_id
from ompibuild.prefix.unfinished import require_finished
from ompibuild.records.manifest import RECIPE_PATH, Manifest, read_manifest
from ompibuild.source import releases
from ompibuild.source.patches import read_patch
from ompibuild.support.files import absolute

Flags = dict[str, Any]


def with_recipe(
    given: Flags, env: Mapping[str, str], reporter: Reporter
) -> tuple[Flags, dict[str, str]]:
    """The flags by their keywords, and the environment, with what `given["recipe"]` adds."""
    if "from_pack" in given:
        fix = "leave out one of them"
        raise UsageError(
            "a pack is already built, so --from-pack does not go with --recipe", fix=fix
        )
    recipe, folder = _load(given["recipe"], given["prefix"])
    flags = _inputs(recipe, given, folder)
    for switch in ("relocatable", "html_docs", "plain_make"):
        flags[switch] = given.get(switch) or getattr(recipe, switch)
    if recipe.stock:
        flags.setdefault("stock", True)
    if not flags.get("stock") and (changed := _changed_patches(recipe)):
        text = f"these patches have changed since the recipe was written: {', '.join(changed)}"
        reporter.warn(text, "for the very same build, use the ompibuild that wrote the recipe")
    more = given.get("configure_args", ())
    own = (word.replace(PREFIX_MARK, str(given["prefix"])) for word in recipe.configure_args)
    # So that the same command, repeated on the prefix that it made, asks for the same build.
    flags["configure_args"] = (*(word for word in own if word not in more), *more)
    flags["patch"] = (*(_patch(each, folder) for each in recipe.patches), *given.get("patch", ()))
    flags["settings"] = {
        name: replace(edits, add=[x.replace(PREFIX_MARK, str(given["prefix"])) for x in edits.add])
        for name, edits in recipe.settings.items()
    }
    if missing := [name for name in recipe.modules if name not in loaded_modules(env)]:
        text = f"the recipe's build had modules that are not loaded: {' '.join(missing)}"
        reporter.warn(text, "load them first, if this build should be the same")
    return flags, {**env, **recipe.variables}


def with_recipes_inputs(given: Flags) -> Flags:
    """For fetch: the flags, with the source, the dependencies and the pins of the recipe."""
    recipe, folder = _load(given["recipe"], given["recipe"])
    return _inputs(recipe, given, folder)


def _inputs(recipe: RecipeFile, given: Flags, folder: Path) -> Flags:
    same_release = (
        "version" not in given or releases.named_version(given["version"]) == recipe.version
    )
    flags = {
        **_source(recipe, given, folder, same_release),
        **_parts(recipe, given, folder),
        **given,
    }
    if same_release and given.keys().isdisjoint(("ucx", "ucc", "tarball", "source_dir")):
        flags["pins"] = tuple(recipe.pins.values())
    return flags


def _changed_patches(recipe: RecipeFile) -> list[str]:
    today = {patch.name: patch_sha256(patch.name) for patch in all_patches()}
    return [name for name, sha256 in recipe.builtin_patches.items() if today.get(name) != sha256]


def _load(named: Path, prefix: Path) -> tuple[RecipeFile, Path]:
    """The recipe, and the folder where its relative paths start."""
    if not named.is_dir():
        if not named.exists():
            fix = "name a recipe.toml, or the prefix of an install"
            raise UsageError(f"--recipe: {named} does not exist", fix=fix)
        return read_recipe(named), named.parent
    file, manifest = named / RECIPE_PATH, read_manifest(named)
    if not manifest:
        fix = "name a recipe.toml, or one of the prefixes that `ompibuild list` shows"
        if (inside := named / Path(RECIPE_PATH).name).is_file():
            fix = f"name the file itself: --recipe {shlex.quote(str(inside))}"
        raise UsageError(f"--recipe: ompibuild has installed nothing in {named}", fix=fix)
    recipe = read_recipe(file) if file.is_file() else recipe_of_manifest(named, manifest.build)
    # A release that came as a file may be out of this machine's reach in any other way.
    origin, sha256 = (manifest.build.source.get(key, "") for key in ("origin", "sha256"))
    if origin.startswith("/") and Path(origin).is_file() and sha256 == recipe.sha256:
        recipe = replace(recipe, tarball=origin)
    return replace(recipe, settings=_settings(named, manifest, recipe, prefix)), file.parent


def _settings(
    named: Path, manifest: Manifest, recipe: RecipeFile, prefix: Path
) -> dict[str, Edits]:
    """An install's files are newer than its recipe, unless someone has edited that as well."""
    settings = {}
    if named.resolve() != prefix.resolve():  # In place, the files keep their edits in any case.
        require_finished(named)
        settings = recipe_settings(named, edited_settings(named, manifest))
    if content_id(named / RECIPE_PATH) != manifest.files.get(RECIPE_PATH):
        settings |= recipe.settings
    return settings


def _source(recipe: RecipeFile, given: Flags, folder: Path, same_release: bool) -> Flags:
    """A flag that names another source takes the place of the recipe's, hash and all."""
    if "tarball" in given or "source_dir" in given:
        return {}
    if not same_release:
        offered = releases.versions(releases.OPEN_MPI, debian=True)
        lacks = (
            recipe.source == "debian" and releases.named_version(given["version"]) not in offered
        )
        return {"source": recipe.source} if recipe.source and not lacks else {}
    if given.get("source", recipe.source) != recipe.source and recipe.version:
        return {"version": recipe.version}
    pinned = releases.with_hash(recipe.sha256)
    if pinned and recipe.version and releases.named_version(recipe.version) != pinned.version:
        raise UsageError(
            f"the recipe's version is {recipe.version}, but its sha256 is that of {pinned.name}",
            fix="remove the lines sha256 and source from the recipe, which belong to that file",
        )
    flags: Flags = {"version": recipe.version, "source": recipe.source}
    if recipe.source_dir:
        flags = {"source_dir": _beside(recipe.source_dir, folder)}
    elif recipe.tarball and given.keys().isdisjoint(("version", "source")):
        is_url = "://" in recipe.tarball
        flags = {"tarball": recipe.tarball if is_url else str(_beside(recipe.tarball, folder))}
    return {name: value for name, value in (flags | {"sha256": recipe.sha256}).items() if value}


def _parts(recipe: RecipeFile, given: Flags, folder: Path) -> Flags:
    """A stub goes with its toolkit, and a UCC with its UCX."""
    texts = dict(recipe.dependencies)
    if "cuda" not in given:
        texts |= {"cuda": recipe.cuda, "cuda_libdir": recipe.cuda_libdir}
    if "ucx" in given:
        texts.pop("ucc", None)
    words = {"cuda": ("wheel",), **{flag.name: flag.words for flag in FLAGS}}
    return {
        name: keyword_in(text, words.get(name, ()), folder) or _beside(text, folder)
        for name, text in texts.items()
        if text
    }


def _beside(text: str, folder: Path) -> Path:
    return absolute(text if text.startswith("~") else folder / text)


def _patch(entry: PatchEntry, folder: Path) -> Path:
    path = _beside(entry.file, folder)
    if not path.is_file():
        fix = f"copy {entry.file} along with the recipe; an install keeps it in share/ompibuild"
        raise UsageError(f"the recipe names the patch {path}, which is not there", fix=fix)
    found = read_patch(path).sha256
    if entry.sha256 not in ("", found):
        raise UsageError(
            f"{path} is not the patch that the recipe pins",
            evidence=[f"expected {entry.sha256}", f"found    {found}"],
            fix="if you changed it on purpose, put the new hash in the recipe",
        )
    return path
