"""Runs many folders' makes side by side, under one limit on jobs."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ompibuild.build.fast.survey import QUIET_MAKE

_FAILED = ".failed"


@dataclass(frozen=True)
class Step:
    """One make in one folder, given relative to the top of the tree."""

    folder: str
    arguments: Sequence[str]


@dataclass(frozen=True)
class Job:
    """Its steps run in turn, once the jobs named in `after` have ended."""

    name: str
    steps: Sequence[Step]
    after: Sequence[str] = ()


def write_jobs(jobs: Sequence[Job], desk: Path, limit: int, heading: str) -> list[str]:
    """Write a makefile, and return the command that runs it. Earlier jobs start first.

    A step's output is shown in one piece, and only if it succeeds. A step that fails stops
    nothing: `failed_folders` tells of it, and an ordinary make will show its error in place.
    """
    names = " ".join(job.name for job in jobs)
    lines = [f".PHONY: everything {names}", f"everything: {names} ; @:"]
    for number, job in enumerate(jobs):
        lines.append(f"{job.name}: {' '.join(job.after)}")
        for turn, step in enumerate(job.steps):
            output = desk / f"{number:04}.{turn}"
            folder = shlex.quote(step.folder)
            lines.append(
                f"\t+@if $(MAKE) -C {folder} {shlex.join(step.arguments)} >{output} 2>&1;"
                f" then test ! -s {output} || echo {heading} {folder} | cat - {output};"
                f" else echo {folder} >{output}{_FAILED}; fi"
            )
    makefile = desk / "jobs.mk"
    makefile.write_text("\n".join(lines) + "\n")
    return [*QUIET_MAKE, f"-j{limit}", "-f", str(makefile)]


def failed_folders(desk: Path) -> list[str]:
    marks = sorted(desk.glob(f"*{_FAILED}"))
    return list(dict.fromkeys(mark.read_text().strip() for mark in marks))
