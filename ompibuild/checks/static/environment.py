"""What in the user's shell stands in the install's way."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from ompibuild.checks.row import Row
from ompibuild.checks.subject import Subject
from ompibuild.machine.driver import check_no_stub
from ompibuild.machine.modules import compare_with_build
from ompibuild.prefix.ucx_tls import cuda_left_out
from ompibuild.records.check import Check
from ompibuild.support.fix_commands import export
from ompibuild.support.folders import home_dir

_TRIED_BYTES = 1 << 20


def _why_no_file(folder: Path) -> str:
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(bytes(_TRIED_BYTES))
    except OSError as error:
        return str(error.strerror)
    return ""


def tmpdir_problem(env: Mapping[str, str]) -> Check | None:
    """For a TMPDIR that takes no file. The compilers and the launcher write there."""
    folder = Path(env.get("TMPDIR") or "/tmp")
    if not (why := _why_no_file(folder)):
        return None
    detail = f"cannot write in {folder} ({why}), so verify set TMPDIR to its own"
    others = map(Path, ("/tmp", "/var/tmp", "/dev/shm"))
    usable = next((other for other in others if not _why_no_file(other)), None)
    fix = export(TMPDIR=usable) if usable else "make room there, or set TMPDIR to another folder"
    return Check("tmpdir", "warn", detail, fix)


@Row("tmpdir")
def tmpdir(s: Subject) -> Check | None:
    if problem := tmpdir_problem(s.env):  # The checks that follow go on in a folder of our own.
        s.session.env = {**s.env, "TMPDIR": str(s.session.folder)}
    return problem


@Row("home", when=lambda s: "HOME" not in s.env, shown=True)
def home(s: Subject) -> Check:
    """Like its refusal of root, this is so in any Open MPI, and no fault of the install."""
    folder = home_dir(s.env)
    s.session.env = {**s.env, "HOME": str(folder)}
    detail = f"Open MPI does not start without HOME, so verify set it to {folder}, as `run` does"
    return Check("home", "pass", detail, export(HOME=folder))


@Row("modules")
def modules(s: Subject) -> Check | None:
    return compare_with_build(s.prefix, s.env)


@Row("no-stub")
def no_stub(s: Subject) -> Check:
    return check_no_stub(s.env)


@Row("ucx-tls")
def ucx_tls(s: Subject) -> Check | None:
    return cuda_left_out(s.prefix, s.env)
