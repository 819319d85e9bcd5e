"""What to verify, and how."""

import sys
from dataclasses import dataclass
from pathlib import Path

DEFAULT_TIMEOUT_SECONDS = 120.0


@dataclass(frozen=True)
class VerifyOptions:
    """`timeout` is for each launch. `ranks` of None means one for each GPU or host, at least 2."""

    prefix: Path
    host_only: bool = False
    python: Path = Path(sys.executable)
    binary: Path | None = None
    timeout: float = DEFAULT_TIMEOUT_SECONDS
    hosts: tuple[str, ...] = ()
    launcher: str = "mpirun"
    ranks: int | None = None
