"""Two kinds of log hold the text of failures that did not happen, and need sifting first.

Both sieves keep line numbers.
"""

import itertools
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from ompibuild.diagnose.reader import Window
from ompibuild.errors import EXIT_UNPROVEN

PASSING_STATUSES = (0, EXIT_UNPROVEN)

_PROBE = re.compile(rb"configure:\d+: checking ")
_FATAL = re.compile(rb"configure:\d+: error: .*(?:\n.*configure:\d+: error: .*)?")
_END = re.compile(rb"configure: exit \d+")
_CUDA_PROBE = re.compile(
    rb"(checking (?:for cuda library|if have cuda support|if --with-cuda is set).{0,300})\n"
    rb".{0,100}?configure:\d+: result:(.{0,300})"
)
_TEST_PROGRAM = re.compile(rb"(?m)^.{0,40}?\| .*")
_SCRIPT_LINE = re.compile(rb"configure:\d+:")
_COMMENT_OR_COMMAND = re.compile(rb"\n[#$] .*")
_STEP_END = re.compile(rb"\n# exit status (-?\d+) after [\d.]+ s\s*\Z")


def is_config_log(first: Window) -> bool:
    if b"messages produced by compilers while" in first.text[:400]:
        return True
    return bool(_FATAL.search(first.text)) or len(_PROBE.findall(first.text)) > 3


def decisive_probes(windows: Iterator[Window]) -> Iterator[Window]:
    """Of a config.log, where probes fail by the hundred: the one that ended it, and CUDA's."""
    # The test program between the compiler's message and configure's error can be long.
    recent: deque[Window] = deque(maxlen=4)
    for window in windows:
        for probe in _CUDA_PROBE.finditer(window.text):
            yield replace(window.part(*probe.span()), text=probe[1] + b"..." + probe[2])
        if fatal := _FATAL.search(window.text):
            yield _last_probe([*recent, window.part(0, fatal.end())])
            return
        if end := _END.search(window.text):  # other logs may have been joined on
            for later in itertools.chain([window], windows):
                yield later.part(max(0, window.offset + end.end() - later.offset), None)
        recent.append(window)


def _last_probe(windows: list[Window]) -> Window:
    pieces = [one.text[: after.offset - one.offset] for one, after in itertools.pairwise(windows)]
    window = replace(windows[0], text=b"".join([*pieces, windows[-1].text]))
    starts = [0, *(probe.start() for probe in _PROBE.finditer(window.text))]
    probe = window.part(starts[-1], None)
    return replace(probe, text=_SCRIPT_LINE.sub(b"configure:", _TEST_PROGRAM.sub(b"", probe.text)))


def is_step_log(first: Window) -> bool:
    return first.text.startswith(b"# ") and b"\n# Look for: " in first.text[:4000]


def without_commentary(window: Window) -> Window:
    """ompibuild's own logs quote what to look for."""
    return replace(window, text=_COMMENT_OR_COMMAND.sub(b"\n", b"\n" + window.text)[1:])


def step_passed(last: Window) -> bool:
    end = _STEP_END.search(last.text[-200:])
    return bool(end and int(end[1]) in PASSING_STATUSES)
