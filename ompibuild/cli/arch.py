"""ompibuild arch: the compiler flags for a set of GPUs."""

import argparse
import shlex
import sys

from ompibuild.cli.context import Context
from ompibuild.errors import MissingError, OmpibuildError, UsageError
from ompibuild.files import decode_saved
from ompibuild.machine.architectures import Architectures, needs_of, toolkit_range
from ompibuild.machine.driver import find_driver
from ompibuild.machine.gpu_names import read_capabilities
from ompibuild.machine.toolkits import choose_toolkit
from ompibuild.runlog import describe_error

MAX_INPUT_BYTES = 1 << 20
_VARIABLES = {
    "nvcc": "NVCC_GENCODE",
    "cmake": "CMAKE_CUDA_ARCHITECTURES",
    "torch": "TORCH_CUDA_ARCH_LIST",
}
_EXAMPLE = "name them, as in `ompibuild arch v100 a100 h100`, or pipe a list to `ompibuild arch -`"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "gpus",
        nargs="*",
        metavar="GPU",
        help="a100, 80, 8.0, sm_80, or as nvidia-smi or Slurm name it; "
        "- reads standard input (default: this machine's GPUs)",
    )
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--format", choices=list(_VARIABLES), help="print only this value")
    output.add_argument("--json", action="store_true", help="print the result as one JSON object")


def _read_stdin() -> str:
    raw = sys.stdin.buffer.read(MAX_INPUT_BYTES + 1) if sys.stdin else b""
    if len(raw) > MAX_INPUT_BYTES:
        raise UsageError("the input is larger than 1 MiB", fix="pass it through `sort -u` first")
    return decode_saved(raw, "replace")


def _as_text(words: list[str]) -> str:
    """Plain words run on, as in an unquoted RTX 4090. Any other argument stands alone."""
    texts = (_read_stdin() if word == "-" else word for word in words)
    return "".join(f"\n{text}\n" if set(text) & set(" \n:=(") else f"{text} " for text in texts)


def _named(words: list[str]) -> list[str]:
    if capabilities := read_capabilities(_as_text(words)):
        return capabilities
    raise UsageError("the input names no GPU", fix=_EXAMPLE)


def _local(context: Context) -> list[str]:
    driver = find_driver(context.env)
    if not driver or not driver.gpus:
        raise MissingError("this machine has no NVIDIA GPU to ask", fix=_EXAMPLE)
    context.reporter.note(f"this machine: {', '.join(sorted({gpu.name for gpu in driver.gpus}))}")
    return [gpu.compute_capability or _named([gpu.name])[0] for gpu in driver.gpus]


def _no_toolkit(capabilities: tuple[str, ...]) -> OmpibuildError:
    return OmpibuildError(
        "no CUDA toolkit serves all of these GPUs",
        evidence=map(needs_of, capabilities),
        fix="build once for the older GPUs and once for the newer, each with its own toolkit",
    )


def run(args: argparse.Namespace, context: Context) -> int:
    chosen = Architectures.of(_named(args.gpus) if args.gpus else _local(context))
    toolkits = toolkit_range(chosen.capabilities)
    # A GPU that is newer than the table is no conflict: its own toolkit will know it.
    in_table = [capability for capability in chosen.capabilities if toolkit_range([capability])]
    error = None if toolkit_range(in_table) else _no_toolkit(chosen.capabilities)
    exit_code = error.exit_code if error else 0
    if args.json:
        failure = {"error": describe_error(error)} if error else {}
        context.print_json({**chosen.to_json(), "exit_code": exit_code, **failure})
    elif not args.format:
        for name, value in chosen.flags().items():
            print(f"{_VARIABLES[name]}={shlex.quote(value)}")
        print(f"# toolkits: {toolkits or '; '.join(map(needs_of, chosen.capabilities))}")
    elif not error:
        print(chosen.flags()[args.format])
    here = choose_toolkit(None, None, context.env)
    if error:
        context.fail(error, as_json=False, command="arch")
    elif toolkits and here and not toolkits.holds(here.version):
        context.reporter.warn(
            f"CUDA {here.version} in {here.root} cannot compile for all of these GPUs",
            f"use {toolkits}",
        )
    return exit_code
