"""ompibuild fetch: fill the cache on a connected machine, for install --offline."""

import argparse
from dataclasses import asdict
from pathlib import Path

from ompibuild.cli.arguments import add_cache_dir, add_json
from ompibuild.cli.context import Context
from ompibuild.cli.source_options import add_source_options, source_request
from ompibuild.errors import OmpibuildError
from ompibuild.folders import cache_dir
from ompibuild.source import cuda_wheel, resolve
from ompibuild.source.tarball import add_to_cache


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_options(parser)
    parser.add_argument(
        "--cuda",
        metavar="DIR|wheel",
        help="wheel: fail without NVIDIA's headers; DIR: skip them (default: try to get them)",
    )
    parser.add_argument("--ucx", metavar="DIR|auto|build|no", help="build: also get UCX's source")
    add_cache_dir(parser)
    add_json(parser)


def run(args: argparse.Namespace, context: Context) -> int:
    cache = args.cache_dir or cache_dir(context.env)
    request, env, reporter = source_request(args), context.env, context.reporter
    sources = [add_to_cache(resolve.obtain(request, cache, env, reporter), cache, reporter)]
    if args.ucx == "build":
        sources.append(resolve.obtain_ucx(request, cache, env, reporter))
    headers = _cuda_headers(args, cache, context) if args.cuda in (None, "wheel") else {}
    if args.json:
        listed = [asdict(source) for source in sources]
        context.print_json(
            {"exit_code": 0, "cache": cache, "sources": listed, "cuda_headers": headers}
        )
        return 0
    rows = [(source.name, source.sha256, source.path) for source in sources]
    rows += [(f"CUDA {major} headers", "", root) for major, root in headers.items()]
    context.print_table(("what", "SHA-256", "where"), rows)
    reporter.note(
        f"copy {cache} to the other machine, and there give install the same options "
        "with --offline --cache-dir DIR"
    )
    return 0


def _cuda_headers(args: argparse.Namespace, cache: Path, context: Context) -> dict[int, Path]:
    """For every CUDA, since the other machine's driver decides which it takes. They are small."""
    roots, failures = {}, {}
    for major in cuda_wheel.majors():
        try:
            roots[major] = cuda_wheel.obtain_cuda_headers(
                cache, major, context.env, context.reporter, offline=args.offline
            )
        except OmpibuildError as error:
            failures[major] = error
    if args.cuda == "wheel" and not roots:
        raise next(iter(failures.values()))
    for major, failure in failures.items():
        context.reporter.warn(
            f"{failure.message}; an offline install will need a toolkit to build for CUDA {major}",
            failure.fix,
        )
    return roots
