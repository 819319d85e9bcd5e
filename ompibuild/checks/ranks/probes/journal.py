"""A rank's result file, and the facts about a process that go into it."""

from __future__ import annotations

import json
import os
import re
import socket
import uuid
from pathlib import Path
from typing import Any

_OF_INTEREST = re.compile(
    r"(libmpi\w*|libopen-pal|libopen-rte|libpmix|libuc[pst]\w*|libcuda|libcudart|mca_\w+)\.so"
)


class Journal:
    """Saved at every change, so that after a crash it tells what the rank was doing."""

    def __init__(self, folder: str) -> None:
        # Not named for the rank: under a launcher that does not fit, every process is rank 0.
        self._path = Path(folder, f"{uuid.uuid4().hex}.json")
        self._facts: dict[str, Any] = {}
        self.record(
            host=socket.gethostname(), rank=_first_number("OMPI_COMM_WORLD_RANK", "SLURM_PROCID")
        )

    def record(self, **facts: Any) -> None:
        self._facts.update(facts)
        draft = self._path.with_suffix(".part")
        draft.write_text(json.dumps(self._facts))
        draft.replace(self._path)

    def append(self, key: str, item: Any) -> None:
        self.record(**{key: [*self._facts.get(key, []), item]})


def local_rank() -> int:
    """Known before MPI starts. mpirun's variable comes first: it makes one Slurm task a node."""
    return _first_number("OMPI_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID")


def _first_number(*variables: str) -> int:
    return next((int(os.environ[name]) for name in variables if name in os.environ), 0)


def libraries_in(memory_map: str) -> dict[str, str]:
    """The files of MPI, PMIx, UCX and CUDA in a /proc/PID/maps, by their names before `.so`."""
    found = {}
    for line in memory_map.splitlines():
        path = "".join(line.split(maxsplit=5)[5:])
        if match := _OF_INTEREST.match(path.rpartition("/")[2]):
            found[match[1]] = path
    return found


def loaded_libraries() -> dict[str, str]:
    return libraries_in(os.fsdecode(Path("/proc/self/maps").read_bytes()))
