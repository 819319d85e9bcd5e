"""What became of a login: the host's result, or why there is none."""

import re
import sys
from pathlib import Path

from ompibuild.errors import EXIT_INTERRUPTED
from ompibuild.machine.modules import modules_needed
from ompibuild.schedulers.batch_script import RESULT_FILE
from ompibuild.schedulers.node_jobs import NodeJobResult
from ompibuild.schedulers.outcome import read_result
from ompibuild.schedulers.request import OUTPUT_FILE
from ompibuild.support.process import Result, how_it_ended
from ompibuild.support.saved import table_beside
from ompibuild.verification.nodes.ssh.login import Login
from ompibuild.verification.nodes.ssh.script import GAVE_UP, MARK

_SSH_FAILED = 255


def outcome_of(login: Login, result: Result, prefix: Path, by_hand: str) -> NodeJobResult:
    """For one that ended or fell silent. `by_hand` is a command that tries the login."""
    if not login.began:
        return _never_began(login, result, by_hand)
    output, problems = login.folder / OUTPUT_FILE, table_beside(__file__, "problems.toml")
    record, ending = read_result(login.folder / RESULT_FILE)
    if ending.exit_code != EXIT_INTERRUPTED:
        if told := ending.error:
            return NodeJobResult(None, told.message, told.fix, blames_node=True)
        return NodeJobResult(record)
    said = _last_line(result.output)
    fix = f"the end of {output} shows how far it came"
    if login.fell_silent:
        problem = f"it hung or was cut off: nothing came from it for {login.patience:g} s"
    elif row := problems["gave_up"].get(result.output.rpartition(f"{GAVE_UP} ")[2].split("\n")[0]):
        known = {"prefix": prefix, "python": sys.executable, "said": said, "output": output}
        known["modules"] = " ".join(modules_needed(prefix))
        problem, fix = row["problem"].format(**known), row["fix"].format(**known)
    elif result.returncode == _SSH_FAILED:
        problem = f"the connection was lost during the checks: {_last_line(result.errors)}"
    else:
        problem = f"ompibuild {how_it_ended(result)} on this host: {said}"
    return NodeJobResult(None, problem.removesuffix(": "), fix, blames_node=True)


def _never_began(login: Login, result: Result, by_hand: str) -> NodeJobResult:
    if login.fell_silent:
        fix = f"give a longer --timeout, or see where it waits: {by_hand}"
        return NodeJobResult(None, f"the login did not finish within {login.patience:g} s", fix)
    # The last line comes first: ssh's reason follows any banner.
    lines = f"ssh {how_it_ended(result)}\n{result.output}\n{result.errors}".splitlines()[::-1]
    row, said = next(
        (row, line)
        for row in table_beside(__file__, "problems.toml")["login"]
        for line in lines
        if re.search(row["pattern"], line)
    )
    problem = row["problem"].format(said=said.removeprefix("ssh: "))
    return NodeJobResult(None, problem, row["fix"].format(login=by_hand))


def _last_line(text: str) -> str:
    lines = (line for line in reversed(text.splitlines()) if not line.startswith(MARK))
    return next(filter(str.strip, lines), "")
