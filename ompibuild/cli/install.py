"""ompibuild install"""

import argparse
import shlex

from ompibuild import api
from ompibuild.build.dependencies import FLAGS
from ompibuild.cli import arguments
from ompibuild.cli.arguments import add
from ompibuild.cli.context import Context
from ompibuild.cli.verify_screen import print_report
from ompibuild.errors import UsageError
from ompibuild.installer.install import InstallResult
from ompibuild.redact import redact_word

_ALSO_CONFIGURES = {"--prefix", "--verbose"}
_SWITCHES = {
    "--no-cache": "neither reuse a finished build nor keep this one",
    "--sudo": "use sudo for the last copy into the prefix, and for nothing else",
    "--replace": "replace another build, or other files in the way",
    "--plain-make": "run plain configure, make and make install, with no speed-ups",
    "--relocatable": "reuse no build that an earlier ompibuild made for one prefix only",
    "--html-docs": "install the HTML manuals too (85 MB), beside the man pages",
    "--no-verify": "do not run verify at the end",
    "--dry-run": "print the commands; download and change nothing",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    text = "where Open MPI goes (default: that of --recipe PREFIX, else $OMPIBUILD_PREFIX)"
    add(parser, "--prefix DIR", text)
    add(parser, "--recipe FILE|PREFIX", "repeat the build of a recipe.toml, or of an install")
    source = arguments.add_source_options(parser)
    add(source, "--source-dir DIR", "build a copy of this unpacked tree")
    add(source, "--patch FILE", "apply this patch first; may be repeated", action="append")
    text = "leave out ompibuild's own patches; --no-stock overrides a recipe or a site's setting"
    source.add_argument("--stock", action=argparse.BooleanOptionalAction, help=text)
    text = "the CUDA toolkit, or NVIDIA's runtime wheel (default: the best toolkit found)"
    add(parser, "--cuda DIR|wheel", text)
    add(parser, "--cuda-libdir DIR", "the folder of the libcuda.so stub")
    for dependency in FLAGS:
        add(parser, "|".join([f"--{dependency.name} DIR", *dependency.words]), dependency.help)
    add(parser, "--from-pack FILE", "install a file from `ompibuild pack`")
    add(parser, "-j --jobs N", "compile N files at once")
    arguments.add_build_dir(parser)
    arguments.add_cache_dir(parser)
    arguments.add_json(parser)
    arguments.add_logging(parser)
    for flag, text in _SWITCHES.items():
        add(parser, flag, text)
    parser.add_argument(
        "configure_args", nargs=argparse.REMAINDER, metavar="-- ...", help="more for configure"
    )


def run(args: argparse.Namespace, context: Context) -> int:
    separator, *extra = args.configure_args or ["--"]
    if separator != "--":
        fix = "put arguments for configure after --; see `ompibuild install --help`"
        raise UsageError(f"unknown argument {redact_word(separator)}", fix=fix)
    ours = {f"--{name.replace('_', '-')}" for name in (*vars(args), "no_stock")} - _ALSO_CONFIGURES
    if misplaced := [name for word in extra if (name := word.partition("=")[0]) in ours]:
        raise UsageError(
            f"{misplaced[0]} is ompibuild's option, but all that follows -- goes to configure",
            fix=f"put {misplaced[0]} before --",
        )
    args.configure_args = extra
    result = api.install(**context.keywords(args))
    if args.json:
        context.print_json(result.to_json())
        return result.exit_code
    if args.dry_run:
        print(result.script, end="")
        return 0
    if result.report:
        print_report(result.report, context)
    _print_summary(result, context)
    return result.exit_code


def _print_summary(result: InstallResult, context: Context) -> None:
    prefix = shlex.quote(str(result.prefix))
    installed = f"Open MPI {result.build.version} is installed in {result.prefix}"
    print()
    if result.exit_code:
        context.print_sentence(f"{installed}, but a check failed.")
    elif result.report and result.report.verdict == "pass":
        warned = any(check.status == "warn" for check in result.report.checks)
        context.print_sentence(
            f"{installed}, and passed on the GPU{', with the warnings above' * warned}."
        )
    else:
        context.print_sentence(f"{installed}. The GPU transfer is unproven.")
        print(f"  prove it, where there is a GPU: ompibuild verify --prefix {prefix}")
    if not result.exit_code:
        print(f'  use it: eval "$(ompibuild env --prefix {prefix})"')
    print(f"  logs: {result.log_dir}")
