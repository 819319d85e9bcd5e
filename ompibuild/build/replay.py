"""A plan as shell commands: the dry run, and replay.sh."""

import re
import shlex
from collections.abc import Iterable, Iterator
from textwrap import wrap

from ompibuild.build.builtin_patches import folder_sha256
from ompibuild.build.choices import BuildChoices
from ompibuild.build.plan import plan_build
from ompibuild.build.spec import ANY_PREFIX, ANY_WORK
from ompibuild.machine.resources import shm_has_room
from ompibuild.prefix.conf_files import BEGIN, END
from ompibuild.prefix.settings import default_lines, machine_profile
from ompibuild.redact import redact
from ompibuild.source.cuda_wheel import download_command
from ompibuild.support.process import shell_line
from ompibuild.support.templating import render

_VARIABLES = {str(ANY_PREFIX): '"$PREFIX"', str(ANY_WORK): '"$WORK"'}
_VARIABLE = re.compile(f"({'|'.join(_VARIABLES)})")


def _comment(text: str) -> str:
    return "\n".join(f"# {line}" for line in wrap(text, 96, break_long_words=False))


def one_line_comment(text: str) -> str:
    return f"# {' '.join(text.splitlines())}"


def dry_run_script(found: BuildChoices) -> str:
    return redact("".join(f"{line}\n" for line in _dry_run_lines(found)))


def _dry_run_lines(found: BuildChoices) -> Iterator[str]:
    spec = found.spec
    yield from map(one_line_comment, found.lines())
    for patch in spec.builtin.tried:
        yield one_line_comment(f"{patch.name} mends: {patch.mends}")
    for source in spec.archives:
        if not source.path.exists():
            yield one_line_comment(f"Download {source.name}")
            yield one_line_comment(f"SHA-256: {source.sha256 or 'not known yet'}")
            if source.name.endswith(".conda"):
                option = " --ucc prebuilt" * source.name.startswith("ucc-")
                yield one_line_comment(f"`ompibuild fetch{option}` brings it from {source.origin}")
                continue
            yield shell_line(["curl", "-fL", "--create-dirs", "-o", source.path, source.origin])
    if found.wheel_major and not spec.header_sha256:
        yield one_line_comment("Download NVIDIA's runtime wheel, for its headers")
        yield shell_line(download_command(found.cache, found.wheel_major))
    for phase in plan_build(spec):
        for step in phase.steps:
            yield one_line_comment(f"{step.heading.title} ({step.heading.name}.out)")
            if phase.start == "empty" and step is phase.steps[0]:
                yield shell_line(["mkdir", "-p", phase.folder])
                yield shell_line(["cd", phase.folder])
            yield from map(shell_line, step.commands)
    how = " with sudo" if found.options.sudo else ""
    yield one_line_comment(f"Rewrite the padded prefix in the staged files to {spec.prefix}")
    yield one_line_comment(f"Check the staged files, then copy them{how} to {spec.prefix}")
    if not found.options.no_verify:
        yield shell_line(["ompibuild", "verify", "--prefix", spec.prefix])


def _with_variables(argv: Iterable[object]) -> str:
    """Like shell_line, but the two stand-in folders become $PREFIX and $WORK."""
    return " ".join(
        "".join(_VARIABLES.get(part) or shlex.quote(part) for part in parts if part) or "''"
        for parts in (_VARIABLE.split(str(word)) for word in argv)
    )


def replay_script(found: BuildChoices) -> str:
    spec, build = found.spec, found.spec.describe()
    script = render(
        __file__,
        "replay.sh.j2",
        spec=spec,
        phases=plan_build(spec.anywhere()),
        conf_files=default_lines(build, machine_profile(build), use_shm=shm_has_room()),
        conf_marks=(BEGIN, END),
        folder_sha256=folder_sha256,
        comment=_comment,
        line=_with_variables,
    )
    return redact(script)
