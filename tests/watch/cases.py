"""The planted programs, what each must be found to have, and how to run one."""

import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from ompibuild.openmpi.layout import tool_of

PLANTED = Path(__file__).with_name("planted")
OB1 = "--mca pml ob1"
STAGED = "was staged through host memory, because"


@dataclass(frozen=True)
class Case:
    """`says` is a pattern for the detail and the fix. The flags are for `run`."""

    file: str
    id: str
    says: str
    flags: str = ""
    mended_flags: str = ""
    hangs: bool = False

    @property
    def site(self):
        lines = (PLANTED / self.file).read_text().splitlines()
        marked = (number for number, line in enumerate(lines, 1) if line.endswith(" FAULT"))
        return next((f"{self.file}:{number}" for number in marked), "")


_CASES = [
    Case("early_send.cu", "missing-sync", "MPI_Send was given, on rank 0 .*cudaStreamSynchronize"),
    Case("early_allreduce.cu", "missing-sync", "MPI_Allreduce was given, on ranks 0-1"),
    Case("early_receive.cu", "missing-sync", "MPI_Irecv was to fill"),
    Case("early_pinned.cu", "missing-sync", "MPI_Bcast was given, on rank 0"),
    Case("early_start.cu", "missing-sync", "MPI_Startall was given.*seen 4 times"),
    Case("early_reuse.cu", "missing-sync", "MPI_Isend before the wait"),
    Case("wide_interior.cu", "missing-sync", "MPI_Sendrecv was given"),
    Case("early_alltoallv.cu", "missing-sync", "MPI_Ialltoallv was given"),
    Case("after_capture.cu", "missing-sync", "MPI_Bcast was given"),
    Case("both_send.cu", "stuck", "cycle.*0 -> 1 -> 0.*rank 1: in MPI_Send.*Sendrecv", hangs=True),
    Case("lonely_allreduce.cu", "stuck", "0 -> 1 -> 0.*rank 1: in MPI_Barrier.*order", hangs=True),
    Case("bad_pointer.cu", "stuck", "Rank 1 died first, in MPI_Send.*rank 0: in MPI_Recv"),
    Case("uneven_work.cu", "imbalance", "for rank 1 on .* in MPI_Allreduce"),
    Case(
        "many_threads.cu",
        "few-cores",
        "busy threads on [12] core.*--bind-to none",
        "--bind-to core",
    ),
    Case("large_exchange.cu", "slow-path", f"{STAGED} UCX_TLS=", "-x UCX_TLS=self,sm,cuda_copy"),
    Case("own_operator.cu", "slow-path", f"{STAGED} MPI applies this operator on the CPU"),
    Case("large_arrays.cu", "slow-path", "do not fit its IPC cache.*UCX_CUDA_IPC_CACHE_MAX_SIZE"),
    Case("many_turns.cu", "shared-gpu", "ranks 0-1 share the GPU.*--mps", mended_flags="--mps"),
    Case("first_gpu.cu", "shared-gpu", "ranks 0-1 share the GPU 0000:00:00.0, while no rank uses"),
    Case("stock_iallreduce.cu", "known-fault", "MPI_Iallreduce .* reductions crash on GPU buffers"),
    Case("cupy_early_send.py", "missing-sync", r"MPI_Send was given.*stream.synchronize\(\)"),
    Case("cupy_wrong_stream.py", "missing-sync", "MPI_Iallreduce was given"),
    Case("cupy_early_gather.py", "missing-sync", "MPI_Allgather was to fill"),
    Case("cupy_wrong_tag.py", "stuck", r"0 -> 1 -> 0.*\(tag 2\).*tags match", hangs=True),
    Case("cupy_uneven_kernels.py", "imbalance", "for rank 1 on .* in MPI_Bcast"),
    Case("cupy_new_buffers.py", "slow-path", "the buffers are new for most messages"),
    Case("cupy_large_exchange.py", "slow-path", "no CUDA context", f"--no-context {OB1}", OB1),
]
CASES = {case.file.partition(".")[0]: case for case in _CASES}


def program_of(case, prefix, folder, nvcc=None):
    """Its command. Without `nvcc`, it is built for the stand-in driver."""
    source, program = PLANTED / case.file, folder / case.file.partition(".")[0]
    if source.suffix == ".py":
        return [sys.executable, source]
    mpicxx = tool_of(prefix, "mpicxx")
    compiler = [nvcc, "-arch=native", "-ccbin", mpicxx] if nvcc else [mpicxx, "-pthread", "-xc++"]
    argv = [*compiler, "-g", "-DOMPI_SKIP_MPICXX", source, "-ldl", "-o", program]
    subprocess.run(argv, check=True, env=os.environ)
    return [program]


def saved_summary(folder):
    return json.loads((folder / "logs/latest/watch.json").read_text())


def check_fault(case, findings):
    """The one finding, at the marked line. A crash of a known fault is a second."""
    found = [each for each in findings if (case.id, each["id"]) != ("known-fault", "stuck")]
    assert [(each["id"], each["site"]) for each in found] == [(case.id, case.site)], findings
    assert re.search(case.says, f"{found[0]['detail']} {found[0]['fix']}", re.DOTALL), found
