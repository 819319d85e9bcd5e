"""configure, make and make install, with the same results on more cores."""

from pathlib import Path

from ompibuild import process
from ompibuild.build.fast.tree import Tree
from ompibuild.runlog import StepLog

__all__ = ["Tree", "configure", "install", "prebuild"]


def configure(tree: Tree, argv: process.Argv, log: StepLog) -> process.Result:
    return log.run(argv, env=tree.env, cwd=tree.build)


def prebuild(tree: Tree, log: StepLog) -> None:
    """Leaves all the work to the ordinary make."""


def install(tree: Tree, stage: Path, log: StepLog) -> process.Result:
    return log.run(["make", "install", f"DESTDIR={stage}"], env=tree.env, cwd=tree.build)
