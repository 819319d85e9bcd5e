"""Every expected failure: what happened, the evidence, and what mends it."""

from collections.abc import Iterable

from ompibuild.redact import redact

EXIT_UNPROVEN = 4
EXIT_INTERRUPTED = 130


class OmpibuildError(Exception):
    """A step or a check failed. Subclasses carry the other exit codes."""

    exit_code = 1

    def __init__(self, message: str, *, evidence: Iterable[str] = (), fix: str = "") -> None:
        self.message = redact(message)
        self.evidence = tuple(redact(line) for line in evidence)
        self.fix = redact(fix)
        super().__init__(self.message)

    def lines(self) -> list[str]:
        """The message, then its indented evidence and fix."""
        fix = [f"fix: {self.fix}"] if self.fix else []
        return [self.message, *(f"  {line}" for line in [*self.evidence, *fix])]


class UsageError(OmpibuildError):
    """Bad usage or input."""

    exit_code = 2


class MissingError(OmpibuildError):
    """This machine lacks something."""

    exit_code = 3
