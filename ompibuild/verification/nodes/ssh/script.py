"""The script that checks a host. bash reads it from ssh's input, so no login shell parses it."""

import sys
from collections.abc import Mapping

from ompibuild.launch.launchers import carried_variables
from ompibuild.machine.modules import modules_needed
from ompibuild.schedulers.batch_script import module_inits
from ompibuild.support.templating import render
from ompibuild.verification.nodes.ssh.agent import AGENT_VARIABLE
from ompibuild.verification.options import DEFAULT_DEADLINE_SECONDS, VerifyOptions

# The script starts its own lines with this, which sets them apart from a login's banner.
MARK = "@ompibuild:"
BEGAN, RESULT, END, GAVE_UP = (f"{MARK} {word}" for word in ("began", "result", "end", "gave up:"))
_MCA_VARIABLES = ("OMPI_MCA_", "PRTE_MCA_", "PMIX_MCA_")
_LONGEST_WAIT_SECONDS = 10**9  # what every bash can count


def host_script(options: VerifyOptions, env: Mapping[str, str]) -> str:
    """It is the same for every host. Its argument is the host's slots."""
    words = [*options.words(), "--prefix", str(options.prefix), *options.launch.words()]
    deadline = options.deadline or DEFAULT_DEADLINE_SECONDS
    return render(
        __file__,
        "host.sh.j2",
        marks={"began": BEGAN, "result": RESULT, "end": END, "gave_up": GAVE_UP},
        variables=_carried(env),
        modules=modules_needed(options.prefix),
        module_inits=module_inits(env),
        module_path=env.get("MODULEPATH", ""),
        prefix=options.prefix,
        python=sys.executable,
        words=words,
        counts_ranks=not (options.quick or options.launch.ranks),
        counts_gpus=not options.host_only,
        # Later than our own deadline, so that this ends only a run that has lost us.
        seconds=int(min(deadline, _LONGEST_WAIT_SECONDS)) + 60,
    )


def _carried(env: Mapping[str, str]) -> dict[str, str]:
    """What the ranks of --hosts get too. A host that starts only its own ranks needs no agent."""
    carried = carried_variables(env)
    return {
        name: value
        for name, value in sorted(env.items())
        if name in carried or name.startswith(_MCA_VARIABLES)
        if value and name.isascii() and name.isidentifier() and not AGENT_VARIABLE.fullmatch(name)
    }
