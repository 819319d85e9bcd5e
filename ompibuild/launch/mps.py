"""NVIDIA's Multi-Process Service, under which ranks on one GPU stop taking turns on it."""

import os
import re
import socket
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from ompibuild.errors import MissingError, OmpibuildError, UsageError
from ompibuild.events import Reporter
from ompibuild.launch.launchers import Launch
from ompibuild.machine.driver import find_driver
from ompibuild.records.check import Check
from ompibuild.support import process
from ompibuild.support.files import text_or_empty

CONTROL = "nvidia-cuda-mps-control"
_PIPES, _LOGS = "CUDA_MPS_PIPE_DIRECTORY", "CUDA_MPS_LOG_DIRECTORY"
_ANSWER_SECONDS = 5
_STAGE_MAX = "accelerator_cuda_stage_max"
# The daemon leaves our session, so only its own `quit` ends it and the server that it starts.
_KEEPER = f"""
if "$0" -d </dev/null >"${_LOGS}/start.log" 2>&1; then started=yes; fi
trap '' HUP INT TERM PIPE
echo "$started"
read -r line
if [ "$started" ]; then echo 'quit -t 5' | "$0" >/dev/null; fi
rm -rf "${_PIPES}"
"""


def mps_settings(
    prefix: Path, env: Mapping[str, str], launcher_words: Iterable[str] = ()
) -> dict[str, str]:
    """What our patches choose under MPS, which they can detect only from CUDA 12.3's driver on."""
    variable = f"OMPI_MCA_{_STAGE_MAX}"
    files = [
        prefix / "etc/openmpi-mca-params.conf",
        Path(env.get("HOME", "/"), ".openmpi/mca-params.conf"),
    ]
    # A variable would win over the user's line in a file.
    in_file = any(re.search(rf"(?m)^\s*{_STAGE_MAX}\s*=", text_or_empty(file)) for file in files)
    if variable in env or in_file or any(_STAGE_MAX in word for word in launcher_words):
        return {}
    return {variable: "16384"}


def with_mps_by_hand(commands: list[str], settings: Mapping[str, str]) -> list[str]:
    """A dry run's commands, between those that start and end a private daemon."""
    start = [f'export {_PIPES}="$(mktemp -d)"', f'export {_LOGS}="${_PIPES}"', f"{CONTROL} -d"]
    exports = [f"export {name}={value}" for name, value in settings.items()]
    return [*start, *exports, *commands, f"echo quit | {CONTROL}"]


def _ask(question: str, env: Mapping[str, str]) -> list[int] | None:
    """The process ids in the daemon's answer, or None if no daemon answers."""
    argv = ["/bin/sh", "-c", 'echo "$1" | "$0"', CONTROL, question]
    answer = process.run(argv, env=env, timeout=_ANSWER_SECONDS)
    lines = answer.output.split("\n")
    return [int(line) for line in lines if line.strip().isdecimal()] if answer.ok else None


def _descends_from_us(pid: int) -> bool:
    while pid > 1 and pid != os.getpid():
        fields = text_or_empty(Path(f"/proc/{pid}/stat")).rpartition(")")[2].split()
        pid = int(fields[1]) if fields else 0
    return pid == os.getpid()


class ClientWatch:
    """Which of our ranks the daemon serves. One that cannot reach it goes on without a word."""

    def __init__(self, env: Mapping[str, str], ranks: int, *, our_children: bool = True) -> None:
        self._env, self._ranks = env, ranks
        self._is_ours = _descends_from_us if our_children else None  # srun's are slurmd's
        self._seen: set[int] = set()
        self._started = self._next_look = time.monotonic()

    def look(self) -> None:
        """Call this often. It asks less and less, and not at all once every rank was seen."""
        now = time.monotonic()
        if len(self._seen) < self._ranks and now >= self._next_look:
            for server in _ask("get_server_list", self._env) or ():
                clients = _ask(f"get_client_list {server}", self._env) or ()
                self._seen.update(filter(self._is_ours, clients))
            self._next_look = now + min((now - self._started) / 50, 10)

    @contextmanager
    def in_background(self) -> Iterator[None]:
        done = threading.Event()

        def keep_looking() -> None:
            while not done.wait(0.05):
                self.look()

        with ThreadPoolExecutor(1) as pool:
            pool.submit(keep_looking)
            try:
                yield
            finally:
                done.set()

    def check(self) -> Check:
        if len(self._seen) >= self._ranks:
            return Check("mps", "pass", f"the MPS server listed all {self._ranks} ranks as clients")
        logs = self._env.get(_LOGS)
        said = text_or_empty(Path(logs, "server.log")).strip().splitlines()[-1:] if logs else []
        detail = f"the MPS server listed {len(self._seen)} of the {self._ranks} ranks as clients"
        fix = "a rank that never uses CUDA is none; else see nvidia-smi, or leave out --mps"
        return Check("mps", "warn", "; its log ends: ".join([detail, *said]), fix)


def _require_possible(launch: Launch, env: Mapping[str, str]) -> None:
    here = {"localhost", socket.gethostname(), socket.gethostname().partition(".")[0]}
    if launch.host_count(env) > 1 or not here.issuperset(launch.hosts):
        raise UsageError(
            "--mps serves ranks on this host only, and these would start on others",
            fix="keep the ranks on this host, or ask the admin for Slurm's --gres=mps",
        )
    if not process.which(CONTROL, env):
        raise MissingError(
            f"--mps needs {CONTROL}, which is not on PATH",
            fix="it comes with the driver (nvidia-compute-utils on Ubuntu); or leave out --mps",
        )
    if not ((driver := find_driver(env)) and driver.gpus):
        fix = "run this on the GPU's own node (in Slurm, from srun --pty bash), or leave out --mps"
        raise MissingError("--mps needs a GPU, and this host shows none", fix=fix)


@contextmanager
def mps_environment(
    launch: Launch, env: Mapping[str, str], reporter: Reporter, launcher_words: Iterable[str] = ()
) -> Iterator[Mapping[str, str]]:
    """The environment in which ranks reach a daemon: the site's, else one that ends with this."""
    _require_possible(launch, env)
    env = {**env, **mps_settings(launch.prefix, env, launcher_words)}
    if _ask("get_server_list", env) is not None:
        reporter.note("using the MPS daemon that already runs here")
        yield env
        return
    # Not TMPDIR: a socket's path has 107 bytes at most.
    folder = tempfile.mkdtemp(prefix="ompibuild-mps-", dir="/tmp")
    env = {**env, _PIPES: folder, _LOGS: folder}
    with process.running_beside(["/bin/sh", "-c", _KEEPER, CONTROL], env=env) as started:
        if not started:
            raise OmpibuildError(
                "the MPS daemon did not start",
                evidence=text_or_empty(Path(folder, "start.log")).splitlines()[-3:],
                fix="see whether nvidia-smi works, or leave out --mps",
            )
        reporter.note("started a private MPS daemon; a fatal GPU fault in one rank ends them all")
        yield {**env, **_renumbered_gpus(env)}


def _renumbered_gpus(env: Mapping[str, str]) -> dict[str, str]:
    """A client counts the daemon's GPUs from 0, whatever numbers the daemon was given."""
    named = env.get("CUDA_VISIBLE_DEVICES", "").split(",")
    if not all(name.strip().isdecimal() for name in named):
        return {}
    return {"CUDA_VISIBLE_DEVICES": ",".join(map(str, range(len(named))))}
