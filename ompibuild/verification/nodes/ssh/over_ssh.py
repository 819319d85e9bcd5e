"""Reach each host with ssh: a bounded number at a time, until a deadline."""

import resource
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from functools import partial
from pathlib import Path

from ompibuild.events import Reporter
from ompibuild.launch.place import DryRun
from ompibuild.records.runlog import LogHeading, StepLog
from ompibuild.redact import redact
from ompibuild.schedulers.node_jobs import NodeJobResult
from ompibuild.support.files import write_text
from ompibuild.support.process import Result, shell_line
from ompibuild.support.threads import in_background
from ompibuild.support.units import counted
from ompibuild.verification.nodes.node_result import node_result
from ompibuild.verification.nodes.ssh.agent import login_words, unattended
from ompibuild.verification.nodes.ssh.login import Login
from ompibuild.verification.nodes.ssh.outcome import outcome_of
from ompibuild.verification.nodes.ssh.script import host_script
from ompibuild.verification.options import DEFAULT_DEADLINE_SECONDS, DEFAULT_MAX_JOBS, VerifyOptions
from ompibuild.verification.report import NodeResult
from ompibuild.verification.words import folded, in_order

_SCRIPT_FILE = "host.sh"
# By default a jump host's sshd starts to drop connections when ten are logging in at once.
_SECONDS_BETWEEN_LOGINS = 0.1
_FILES_OF_A_LOGIN = 10


class OverSsh:
    heading = LogHeading(
        "nodes",
        "Verify each node",
        f"Logs in to each host and gives it {_SCRIPT_FILE}. Each host's log and result come back "
        "to nodes/NODE/.",
        "the line of a node that did not pass, and then its folder.",
    )

    def __init__(self, options: VerifyOptions, env: Mapping[str, str], reporter: Reporter) -> None:
        self._options, self._env, self._reporter = options, env, reporter
        self._slots = Counter(options.launch.hosts)
        self._agent, self._script = login_words(options.prefix, env), host_script(options, env)
        self.names = in_order(self._slots)
        self.left_out: list[NodeResult] = []
        self._running: dict[Future[Result], Login] = {}
        self._stop = threading.Event()

    def plan(self) -> DryRun:
        self._reporter.note(f"would give this script to bash on each of {folded(self.names)}")
        commands = [redact(shell_line(self._argv(host))) for host in self.names]
        return {"commands": commands, "script": redact(self._script)}

    def run(self, folders: Path, log: StepLog, on_row: Callable[[NodeResult], None]) -> None:
        write_text(folders.parent / _SCRIPT_FILE, redact(self._script))
        timeout = self._options.launch.timeout
        waiting = deque(Login(one, self._argv(one), folders / one, timeout) for one in self.names)
        when, fix = "the run was interrupted", ""
        try:
            self._take_turns(waiting, log, on_row)
            when, fix = "the deadline came", "give a longer --deadline, or a higher --max-jobs"
        finally:
            self._stop.set()
            wait(self._running)
            for future, login in self._running.items():
                doing = "its checks were still running" if login.began else "ssh was still waiting"
                on_row(self._row(login, future.result(), f"{doing} when {when}", fix))
            for login in waiting:
                outcome = NodeJobResult(None, f"its turn had not come when {when}", fix)
                on_row(node_result(login.host, outcome, None))

    def _take_turns(
        self, waiting: deque[Login], log: StepLog, on_row: Callable[[NodeResult], None]
    ) -> None:
        open_files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        most = min(self._options.max_jobs or DEFAULT_MAX_JOBS, open_files // _FILES_OF_A_LOGIN)
        seconds = self._options.deadline or DEFAULT_DEADLINE_SECONDS
        self._reporter.note(
            f"    {counted(len(waiting), 'host')} over ssh, at most {most:,} at a time, "
            f"for at most {seconds:g} s; Ctrl-C ends their checks"
        )
        deadline = time.monotonic() + seconds
        while (waiting or self._running) and time.monotonic() < deadline:
            if waiting and len(self._running) < most:
                log.show(waiting[0].argv)
                work = partial(waiting[0].run, self._script, self._env, self._stop)
                self._running[in_background(work)] = waiting[0]
                waiting.popleft()
            time.sleep(_SECONDS_BETWEEN_LOGINS)
            for future in [future for future in self._running if future.done()]:
                on_row(self._row(self._running[future], future.result()))
                del self._running[future]

    def _row(self, login: Login, result: Result, if_stopped: str = "", fix: str = "") -> NodeResult:
        if login.stopped:
            outcome = NodeJobResult(None, if_stopped, fix)
        else:
            by_hand = shell_line([*self._agent, login.host, "true"])
            outcome = outcome_of(login, result, self._options.prefix, by_hand)
        return node_result(login.host, outcome, login.folder)

    def _argv(self, host: str) -> list[str]:
        # sh, csh and fish all read these words alike.
        return [*unattended(self._agent), host, f"exec bash -s {self._slots[host]}"]
