"""The format of recipe.toml, and its reader and writer."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from ompibuild.build.dependencies import FLAGS
from ompibuild.build.environment import BUILD_VARIABLES
from ompibuild.errors import UsageError, did_you_mean
from ompibuild.records.reader import convert
from ompibuild.source.request import SOURCES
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
    plain_make: bool = False
    configure_args: list[str] = field(default_factory=list)
    modules: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    pins: dict[str, str] = field(default_factory=dict)
    builtin_patches: dict[str, str] = field(default_factory=dict)  # a record, and no choice
    patches: list[PatchEntry] = field(default_factory=list)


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
        evidence = [str(error).removeprefix(".")]
        raise UsageError(
            f"cannot read the recipe {path}", evidence=evidence, fix=_SEE_ONE
        ) from None
    _refuse_unknown(recipe.variables, BUILD_VARIABLES, path, "variables")
    for entry in table.get("patches", ()):
        _refuse_unknown(entry, ("file", "sha256"), path, "patches")
    for section, hashes in (("pins", recipe.pins), ("builtin_patches", recipe.builtin_patches)):
        for name in (name for name in hashes if not re.fullmatch("[0-9a-f]{64}", hashes[name])):
            fix = "keys that are not pins go above the first [section]"
            raise UsageError(f"{name} under [{section}] in {path} is not a SHA-256", fix=fix)
    return recipe


def _require_shapes(table: Mapping[str, Any], dependencies: Collection[str]) -> None:
    """The mistakes that `convert` would tell in terms that are not the file's."""
    for name in (name for name in dependencies if not isinstance(table.get(name, ""), str)):
        raise ValueError(f'{name} takes a text in quotes, as in {name} = "auto"')
    if table.get("source", "") not in ("", *SOURCES):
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
