"""Why UCX goes without CUDA or InfiniBand. UCX itself drops such a module and says nothing."""

from __future__ import annotations

import ctypes
from pathlib import Path

from .results import RankResult


def load_errors(result: RankResult) -> dict[str, str]:
    """The loader's words for each module that this host has a use for, and that did not load."""
    if "libuct" not in result.libraries:
        return {}
    errors = {}
    for name, of_use in (("cuda", "libcuda" in result.libraries), ("ib", result.infiniband)):
        module = Path(result.libraries["libuct"]).with_name("ucx") / f"libuct_{name}.so.0"
        if of_use and f"libuct_{name}" not in result.libraries and module.exists():
            try:
                ctypes.CDLL(str(module))
            except OSError as error:
                errors[name] = str(error).removeprefix(f"{module}: ")
    return errors
