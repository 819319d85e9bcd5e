"""One pass over a log, which notes where each phrase of the catalogue first appears."""

import re
from dataclasses import dataclass

from ompibuild.diagnose.catalogue import entries
from ompibuild.diagnose.first_error import ErrorLine, error_line, first_error, is_quoted_source
from ompibuild.diagnose.lines import line_at, line_span
from ompibuild.diagnose.phrases import Phrase
from ompibuild.diagnose.reader import Window

_HELP_BYTES = 2500
_HELP_RULE = b"-" * 60  # Open MPI prints one above and one below each help message
_COMPILER_REMARK = re.compile(r":\d+: (?:warning|note): ")
_SKIPPED_PLUGIN = re.compile(r"unable to open \S*mca_|\(ignored\)$")


@dataclass(frozen=True)
class Hit:
    place: ErrorLine
    offset: int
    names: dict[str, str]


class Scan:
    def __init__(self) -> None:
        self.hits: dict[Phrase, Hit] = {}
        self.first_error: ErrorLine | None = None
        self._signatures = {phrase for entry in entries() for phrase in entry.signature}
        self._wanted = self._signatures.union(*(e.needs + e.unless for e in entries()))

    def read(self, window: Window) -> None:
        words = window.words
        for phrase in [phrase for phrase in self._wanted if phrase.words <= words]:
            if hit := _first_hit(phrase, window):
                self.hits[phrase] = hit
                self._wanted.remove(phrase)
        if not self.first_error:
            self.first_error = first_error(window, lambda at: self._is_known(window, at))

    def _is_known(self, window: Window, position: int) -> bool:
        if not (seen := self._signatures.intersection(self.hits)):
            return False
        message = window.part(*_message_span(window, position))
        return any(
            phrase.words <= message.words and next(phrase.matches(message), None) for phrase in seen
        )


def _first_hit(phrase: Phrase, window: Window) -> Hit | None:
    for match in phrase.matches(window):
        if _is_meant(phrase, line_at(window, match.position)):
            place = error_line(window, match.position)
            return Hit(place, window.offset + match.position, match.names)
    return None


def _is_meant(phrase: Phrase, line: str) -> bool:
    """Not where the line only quotes the phrase, or says that the failure was passed over."""
    if _SKIPPED_PLUGIN.search(line):
        return phrase.text.startswith(("unable to open", "uses an MCA"))
    return not is_quoted_source(line) and not _COMPILER_REMARK.search(line)


def _message_span(window: Window, position: int) -> tuple[int, int]:
    """The help message that a position lies in, or else its line."""
    start = window.text.rfind(_HELP_RULE, max(0, position - _HELP_BYTES), position)
    end = window.text.find(_HELP_RULE, position, position + _HELP_BYTES)
    if start >= 0 and end >= 0:
        return start, end
    return line_span(window, position)
