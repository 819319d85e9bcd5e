"""The format of recipe.toml, and its reader and writer."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from ompibuild.build.dependencies import FLAGS
from ompibuild.build.environment import BUILD_VARIABLES
from ompibuild.errors import UsageError, did_you_mean
from ompibuild.prefix.conf_files import BEGIN, END
from ompibuild.prefix.edits import Edits
from ompibuild.prefix.settings import MCA_CONF
from ompibuild.prefix.settings_files import is_settings_file
from ompibuild.records.reader import convert
from ompibuild.source.request import SOURCES, plain_sha256
from ompibuild.support.saved import parse_toml, read_saved
from ompibuild.support.templating import render

RECIPE_FORMAT = 1
PREFIX_MARK = "{prefix}"
_SEE_ONE = "compare it with share/ompibuild/recipe.toml in any install"
_NOT_OF_THE_BUILD = ("prefix", "jobs", "mirror", "channel", "offline", "sudo", "replace")


@dataclass(frozen=True)
class PatchEntry:
    file: str
    sha256: str = ""


@dataclass(frozen=True)
class RecipeFile:
    """An empty value is left to install. A relative path starts at the recipe's folder."""

    format: int = RECIPE_FORMAT
    version: str = ""
    tarball: str = ""
    source_dir: str = ""
    source: str = ""
    sha256: str = ""
    stock: bool = False
    cuda: str = ""
    cuda_libdir: str = ""
    dependencies: dict[str, str] = field(default_factory=dict)  # in the file, each is a key
    relocatable: bool = False
    html_docs: bool = False
    plain_make: bool = False
    configure_args: list[str] = field(default_factory=list)
    modules: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    pins: dict[str, str] = field(default_factory=dict)
    builtin_patches: dict[str, str] = field(default_factory=dict)  # a record, and no choice
    patches: list[PatchEntry] = field(default_factory=list)
    settings: dict[str, Edits] = field(default_factory=dict)  # by the file's path in the prefix


def _toml(value: object) -> str:
    """TOML writes texts, lists and booleans as JSON does."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def recipe_text(recipe: RecipeFile) -> str:
    return render(__file__, "recipe.toml.j2", recipe=recipe, toml=_toml)


def read_recipe(path: Path) -> RecipeFile:
    text = read_saved(path, "name a recipe.toml, or the prefix of an install")
    try:
        table = {key.replace("-", "_"): value for key, value in parse_toml(text).items()}
        if convert(table.get("format", RECIPE_FORMAT), int) > RECIPE_FORMAT:
            raise UsageError(f"a newer ompibuild wrote {path}", fix="upgrade ompibuild")
        if "\\u0000" in json.dumps(table, default=str):
            raise ValueError("a text in it holds a NUL")
        names = [flag.name for flag in FLAGS]
        keys = [each.name for each in fields(RecipeFile) if each.name != "dependencies"]
        _refuse_unknown(table, [*keys, *names], path)
        _require_shapes(table, names)
        dependencies = {name: table.pop(name) for name in names if name in table}
        recipe = convert(table | {"dependencies": dependencies}, RecipeFile)
    except ValueError as error:
        message = f"cannot read the recipe {path}"
        raise UsageError(message, evidence=[str(error)], fix=_SEE_ONE) from None
    _refuse_unknown(recipe.variables, BUILD_VARIABLES, path, "variables")
    for entry in table.get("patches", ()):
        _refuse_unknown(entry, ("file", "sha256"), path, "patches")
    for name, edits in recipe.settings.items():
        _refuse_unknown(table["settings"][name], ("add", "remove"), path, f"settings.{_toml(name)}")
        _require_settings(name, edits, path)
    recipe = _in_one_spelling(recipe)
    for section, hashes in (("pins", recipe.pins), ("builtin_patches", recipe.builtin_patches)):
        for name in (name for name in hashes if not re.fullmatch("[0-9a-f]{64}", hashes[name])):
            fix = "keys that are not pins go above the first [section]"
            raise UsageError(f"{name} under [{section}] in {path} is not a SHA-256", fix=fix)
    return recipe


def _in_one_spelling(recipe: RecipeFile) -> RecipeFile:
    return replace(
        recipe,
        source=recipe.source.lower(),
        sha256=plain_sha256(recipe.sha256),
        pins={name: plain_sha256(text) for name, text in recipe.pins.items()},
        builtin_patches={name: plain_sha256(text) for name, text in recipe.builtin_patches.items()},
        patches=[replace(each, sha256=plain_sha256(each.sha256)) for each in recipe.patches],
    )


def _require_settings(name: str, edits: Edits, path: Path) -> None:
    if {"", ".", ".."} & set(name.split("/")) or "/" not in name or not is_settings_file(name):
        raise UsageError(
            f"{name[:80]} under [settings] in {path} is not a settings file of an install",
            fix=f'give its path from the prefix, as in [settings."{MCA_CONF}"]',
        )
    if any("\n" in line or "\r" in line or line.strip() in (BEGIN, END) for line in edits.add):
        raise UsageError(
            f"a line for {name} in {path} holds a line break, or a mark of ompibuild's block",
            fix='give each line its own quotes, as in add = ["pml = ob1", "btl = self,sm"]',
        )


def _require_shapes(table: Mapping[str, Any], dependencies: Collection[str]) -> None:
    """The mistakes that `convert` would tell in terms that are not the file's."""
    for name in (name for name in dependencies if not isinstance(table.get(name, ""), str)):
        raise ValueError(f'{name} takes a text in quotes, as in {name} = "auto"')
    settings = table.get("settings", {})
    if not (isinstance(settings, dict) and all(isinstance(e, dict) for e in settings.values())):
        raise ValueError(f'write [settings."{MCA_CONF}"], and under it add = ["NAME = VALUE"]')
    if str(table.get("source", "")).lower() not in ("", *SOURCES):
        raise ValueError(f"source must be one of {', '.join(SOURCES)}")
    patches = table.get("patches", [])
    if not (isinstance(patches, list) and all(isinstance(each, dict) for each in patches)):
        raise ValueError('give each patch a line [[patches]], and under it file = "NAME"')


def _refuse_unknown(
    table: Mapping[str, object], keys: Collection[str], path: Path, section: str = ""
) -> None:
    for key in (key for key in table if key not in keys):
        near = did_you_mean(key, keys)
        fix = f"use these keys: {', '.join(keys)}"
        if key in _NOT_OF_THE_BUILD:
            near, fix = "", f"a recipe says what is built; give --{key} on the command line"
        elif section:
            fix += "; other keys go above the first [section]"
        where = f" under [{section}]" * bool(section)
        hint = f"; did you mean {near}?" * bool(near)
        raise UsageError(f"unknown key {key[:80]}{where} in {path}{hint}", fix=fix)
