"""One login: send the script, keep what comes back, and let go of a host that falls silent."""

import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from ompibuild.errors import writing_to
from ompibuild.redact import redact
from ompibuild.schedulers.batch_script import RESULT_FILE
from ompibuild.schedulers.request import OUTPUT_FILE
from ompibuild.support import process
from ompibuild.support.files import write_text
from ompibuild.verification.nodes.ssh.script import BEGAN, END, RESULT

# The host logs each launch as it starts, and ends it at --timeout. Some run ahead, unlogged.
SILENT_LAUNCHES, SILENT_EXTRA_SECONDS = 3, 60


@dataclass
class Login:
    """`timeout` is that of --timeout. It also bounds the login itself."""

    host: str
    argv: list[str]
    folder: Path
    timeout: float
    began: bool = False  # the script did
    fell_silent: bool = False
    stopped: bool = False  # by the deadline, or Ctrl-C
    _in_result: bool = False
    _ended: bool = False
    _heard: float = 0

    @property
    def patience(self) -> float:
        """For how many seconds the host may say nothing."""
        return self.timeout * SILENT_LAUNCHES + SILENT_EXTRA_SECONDS if self.began else self.timeout

    def run(self, script: str, env: Mapping[str, str], stop: threading.Event) -> process.Result:
        """Leaves the host's log in OUTPUT_FILE, and its JSON in RESULT_FILE, as a job does."""
        self.folder.mkdir(parents=True, exist_ok=True)
        self._heard, path = time.monotonic(), self.folder / OUTPUT_FILE

        def let_go() -> bool:
            # After the end, what a login file left in the background may keep ssh waiting.
            if not self._ended:
                self.fell_silent = time.monotonic() > self._heard + self.patience
                self.stopped = stop.is_set()
            return self._ended or self.fell_silent or self.stopped

        with writing_to(path), path.open("w", encoding="utf-8", buffering=1) as output:
            result = process.run(
                self.argv,
                # BatchMode does not reach a jump host's ssh, which might open a window to ask.
                env={**env, "SSH_ASKPASS_REQUIRE": "never"},
                on_lines=lambda lines: self._hear(lines, output),
                split_stderr=True,
                tether=process.Tether(script.encode(errors="surrogateescape"), let_go),
            )
        _, opened, rest = result.output.rpartition(f"\n{RESULT}\n")
        record, closed, _ = rest.partition(f"\n{END}\n")
        if opened and closed:
            write_text(self.folder / RESULT_FILE, record.lstrip())
        return replace(result, timed_out=self.fell_silent or self.stopped)

    def _hear(self, lines: str, output: IO[str]) -> None:
        self.began |= BEGAN in lines.splitlines()
        self._ended |= END in lines.splitlines()
        if self.began:  # A login that only repeats itself is as stuck as a silent one.
            self._heard = time.monotonic()
        if not self._in_result:
            log, mark, _ = lines.partition(f"{RESULT}\n")
            self._in_result = bool(mark)
            output.write(redact(log))
