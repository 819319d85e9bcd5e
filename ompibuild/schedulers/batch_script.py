"""The batch script that runs one ompibuild command in a Slurm job."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from ompibuild.schedulers.request import Options, option_words
from ompibuild.support.templating import render

SCRIPT_FILE = "job.sbatch"
RESULT_FILE = "job-result.json"
_USUAL_MODULE_INITS = ("/etc/profile.d/lmod.sh", "/etc/profile.d/modules.sh")


def batch_script(
    options: Options,
    modules: Sequence[str],
    command: Sequence[str],
    folder: Path,
    env: Mapping[str, str],
) -> str:
    """The job writes its output and RESULT_FILE in the folder that it is submitted from."""
    quoted = {name: value and _quote_directive(value) for name, value in options.items()}
    return render(
        __file__,
        "job.sbatch.j2",
        directives=option_words(quoted),
        result_file=RESULT_FILE,
        modules=modules,
        module_inits=module_inits(env),
        work_dir=folder,
        command=command,
    )


def module_inits(env: Mapping[str, str]) -> list[str]:
    """The files that may define the `module` function for bash."""
    # A job inherits the function only from bash, and only if the site exports variables.
    own = [f"{home}/init/bash"] if (home := env.get("MODULESHOME")) else []
    return [*own, *_USUAL_MODULE_INITS]


def _quote_directive(value: str) -> str:
    # sbatch reads these lines, not a shell: only spaces, quotes, \ and # mean anything to it.
    if re.search(r"""[\s"'\\#]""", value):
        return '"' + re.sub(r'(["\\])', r"\\\1", value) + '"'
    return value
