"""What ompibuild adds to Open MPI's files: ompibuild-rank with its libraries, and the recipe."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ompibuild.build.choices import BuildChoices
from ompibuild.errors import MissingError, OmpibuildError
from ompibuild.events import Reporter
from ompibuild.installer.migration.recipe import recipe_of_manifest
from ompibuild.installer.recipes.describing import PATCH_FOLDER, recipe_of_choices
from ompibuild.installer.recipes.file import recipe_text
from ompibuild.prefix.rewrite import NewFile
from ompibuild.prefix.transaction import content_id
from ompibuild.ranks import RANKS_FOLDER
from ompibuild.records.manifest import RECIPE_PATH, WRAPPER_PATH, Build, read_manifest
from ompibuild.running.preload import CONTEXT, WATCH, Library, compile_library, obtain_library
from ompibuild.watch.known_faults import FAULTS_FILE, known_faults_text

LIBRARY_PATH = CONTEXT.in_prefix
WATCH_LIBRARY_PATH = WATCH.in_prefix
FAULTS_PATH = f"share/ompibuild/{FAULTS_FILE}"


def lacking_files(
    root: Path,
    build: Build,
    found: BuildChoices | None,
    env: Mapping[str, str],
    reporter: Reporter,
    cache: Path | None = None,
) -> dict[str, NewFile]:
    """Those that the install or the stage in `root` has not. A pack may bring its own."""
    files = {}
    if not os.path.lexists(root / RECIPE_PATH):
        recipe = recipe_of_choices(found) if found else recipe_of_manifest(root, build)
        files[RECIPE_PATH] = NewFile(os.fsencode(recipe_text(recipe)))
        for patch in found.spec.patches if found else ():
            name = Path(RECIPE_PATH).with_name(PATCH_FOLDER) / patch.name
            files[str(name)] = NewFile(os.fsencode(patch.text))
    if not os.path.lexists(root / WATCH_LIBRARY_PATH) and _may_write_wrapper(root):
        try:
            files |= _wrapper_files(build, env, cache)
        except MissingError as error:
            fix = "install gcc, and repeat this command"
            lacks = "no --watch in" if (root / WRAPPER_PATH).exists() else "no"
            reporter.warn(f"this install gets {lacks} {WRAPPER_PATH}: {error.message}", fix)
    return files


def _may_write_wrapper(root: Path) -> bool:
    """An earlier wrapper gives way, unless a user changed it. All in a stage is ours."""
    manifest = read_manifest(root)
    there = (
        name for name in (WRAPPER_PATH, LIBRARY_PATH, FAULTS_PATH) if os.path.lexists(root / name)
    )
    return not manifest or all(
        manifest.files.get(name) == content_id(root / name) for name in there
    )


def _wrapper_files(build: Build, env: Mapping[str, str], cache: Path | None) -> dict[str, NewFile]:
    def compiled(library: Library) -> NewFile:
        """Compiling would be a third of a repeat install. A cache that fails only costs that."""
        if cache:
            with suppress(OmpibuildError):
                return NewFile(obtain_library(library, cache, env).read_bytes(), 0o755)
        return NewFile(compile_library(library, env), 0o755)

    return {
        LIBRARY_PATH: compiled(CONTEXT),
        WATCH_LIBRARY_PATH: compiled(WATCH),
        FAULTS_PATH: NewFile(known_faults_text(build.version, build.builtin_patches).encode()),
        WRAPPER_PATH: NewFile((RANKS_FOLDER / "ompibuild-rank.sh").read_bytes(), 0o755),
    }
