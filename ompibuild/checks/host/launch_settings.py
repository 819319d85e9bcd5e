"""What verify sets to start ranks, which the user's own jobs would lack."""

import os
from collections.abc import Mapping

from ompibuild.checks.row import Row
from ompibuild.checks.subject import Fact, Subject
from ompibuild.probing.failures import failed
from ompibuild.records.check import Check
from ompibuild.support.fix_commands import export
from ompibuild.support.process import Command, Result

_ROOT_VARIABLES = ("OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM")
# For Open MPI 5 and for 4.
_UNBOUND = dict.fromkeys(
    ("PRTE_MCA_hwloc_default_binding_policy", "OMPI_MCA_hwloc_base_binding_policy"), "none"
)


def _as_root(env: Mapping[str, str]) -> list[str]:
    allowed = all(env.get(name) == "1" for name in _ROOT_VARIABLES)
    return ["--allow-run-as-root"] if os.geteuid() == 0 and not allowed else []


def _plain_launch(s: Subject, options: list[str], **variables: str) -> Command:
    ranks = str(s.session.launch.ranks)
    return Command([s.tool("mpirun"), *options, "-n", ranks, "true"], variables)


def _try_plain_launch(s: Subject) -> Check:
    """Any Open MPI asks before it runs as root, or more ranks than cores. Neither is a fault."""
    needs, plain = _as_root(s.env), f"a plain `mpirun -n {s.session.launch.ranks}`"

    def attempt(**variables: str) -> Result:
        return s.session.ask(_plain_launch(s, needs, **variables), logged=False)

    result = attempt()
    if not result.ok and "not enough slots" in result.output + result.errors:
        needs.append("--oversubscribe")
        result = attempt()
    if result.ok:
        needs += [f"{name} set" for name in ("HOME", "TMPDIR") if name.lower() in s.statuses]
        given = f"with {' and '.join(needs)}" if needs else "with none of verify's settings"
        return Check("launch-settings", "pass", f"{plain} starts, {given}")
    problem = failed("", plain, result)
    unbind = f"bind no rank to a core, as verify does: {export(**_UNBOUND)}"
    fix = unbind if attempt(**_UNBOUND).ok else problem.fix
    return Check("launch-settings", "warn", problem.detail, fix)


def _stays_here(s: Subject) -> bool:
    return not s.session.launch.leaves_this_host(s.env)


_PLAIN_LAUNCH = Fact(
    _try_plain_launch, lambda s: [_plain_launch(s, _as_root(s.env))] if _stays_here(s) else []
)


@Row("launch-settings", needs="launch", uses=[_PLAIN_LAUNCH])
def launch_settings(s: Subject) -> Check:
    if _stays_here(s):
        return s[_PLAIN_LAUNCH]
    launch = s.session.launch
    ours = (f"{name}={to}" for name, to in launch.settings(s.env).items() if s.env.get(name) != to)
    named = " ".join(ours) or "no variable"
    detail = f"verify set {named}; the log has its {launch.launcher} options"
    return Check("launch-settings", "pass", detail)
