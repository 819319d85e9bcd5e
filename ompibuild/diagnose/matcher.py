"""Explain a log, a folder of logs, or text. The root cause comes first."""

import io
from pathlib import Path
from typing import IO

from ompibuild.diagnose.findings import Finding
from ompibuild.diagnose.ranking import rank
from ompibuild.diagnose.reader import read_windows
from ompibuild.diagnose.scan import Scan


def explain_text(text: str) -> list[Finding]:
    return explain_stream(io.BytesIO(text.encode(errors="replace")))


def explain_stream(stream: IO[bytes], file: str = "") -> list[Finding]:
    scan = Scan()
    for window in read_windows(stream):
        scan.read(window)
    return rank(scan, file)


def explain_path(path: Path) -> list[Finding]:
    with path.open("rb") as stream:
        return explain_stream(stream, str(path))
