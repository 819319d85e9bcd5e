"""ompibuild list"""

import argparse
from dataclasses import asdict
from pathlib import Path

from ompibuild.cli import arguments
from ompibuild.cli.context import Context
from ompibuild.errors import UsageError
from ompibuild.installer.recipes.describing import users_arguments
from ompibuild.prefix.unfinished import unfinished_install
from ompibuild.records.installs import default_prefix, install_on_path, known_prefixes
from ompibuild.records.manifest import BUNDLED, Build, read_manifest
from ompibuild.redact import redact_word


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_json(parser)
    parser.set_defaults(prefix=None)  # so that the site's file may name the default


def run(args: argparse.Namespace, context: Context) -> int:
    installs = []
    prefixes, loaded = known_prefixes(context.env), install_on_path(context.env)
    if loaded and loaded.resolve() not in map(Path.resolve, prefixes):
        prefixes.append(loaded)  # a site's, from its module
    for prefix in prefixes:
        context.reporter.warn_of(unfinished_install(prefix))
        try:
            if manifest := read_manifest(prefix):
                installs.append((prefix, manifest.installed_at, manifest.build))
        except UsageError as error:
            context.reporter.warn(error.message, error.fix)
    default = (chosen := default_prefix(context.env)) and chosen.resolve()
    if args.json:
        rows = [
            {"prefix": at, "installed_at": day, "default": at.resolve() == default, **asdict(build)}
            for at, day, build in installs
        ]
        context.print_json({"installs": rows})
    elif installs:
        context.print_table(
            ("Open MPI", "CUDA", "installed", "prefix", "default", "build", "built with"),
            (
                (
                    *(build.version, build.toolkit.get("version", ""), when[:10], prefix),
                    *("*" * (prefix.resolve() == default), build.key[:8], _choices(build)),
                )
                for prefix, when, build in installs
            ),
        )
    else:
        context.reporter.note("no installs yet; make one with: ompibuild install --prefix DIR")
    return 0


def _choices(build: Build) -> str:
    """What most often differs between two builds of a release. The key tells of all the rest."""
    parts = (name if at == BUNDLED else f"{name}={at}" for name, at in build.dependencies.items())
    ours = "our patches" if build.builtin_patches else "stock"
    words = [ours, *build.patches, *parts, *["HTML manuals"] * build.html_docs]
    return ", ".join([*words, *map(redact_word, users_arguments(build))])
