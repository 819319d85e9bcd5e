"""Copy the teaching lab into a student's folder, without touching what is already there."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from ompibuild.errors import MissingError, UsageError, writing_to
from ompibuild.records.runlog import RUN_FILE
from ompibuild.support.files import read_start

_PACKAGE = Path(__file__).parent
# Named by pattern, so that what someone built or ran in a checkout's examples/ stays behind.
_TOP_FILES = (".gitignore", "Makefile", "CMakeLists.txt", "README.md", "run.sh", "pingpong.py")
_FOLDERS = ("[0-9]-*", "common", "slurm", "teacher")
_ENDINGS = ("c", "cu", "h", "cuh", "py", "md", "sbatch")
# Lesson 6 reads the manual's sample runs: its name for each, and the folder under logs/.
_SAMPLE_RUNS = {
    "good": "example",
    "failed-build": "example/no-cuda",
    "failed-verify": "example/failure",
}


@dataclass
class Copied:
    """The lab's files, by their paths inside it."""

    written: list[Path] = field(default_factory=list)
    same: list[Path] = field(default_factory=list)
    kept: list[Path] = field(default_factory=list)  # there already, with other content
    for_the_teacher: list[Path] = field(default_factory=list)  # there already, in a student's copy


def lab_source() -> Path:
    """examples/: inside the package when installed, beside it in a checkout. So is logs/."""
    for home in (_PACKAGE, _PACKAGE.parent):
        if (home / "examples/1-hello").is_dir() and (home / "logs/example").is_dir():
            return home / "examples"
    raise MissingError(
        "this copy of ompibuild has no teaching lab",
        evidence=[f"{_PACKAGE} lacks examples/ or logs/example/"],
        fix="install ompibuild again, from its wheel or its repository",
    )


def lab_files(source: Path, *, teacher: bool) -> dict[Path, Path]:
    """Each path in a copy of the lab, and the file that it is copied from."""
    patterns = [*_TOP_FILES, *(f"{folder}/*.{end}" for folder in _FOLDERS for end in _ENDINGS)]
    files = {path.relative_to(source): path for each in patterns for path in source.glob(each)}
    for name, folder in _SAMPLE_RUNS.items():
        run = source.parent / "logs" / folder
        files |= {Path("6-logs", name, f.name): f for f in [*run.glob("*.out"), run / RUN_FILE]}
    return {name: files[name] for name in sorted(files) if teacher or not _is_for_teacher(name)}


def _is_for_teacher(name: Path) -> bool:
    return name.parts[0] == "teacher" or name.name.startswith("solution_")


def copy_lab(destination: Path, *, teacher: bool) -> Copied:
    """Write each of the lab's files that `destination` lacks."""
    source = lab_source()
    files = lab_files(source, teacher=teacher)
    _refuse_files_in_the_way({(destination / name).parent for name in files})
    left_out = (name for name in lab_files(source, teacher=True) if name not in files)
    copied = Copied(for_the_teacher=[name for name in left_out if (destination / name).exists()])
    for name, file in files.items():
        content, target = file.read_bytes(), destination / name
        if _write_new(target, content):
            copied.written.append(name)
        elif target.is_file() and read_start(target, len(content) + 1) == content:
            copied.same.append(name)
        else:
            copied.kept.append(name)
    return copied


def _refuse_files_in_the_way(folders: set[Path]) -> None:
    for folder in sorted(folders):
        if os.path.lexists(folder) and not folder.is_dir():
            fix = "move it away, or name another folder"
            raise UsageError(f"{folder} exists and is not a folder", fix=fix)


def _write_new(path: Path, content: bytes) -> bool:
    """False if the name is taken, even by a broken link."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        file = path.open("xb")
    except FileExistsError:
        return False
    try:
        with writing_to(path), file:
            file.write(content)
    except BaseException:
        path.unlink()  # or the next run would take half a file for the student's work
        raise
    return True
