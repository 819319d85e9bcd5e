"""The program that logs in to a host: the one that mpirun would take for --hosts."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from ompibuild.errors import MissingError
from ompibuild.prefix.conf_files import setting_in
from ompibuild.prefix.settings import MCA_CONF
from ompibuild.support.files import text_or_empty
from ompibuild.support.process import which

AGENT_VARIABLE = re.compile(r"\w+_MCA_\w+_[rs]sh_(?:agent|args)")
# Nobody is there to answer, so a password or an unknown host key is refused. With no terminal,
# the script arrives unchanged and the host sees its input close. LogLevel QUIET would hide why a
# login failed. ssh's config decides the rest.
_UNATTENDED = ("-T", "-x", "-o", "BatchMode=yes", "-o", "LogLevel=ERROR")


def login_words(prefix: Path, env: Mapping[str, str]) -> list[str]:
    """All that comes before the host's name."""
    agents = next(_values_of("agent", prefix, env), "ssh")
    # mpirun takes the first one that exists of `A : B`, and splits at spaces alone.
    for program, *words in filter(None, map(str.split, agents.split(":"))):
        if which(program, env):
            return [program, *words, *next(_values_of("args", prefix, env), "").split()]
    if agents == "ssh":
        fix = "install openssh-client, or add --slurm"
        raise MissingError("--each-node logs in with ssh, which is not on PATH", fix=fix)
    raise MissingError(
        f"cannot find {agents[:200]}, which Open MPI is set to use in place of ssh",
        fix="correct plm_ssh_agent or plm_rsh_agent, in the environment or in an mca-params.conf",
    )


def unattended(words: list[str]) -> list[str]:
    """Another program than ssh may not know these options. It gets no terminal to ask on."""
    program, *own = words
    return [program, *_UNATTENDED, *own] if Path(program).name == "ssh" else words


def _values_of(parameter: str, prefix: Path, env: Mapping[str, str]) -> Iterator[str]:
    """Open MPI 5's settings and then 4's, each in the order in which its mpirun takes them."""
    home, new, old = Path(env.get("HOME", "/")), f"plm_ssh_{parameter}", f"plm_rsh_{parameter}"
    values = [
        env.get(f"PRTE_MCA_{new}"),
        _in_file(home / ".prte/mca-params.conf", new),
        _in_file(prefix / "etc/prte-mca-params.conf", new),
        env.get(f"OMPI_MCA_{old}"),
        _in_file(home / ".openmpi/mca-params.conf", old),
        _in_file(prefix / MCA_CONF, old),
    ]
    return filter(None, values)


def _in_file(file: Path, name: str) -> str | None:
    return dict(filter(None, map(setting_in, text_or_empty(file).splitlines()))).get(name)
