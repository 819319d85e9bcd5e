"""ompibuild install"""

import argparse
import shlex
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path

from ompibuild.build.installer import InstallResult, checked_pack, install
from ompibuild.build.options import InstallOptions, validate
from ompibuild.build.prefix import Prefix
from ompibuild.build.survey import require_passed, survey
from ompibuild.cli import arguments
from ompibuild.cli.context import Context
from ompibuild.cli.source_options import add_source_options, source_request
from ompibuild.cli.verify import print_report
from ompibuild.errors import UsageError
from ompibuild.render.replay import dry_run_script

_SWITCHES = {
    "--no-cache": "neither reuse a finished build nor keep this one",
    "--sudo": "use sudo for the last copy into the prefix, and for nothing else",
    "--replace": "replace another build, or other files in the way",
    "--plain-make": "run plain configure, make and make install, with no speed-ups",
    "--relocatable": "build so that the install can move to a prefix of any length",
    "--no-verify": "do not run verify at the end",
    "--dry-run": "print the commands; download and change nothing",
}


def _folder_or(*words: str) -> Callable[[str], str | Path]:
    return lambda text: text if text in words else arguments.path(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, path = parser.add_argument, arguments.path
    add("--prefix", type=path, required=True, metavar="DIR", help="where Open MPI goes")
    add_source_options(parser)
    add(
        "--cuda",
        type=_folder_or("wheel"),
        metavar="DIR|wheel",
        help="the CUDA toolkit, or NVIDIA's runtime wheel (default: the best toolkit found)",
    )
    add("--cuda-libdir", type=path, metavar="DIR", help="the folder of the libcuda.so stub")
    add(
        "--ucx",
        type=_folder_or("auto", "build", "no"),
        default="auto",
        metavar="DIR|auto|build|no",
        help="a CUDA-aware UCX (default: auto, which takes one only if it is there)",
    )
    add("--pmix", type=path, metavar="DIR", help="the site's PMIx (default: the bundled one)")
    add("--from-pack", type=path, metavar="FILE", help="install a file from `ompibuild pack`")
    add("-j", "--jobs", type=arguments.positive_int, metavar="N", help="compile N files at once")
    arguments.add_build_dir(parser)
    arguments.add_cache_dir(parser)
    arguments.add_logging(parser)
    for flag, text in _SWITCHES.items():
        add(flag, action="store_true", help=text)
    add("configure_args", nargs=argparse.REMAINDER, metavar="-- ...", help="more for configure")


def _options(args: argparse.Namespace) -> InstallOptions:
    separator, *extra = args.configure_args or ["--"]
    if separator != "--":
        raise UsageError(
            f"unknown argument {separator}",
            fix="put arguments for configure after --; see `ompibuild install --help`",
        )
    values = {item.name: getattr(args, item.name) for item in fields(InstallOptions)}
    values.update(source=source_request(args), configure_args=tuple(extra))
    return InstallOptions(**values)


def run(args: argparse.Namespace, context: Context) -> int:
    options = _options(args)
    if args.dry_run:
        _dry_run(options, context)
        return 0
    result = install(options, context.env, context.reporter)
    if result.report:
        print_report(result.report, context)
    _print_summary(result)
    return result.exit_code


def _dry_run(options: InstallOptions, context: Context) -> None:
    validate(options)
    prefix = Prefix(options.prefix, context.env)
    prefix.require_folder()
    if not options.sudo and (denied := prefix.unwritable_folder()):
        context.reporter.warn(f"you cannot write in {denied}", "add --sudo to the real run")
    if options.from_pack:
        pack = checked_pack(options, options.from_pack, context.env)
        print(f"# Nothing is built: the pack holds Open MPI {pack.build.version}.")
        print(f"# Its {len(pack.files)} files are checked, and moved to {options.prefix}")
        return
    found = survey(options, context.env)
    checks = found.checks()
    for check in checks:
        if check.status == "warn":
            context.reporter.warn(check.detail, check.fix)
    require_passed(checks)
    print(dry_run_script(found), end="")


def _print_summary(result: InstallResult) -> None:
    prefix = shlex.quote(str(result.prefix))
    installed = f"Open MPI {result.build.version} is installed in {result.prefix}"
    if result.exit_code:
        print(f"\n{installed}, but a check failed.")
    elif result.report and result.report.verdict == "pass":
        print(f"\n{installed}, and GPU buffers moved through it intact.")
    else:
        print(f"\n{installed}. The GPU transfer is unproven.")
        print(f"  prove it, with a GPU and CuPy: ompibuild verify --prefix {prefix}")
    if not result.exit_code:
        print(f'  use it: eval "$(ompibuild env --prefix {prefix})"')
    print(f"  logs: {result.log_dir}")
