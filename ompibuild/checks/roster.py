"""Each rank's host, GPU, driver and libraries, gathered from all launches."""

import re
from collections.abc import Iterable

from ompibuild.checks.session import Facts, RankRun

_SHOWN_LIBRARIES = ("libmpi", "libopen-pal", "libpmix", "libucp", "libucs", "libcuda", "libcudart")


def roster(runs: Iterable[RankRun]) -> list[Facts]:
    """What is not known is "". The launcher places ranks alike in every launch."""
    merged: dict[int, Facts] = {}
    for facts in (rank for run in runs for rank in run.ranks):
        known = merged.setdefault(facts["rank"], {"libraries": {}})
        known.update(facts, libraries={**known["libraries"], **facts.get("libraries", {})})
    return [_entry(merged[rank]) for rank in sorted(merged)]


def _entry(facts: Facts) -> Facts:
    libraries = facts["libraries"]
    # The driver's library is named for its release, as in libcuda.so.580.65.06.
    release = re.search(r"\.so\.([0-9]{3,}\.[0-9.]+)$", libraries.get("libcuda", ""))
    return {
        "rank": facts["rank"],
        "host": facts["host"],
        "gpu": facts.get("gpu", ""),
        "gpu_bus": facts.get("gpu_bus", ""),
        "driver": release[1] if release else "",
        "driver_cuda": ".".join(map(str, facts.get("driver_cuda", ()))),
        "libraries": {name: libraries[name] for name in _SHOWN_LIBRARIES if name in libraries},
    }
