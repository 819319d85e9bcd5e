"""ompibuild fetch: fill the cache on a connected machine, for install --offline."""

import argparse
from dataclasses import asdict

from ompibuild.build.dependencies import FLAGS
from ompibuild.build.keywords import keyword_in
from ompibuild.cli.arguments import add, add_cache_dir, add_json, add_source_options
from ompibuild.cli.context import Context
from ompibuild.installer.fetch import fetch_cuda_headers, fetch_sources
from ompibuild.installer.recipes.applying import with_recipes_inputs
from ompibuild.source.request import SourceRequest
from ompibuild.support.folders import cache_dir
from ompibuild.support.values import from_flags, path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    text = "get what this recipe.toml, or this install, is built from; flags override it"
    add(parser, "--recipe FILE|PREFIX", text, path)
    add_source_options(parser)
    text = "wheel: fail without NVIDIA's headers; DIR: skip them (default: try to get them)"
    add(parser, "--cuda DIR|wheel", text)
    text = "build: get UCX's source; prebuilt: fail without its packages (default: try them)"
    add(parser, "--ucx DIR|auto|build|prebuilt|no", text)
    add(parser, "--ucc DIR|auto|prebuilt|no", "auto or prebuilt: get UCC's packages too")
    add_cache_dir(parser)
    add_json(parser)


def run(args: argparse.Namespace, context: Context) -> int:
    cache = args.cache_dir or cache_dir(context.env)
    env, reporter = context.env, context.reporter
    given = {name: value for name, value in vars(args).items() if value is not None}
    if args.source == "auto":  # the default, which overrides no recipe
        del given["source"]
    for flag in (flag for flag in FLAGS if flag.name in given):
        word = given[flag.name] = keyword_in(given[flag.name], flag.words) or given[flag.name]
        if word not in flag.words and "/" not in word:
            text = f"--{flag.name} {word} is taken for a folder, so nothing is fetched for it"
            reporter.warn(text, f"if that was not meant, give one of {', '.join(flag.words)}")
    if args.recipe:
        given = with_recipes_inputs(given)
    sources = fetch_sources(from_flags(SourceRequest, given), given, cache, env, reporter)
    headers = {}
    if "cuda" not in given or keyword_in(given["cuda"], ["wheel"]):
        headers = fetch_cuda_headers(
            cache, env, reporter, offline=args.offline, required="cuda" in given
        )
    if args.json:
        listed = [asdict(source) for source in sources]
        result = {"cache": cache, "sources": listed, "cuda_headers": headers}
        context.print_json({"exit_code": 0, **result})
        return 0
    rows = [(source.name, source.sha256, source.path) for source in sources]
    rows += [(f"CUDA {major} headers", "", root) for major, root in headers.items()]
    context.print_table(("what", "SHA-256", "where"), rows)
    reporter.note(
        f"copy {cache} to the other machine, and there give install the same options "
        "with --offline --cache-dir DIR"
    )
    return 0
