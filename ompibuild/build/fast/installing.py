"""`make install`, with the folders side by side."""

import re
from collections.abc import Sequence
from pathlib import Path

from ompibuild import process
from ompibuild.build.fast.jobs import Job, Step, failed_jobs, write_jobs
from ompibuild.build.fast.knowledge import listed_folders
from ompibuild.build.fast.survey import RULES, Folder, survey
from ompibuild.build.fast.tree import Tree, remove_all
from ompibuild.runlog import StepLog

_OWN_RULE = re.compile(rb"^install-(?:exec|data)-(?:hook|local) *:", re.MULTILINE)


def install(tree: Tree, stage: Path, log: StepLog) -> process.Result:
    """The same as `make install DESTDIR=stage`, on a tree that make has finished."""
    # A failed attempt must be cleared away, so the stage may hold nothing else.
    if tree.has_plain_paths and not any(stage.glob("*")):
        result = _install_side_by_side(tree, stage, log)
        if result:
            return result
        log.comment("Installing side by side did not work. The ordinary command starts afresh.")
        remove_all(list(stage.glob("*")))
    return log.run(["make", "install", f"DESTDIR={stage}"], env=tree.env, cwd=tree.build)


def _install_side_by_side(tree: Tree, stage: Path, log: StepLog) -> process.Result | None:
    root = tree.build.resolve()
    desk = tree.fresh_scratch("install", RULES)
    folders, _ = survey(root, desk, tree.jobs, tree.env, process.run)
    if not folders:
        return None
    log.comment(
        "This is `make install` with the folders side by side. libtool links some libraries again"
        " as it installs them, so a folder waits for those whose libraries it uses."
    )
    argv = write_jobs(_plan(root, folders), desk, tree.jobs, "Making install in")
    result = log.run([*argv, f"DESTDIR={stage}"], env=tree.env, cwd=root)
    return result if result.ok and not failed_jobs(desk) else None


def _plan(root: Path, folders: Sequence[Folder]) -> list[Job]:
    independent = listed_folders("independent_installs")
    first, rest = [], []
    earlier: dict[Path, str] = {}
    for folder in folders:
        step = Step(str(folder.path.relative_to(root)), ["-o", "Makefile", "install-am"])
        name = f"install/{step.folder}"
        if folder.path.name in independent:
            first.append(Job(name, [step]))
            continue
        # A hand-written rule may use anything that an ordinary install has put there by then.
        if _OWN_RULE.search((folder.path / "Makefile").read_bytes()):
            after = list(earlier.values())
        else:
            homes = {library.parent for library in folder.libraries}
            after = sorted(earlier[path] for path in homes if path in earlier)
        rest.append(Job(name, [step], after))
        earlier[folder.path] = name
    return first + rest
