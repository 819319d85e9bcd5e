"""Run the checks' commands, log them, and collect what the ranks wrote."""

import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ompibuild import process
from ompibuild.checks.commands import Command, Commands
from ompibuild.checks.failures import CHATTER
from ompibuild.checks.launch import Launch
from ompibuild.checks.options import VerifyOptions
from ompibuild.runlog import StepLog

Facts = dict[str, Any]


@dataclass(frozen=True)
class RankRun:
    """One launch. `ranks` holds each process's result file, in the order of their ranks."""

    result: process.Result
    ranks: list[Facts]
    expected: int

    @property
    def finished(self) -> bool:
        return sum(bool(rank.get("finished")) for rank in self.ranks) == self.expected

    @property
    def hosts(self) -> list[str]:
        return list(dict.fromkeys(rank["host"] for rank in self.ranks))

    def loaded(self, library: str) -> list[str]:
        """The different files that the ranks had mapped under this name."""
        paths = (rank.get("libraries", {}).get(library) for rank in self.ranks)
        return list(dict.fromkeys(filter(None, paths)))


@dataclass
class Session:
    options: VerifyOptions
    launch: Launch
    env: Mapping[str, str]
    log: StepLog
    folder: Path
    outputs: list[str] = field(default_factory=list)  # of every command so far

    @property
    def commands(self) -> Commands:
        return Commands(self.options, self.launch, self.env)

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def run(self, command: Command) -> process.Result:
        result = self._start(command, on_lines=self.log_output)
        self.outputs.append(result.output)
        return result

    def ask(self, command: Command) -> process.Result:
        """For an answer too long to log: only its errors are."""
        result = self._start(command, split_stderr=True)
        self.log_output(result.errors)
        return result

    def _start(self, command: Command, **how: Any) -> process.Result:
        self.log.commands.append(str(command))
        self.log.write(f"$ {command}\n")
        env = {**self.env, **command.assignments}
        result = process.run(command.argv, env=env, timeout=self.options.timeout, **how)
        if result.timed_out:
            self.log.comment(f"stopped at its time limit of {self.options.timeout:g} s")
        return result

    def log_output(self, text: str) -> None:
        lines = (line for line in text.splitlines() if not CHATTER.search(line))
        self.log.write("".join(f"{line}\n" for line in lines))

    def probe(
        self, name: str, words: Iterable[object] = (), settings: Mapping[str, str] | None = None
    ) -> RankRun:
        results = self.new_folder()
        command = self.commands.probe(name, results, words, settings or {})
        return self.collect(self.run(command), results, self.launch.ranks)

    def probe_unlogged(self, name: str, words: Iterable[object]) -> RankRun:
        """For a launch that may crash on a sound install. The caller logs its output, or not."""
        results = self.new_folder()
        result = self._start(self.commands.probe(name, results, words, {}))
        return self.collect(result, results, self.launch.ranks)

    def collect(self, result: process.Result, results: Path, expected: int) -> RankRun:
        ranks = []
        for path in results.glob("*.json"):
            with suppress(ValueError):
                ranks.append(json.loads(path.read_bytes()))
        ranks.sort(key=lambda rank: rank["rank"])
        self.log.write("".join(f"# result: {json.dumps(rank)}\n" for rank in ranks))
        return RankRun(result, ranks, expected)


@contextmanager
def open_session(
    options: VerifyOptions, launch: Launch, env: Mapping[str, str], log: StepLog
) -> Iterator[Session]:
    # Beside the log and not in /tmp, because ranks on other hosts must see the folder too.
    with tempfile.TemporaryDirectory(
        prefix="ranks-", dir=log.path.parent, ignore_cleanup_errors=True
    ) as folder:
        yield Session(options, launch, env, log, Path(folder))
