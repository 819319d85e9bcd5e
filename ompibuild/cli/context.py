"""What every command gets: the environment, and the ways to show results and progress."""

import argparse
import json
import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ompibuild.cli.progress import TerminalReporter
from ompibuild.cli.settings import JOB_KEYS, read_settings
from ompibuild.errors import OmpibuildError, describe_error
from ompibuild.prefix.unfinished import require_finished
from ompibuild.records.installs import (
    PREFIX_VARIABLE,
    choose_prefix,
    default_prefix,
    install_on_path,
    named_prefix,
)

JSON_SCHEMA = 1
_ONLY_FOR_SHOW = ("command", "json", "verbose", "details")
_OF_A_PYTHON = ("PYTHONHOME", "PYTHONPATH")
# The first three put it in order, verify fails its check `files`, and list warns.
_TAKE_AN_UNFINISHED_INSTALL = ("install", "uninstall", "tune", "verify", "list")
# Keys that a command's JSON promises even when it fails before it has a result.
_EMPTY_RESULTS: dict[str, dict[str, Any]] = {
    "verify": {"verdict": "fail", "checks": []},
    "doctor": {"checks": []},
    "explain": {"findings": []},
}


class Context:
    def __init__(self, env: Mapping[str, str]) -> None:
        self.env = env
        self.reporter = TerminalReporter()

    def apply_settings(self, args: argparse.Namespace) -> None:
        """Fill the options that no flag set from the environment and the site's file."""
        self.reporter.verbose = getattr(args, "verbose", False)
        unset = [name for name, value in vars(args).items() if value is None]
        if not getattr(args, "slurm", True):
            # The site's partition and the like wait for --slurm.
            unset = [name for name in unset if name not in JOB_KEYS]
        # A loaded module outranks the site's default install, but not the user's variable.
        if args.command != "install" and not named_prefix(self.env) and install_on_path(self.env):
            unset = [name for name in unset if name != "prefix"]
        # A recipe and a pack say for themselves whether they have our patches.
        if args.command == "install" and (args.recipe or args.from_pack):
            unset = [name for name in unset if name != "stock"]
        settings = read_settings(self.env, unset, self.reporter)
        if default := settings.pop("prefix", None):
            self.env = {**self.env, PREFIX_VARIABLE: str(default)}
        vars(args).update(settings)
        # The module's command runs with -E. The ranks and jobs that use our Python must follow.
        own_python = args.command != "run" and not getattr(args, "python", None)
        if sys.flags.ignore_environment and own_python:
            self.env = {name: text for name, text in self.env.items() if name not in _OF_A_PYTHON}
        reads_an_install = (
            "prefix" in vars(args) and args.command not in _TAKE_AN_UNFINISHED_INSTALL
        )
        if reads_an_install and (prefix := args.prefix or default_prefix(self.env)):
            require_finished(prefix)

    def prefix(self, named: Path | None) -> Path:
        return choose_prefix(named, self.env, self.reporter)

    def keywords(self, args: argparse.Namespace) -> dict[str, Any]:
        """A command's flags as the API's keywords."""
        flags = {name: value for name, value in vars(args).items() if name not in _ONLY_FOR_SHOW}
        return {**flags, "env": self.env, "reporter": self.reporter}

    def print_json(self, result: Mapping[str, Any]) -> None:
        print(json.dumps({"schema": JSON_SCHEMA, **result}, indent=2, default=str))

    def print_table(self, headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        """Cells are shown as text. Only a terminal wraps them, so that grep finds whole lines."""
        from rich.console import Console
        from rich.table import Table
        from rich.text import Text

        terminal = sys.stdout.isatty()
        console = Console(force_terminal=terminal, width=None if terminal else 10_000)
        table = Table(box=None, pad_edge=False)
        for heading in headings:
            table.add_column(heading, overflow="fold", no_wrap=heading != headings[-1])
        for row in rows:
            table.add_row(*(cell if isinstance(cell, Text) else Text(str(cell)) for cell in row))
        with console.capture() as captured:
            console.print(table)
        print("\n".join(line.rstrip() for line in captured.get().splitlines()))

    def print_sentence(self, text: str) -> None:
        """A terminal would break it in the middle of a word."""
        if sys.stdout.isatty():
            width = shutil.get_terminal_size().columns
            text = textwrap.fill(text, width, break_long_words=False, break_on_hyphens=False)
        print(text, flush=True)

    def fail(self, error: OmpibuildError, *, as_json: bool, command: str) -> None:
        print("error: " + "\n".join(error.lines()), file=sys.stderr)
        if as_json:
            empty = _EMPTY_RESULTS.get(command, {})
            self.print_json({**empty, "exit_code": error.exit_code, "error": describe_error(error)})
