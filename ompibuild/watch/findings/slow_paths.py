"""slow-path: a call that is far slower than its bytes need.

A call's time includes its wait for other ranks. So a finding rests on what the driver was seen to
do inside it, or else on the quickest of the calls that all ranks made together.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from ompibuild.openmpi.transports import IPC_SWITCH, leaves_out, leaves_out_cuda_ipc, switches_off
from ompibuild.records.rank_watch import NANOSECOND, Kind, Trait
from ompibuild.records.watch_summary import WatchFinding
from ompibuild.support.units import MIB, duration_text, rate_text, rounded_size
from ompibuild.watch.findings.placement import TURN_SECONDS, ranks_by_gpu
from ompibuild.watch.job import CallSite, Job

_LEAST_SECONDS, _LEAST_SHARE = 0.05, 0.05  # of a rank's time
# Smaller messages go through the host on purpose, and this rate is as good as PCIe gives.
_LEAST_STAGED_BYTES, _GOOD_RATE = MIB, 10e9
_MANY_COPIES, _SMALL_COPY_BYTES = 64, 4096
_MANY_MAPPINGS, _MAPPING_SHARE = 20, 0.1
# With no cause in sight, a call must take ten times as long as on a poor machine.
_SLOWER_BY, _LATENCY, _RATE_IN_HOST, _RATE_BETWEEN_HOSTS = 10, 50e-6, 2e9, 1e8
_VERIFY = "run `ompibuild verify` on these nodes, in this job's environment, and follow"
_IPC_SWITCHES = (IPC_SWITCH, f"{IPC_SWITCH}_same_gpu")


class _Cause(NamedTuple):
    text: str
    fix: str


def slow_paths(job: Job, *, crowded: bool) -> Iterator[WatchFinding]:
    """Where ranks wait for a core, time alone says nothing of a call."""
    least = max(_LEAST_SECONDS, _LEAST_SHARE * job.seconds)
    for call in job.calls:
        sums, seconds = call.sums, call.seconds / len(call.ranks)
        if seconds < least or not (sums.bytes and sums.calls):
            continue
        seen = call.on_gpu and (_in_pieces(call) or _staged(call, job) or _mapped_anew(call))
        if cause := seen or (not crowded and _slow_at_best(call, job)):
            detail = (
                f"{call.call} took {duration_text(call.seconds / sums.calls)} a call for "
                f"{rounded_size(round(sums.bytes / sums.calls))} of {call.memory} memory "
                f"({rate_text(sums.bytes / call.seconds)}), and {seconds:.2g} s of "
                f"{job.seconds:.2g} s in all. {cause.text}."
            )
            yield WatchFinding("slow-path", "warn", detail, call.site, cause.fix)


def _in_pieces(call: CallSite) -> _Cause | None:
    copies, each = call.sums.copies, call.sums.copies // max(call.sums.messages, 1)
    if each < _MANY_COPIES or call.sums.bytes >= _SMALL_COPY_BYTES * copies or call.contiguous:
        return None
    return _Cause(
        f"Its datatype has gaps, and MPI made {each:,} small copies of each message",
        "pack the data with a kernel and send one block; or run `ompibuild verify`, which prints "
        "how to get an install that copies such types at once",
    )


def _staged(call: CallSite, job: Job) -> _Cause | None:
    sums = call.sums
    is_large = sums.bytes >= _LEAST_STAGED_BYTES * sums.messages
    if not is_large or sums.staged_bytes < sums.bytes / 2 or sums.bytes > _GOOD_RATE * call.seconds:
        return None
    why, fix = _why_staged(call, job)
    return _Cause(f"Its data was staged through host memory{', because ' * bool(why)}{why}", fix)


def _why_staged(call: CallSite, job: Job) -> _Cause:
    if call.has(Trait.HOST_OPERATOR):
        fix = "use a built-in operator such as MPI_SUM or MPI_MAX, or reduce with your own kernel"
        return _Cause("MPI applies this operator on the CPU", fix)
    if call.has(Trait.MIXED_MEMORY) or _meets_host_buffers(call, job):
        fix = "put both buffers on the GPU, or the host's in pinned memory (cudaMallocHost)"
        return _Cause("the other buffer is in host memory", fix)
    if setting := _setting_against_ipc(call):
        return setting
    if call.memory != "device":
        kind = {"pool": "a stream-ordered pool", "vmm": "VMM"}.get(call.memory, "managed memory")
        fix = "give MPI buffers from cudaMalloc; in PyTorch, leave expandable_segments off"
        return _Cause(f"this MPI has no direct path for buffers from {kind}", fix)
    if any(rank.pml == "ob1" and not rank.context_at_init for rank in call.ranks):
        fix = "start the job with `ompibuild run`, or call cudaFree(0) before MPI_Init"
        return _Cause("there was no CUDA context when MPI started", fix)
    if len(job.hosts) > 1:
        return _Cause("GPUDirect RDMA was not used between the nodes", f"{_VERIFY} `gpu-path`")
    return _Cause("", f"{_VERIFY} `gpu-path` and `speed`")


def _meets_host_buffers(call: CallSite, job: Job) -> bool:
    """Whether messages of just this size also have host buffers."""
    size = call.sums.bytes // max(call.sums.messages, 1)
    return any(
        other.sums.bytes == size * other.sums.messages
        for other in job.calls
        if other.memory in ("host", "pinned") and other.sums.messages
    )


def _setting_against_ipc(call: CallSite) -> _Cause | None:
    for rank in call.ranks:
        if rank.pml == "ucx":
            against = ["UCX_TLS"] * leaves_out_cuda_ipc(rank.settings.get("UCX_TLS", ""))
        else:
            against = [name for name in _IPC_SWITCHES if switches_off(rank.settings.get(name, ""))]
            against += ["OMPI_MCA_btl"] * leaves_out(
                rank.settings.get("OMPI_MCA_btl", ""), "smcuda"
            )
        for name in against:
            return _Cause(f"{name}={rank.settings[name]} switches CUDA IPC off", f"unset {name}")
    return None


def _mapped_anew(call: CallSite) -> _Cause | None:
    sums = call.sums
    is_usual = sums.mappings >= max(_MANY_MAPPINGS, sums.messages / 4)
    if not is_usual or sums.mapping_time < _MAPPING_SHARE * sums.time:
        return None
    seen = f"MPI mapped a peer's GPU memory {sums.mappings:,} times"
    if sums.mapped_again < sums.mappings / 2:
        fix = "allocate the buffers once, and use them again"
        return _Cause(f"{seen}, because the buffers are new for most messages", fix)
    if switches_off(value := call.ranks[0].settings.get("UCX_CUDA_IPC_CACHE", "")):
        why = f"UCX_CUDA_IPC_CACHE={value} switches its IPC cache off"
        return _Cause(f"{seen}, because {why}", "unset UCX_CUDA_IPC_CACHE")
    return _Cause(
        f"{seen}, because the buffers' whole allocations do not fit its IPC cache",
        "raise the limit above the sum of those allocations, as in: "
        "export UCX_CUDA_IPC_CACHE_MAX_SIZE=16G",
    )


def _slow_at_best(call: CallSite, job: Job) -> _Cause | None:
    together = call.sums.kind in (Kind.EXCHANGE, Kind.COLLECTIVE)
    if not together or call.has(Trait.NON_BLOCKING) or len(call.ranks) < job.size:
        return None
    sharers = max(map(len, ranks_by_gpu(job.ranks).values()), default=0) * call.on_gpu
    rate = _RATE_BETWEEN_HOSTS if len(job.hosts) > 1 else _RATE_IN_HOST
    steps = max(math.log2(job.size), 1)

    def slowness(time: int, size: int) -> float:
        return time * NANOSECOND / (steps * (_LATENCY + sharers * TURN_SECONDS + size / rate))

    ended = [entry for _, entry in call.entries if entry.calls]
    best = min(ended, key=lambda entry: slowness(entry.quickest_time, entry.quickest_bytes))
    # A first call also sets up connections.
    if best.calls < 2 or slowness(best.quickest_time, best.quickest_bytes) < _SLOWER_BY:
        return None
    text = f"Even the quickest took {duration_text(best.quickest_time * NANOSECOND)}"
    if call.has(Trait.HOST_OPERATOR):
        return _Cause(f"{text}, with an operator of your own", "profile that operator")
    if settings := call.ranks[0].settings:
        listed = " ".join(map("=".join, settings.items()))
        return _Cause(f"{text}, under {listed}", f"try it without: unset {' '.join(settings)}")
    if not call.contiguous:
        return _Cause(f"{text}, with a datatype that has gaps", "pack the data, and send one block")
    return _Cause(text, f"{_VERIFY} its warnings")
