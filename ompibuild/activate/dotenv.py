"""An install's variables as NAME=value lines, for $GITHUB_ENV and --env-file.

Their readers know no quotes, no expansion and no unset, so each line holds the whole value.
"""

from collections.abc import Mapping, Sequence

from ompibuild.activate.variables import MPI4PY_ABI, Variable
from ompibuild.errors import UsageError


def dotenv_lines(variables: Sequence[Variable], env: Mapping[str, str]) -> str:
    values: dict[str, str] = {}
    for variable in variables:
        name = variable.name
        if variable.action != "unset" or name in env:
            values[name] = _new_value(variable, values.get(name, env.get(name, "")))
    if MPI4PY_ABI in values:
        raise UsageError(
            f"{MPI4PY_ABI} is set, which keeps mpi4py from this Open MPI, "
            "and NAME=value lines cannot unset it",
            fix=f"take {MPI4PY_ABI} out of the environment of the job or the image",
        )
    for name, value in values.items():
        if "\n" in value or "\r" in value:
            raise UsageError(
                f"{name} holds a line break, so it does not fit on a NAME=value line",
                fix=f"take the line break out of {name}",
            )
    return "".join(f"{name}={value}\n" for name, value in values.items())


def _new_value(variable: Variable, old: str) -> str:
    """Open MPI, PMIx and PRRTE take an empty variable for one that is not set."""
    if variable.action in ("set", "unset"):
        return variable.value
    entries = old.split(":") if old or variable.keeps_default else []
    others = [entry for entry in entries if entry != variable.value]
    first = variable.action == "prepend"
    return ":".join([variable.value, *others] if first else [*others, variable.value])
