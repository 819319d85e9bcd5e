"""The checks so far, which of them block others, and the verdict that they add up to."""

from ompibuild.checks.report import Verdict
from ompibuild.errors import EXIT_UNPROVEN, MissingError
from ompibuild.outcome import Check
from ompibuild.runlog import StepLog

PROOF = "gpu-pingpong"
# Skipped with a fix, these mean that a package is missing.
_PACKAGES = ("mpi4py", "cupy")


class Scoreboard:
    def __init__(self, log: StepLog) -> None:
        self._log = log
        self._checks: dict[str, Check] = {}

    @property
    def checks(self) -> list[Check]:
        return list(self._checks.values())

    @property
    def failures(self) -> list[str]:
        return [check.id for check in self.checks if check.status == "fail"]

    def add(self, *checks: Check | None) -> None:
        for check in filter(None, checks):
            self._checks[check.id] = check
            self._log.write(f"# [{check.status}] {check.id}: {check.detail}\n")

    def holds(self, check_id: str) -> bool:
        return check_id in self._checks and self._checks[check_id].status in ("pass", "warn")

    def can_try(self, *check_ids: str, needs: tuple[str, ...]) -> bool:
        """If one of `needs` does not hold, the checks are entered as skipped, with the reason."""
        unmet = [self._checks[need] for need in needs if not self.holds(need)]
        for blocker in sorted(unmet, key=lambda check: check.status != "fail")[:1]:
            reason = f"{blocker.id} failed" if blocker.status == "fail" else blocker.detail
            self.add(*(Check(check_id, "skip", reason) for check_id in check_ids))
        return not unmet

    def conclude(self, *, host_only: bool) -> tuple[Verdict, int, str]:
        """The verdict, the exit code, and one sentence that says why."""
        if self.failures:
            return "fail", 1, f"failed: {', '.join(self.failures)}"
        if self.holds(PROOF):
            return "pass", 0, "GPU buffers moved through this Open MPI, and every byte was right"
        for check in (self._checks[name] for name in _PACKAGES):
            if check.status == "skip" and check.fix:
                return "unproven", MissingError.exit_code, check.detail
        if host_only:
            return "unproven", 0, "all that needs no GPU passed; no GPU transfer was tried"
        reason = self._checks[PROOF].detail
        return "unproven", EXIT_UNPROVEN, f"nothing failed, but no GPU transfer was tried: {reason}"
