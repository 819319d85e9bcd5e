"""Why the messages of a pair of ranks passed through the host, and whether they had to."""

from dataclasses import dataclass
from typing import Literal

from ompibuild.checks.gpu.hardware import RankHardware
from ompibuild.machine.gpu_links import nvlinks_between, peer_access
from ompibuild.machine.gpudirect import SET_UP_GPUDIRECT, gpudirect_of, is_connectx
from ompibuild.openmpi.transports import IPC_SWITCH, leaves_out, leaves_out_cuda_ipc, switches_off
from ompibuild.probing.paths import STAGED, UCX, Transports

_SHOW_ALL_GPUS = (
    "ask Slurm for --gpus-per-node, without --gpus-per-task or --gpu-bind; give a container all "
    "the job's GPUs"
)


@dataclass(frozen=True)
class Cause:
    """A `fault` can be mended. A `limit` is the hardware's."""

    kind: Literal["fault", "limit", "unknown"]
    text: str
    fix: str = ""


NOT_KNOWN = Cause("unknown", "whether the hardware allows better is not known")


def _setting(rank: RankHardware, name: str) -> str:
    return rank.sees.variables.get(name, "")


def _switched_off(rank: RankHardware, name: str) -> str:
    value = _setting(rank, name)
    return f"{name}={value}" if switches_off(value) else ""


def _without_cuda_ipc(rank: RankHardware) -> bool:
    return leaves_out_cuda_ipc(_setting(rank, "UCX_TLS"))


def _peer_access(one: RankHardware, other: RankHardware) -> bool | None:
    """CUDA's word comes first: it is what Open MPI and UCX act on."""
    for asking, asked in ((one, other), (other, one)):
        if asking.sees.cuda and asked.bus in asking.sees.cuda.peers:
            return asking.sees.cuda.peers[asked.bus]
    return peer_access(one.gpu, other.gpu) if one.gpu and other.gpu else None


def _limit_inside_host(one: RankHardware, other: RankHardware) -> str:
    instances = {rank.sees.cuda.own_uuid if rank.sees.cuda else "" for rank in (one, other)}
    one_instance = one.bus == other.bus and len(instances) == 1 and all(instances)
    if any(rank.gpu and rank.gpu.mig for rank in (one, other)) and not one_instance:
        return "MIG has no CUDA IPC between GPU instances"
    if one.bus != other.bus and _peer_access(one, other) is False:
        return "the GPUs have no peer access"
    return ""


def _allowed_inside_host(one: RankHardware, other: RankHardware) -> str:
    """What the pair could have used, or nothing where that is not known."""
    if not (one.gpu and other.gpu):
        return ""
    if one.bus == other.bus:
        return "CUDA IPC on their one GPU"
    if nvlinks_between(one.gpu, other.gpu):
        return "NVLink"
    return "peer access over PCIe" if _peer_access(one, other) else ""


def _setting_against_ipc(rank: RankHardware, path: Transports, *, one_gpu: bool) -> tuple[str, str]:
    if path.path == UCX:
        if _without_cuda_ipc(rank):
            cause = f"UCX_TLS={_setting(rank, 'UCX_TLS')} leaves out cuda_ipc"
            return cause, "unset UCX_TLS"
        return "", ""
    if leaves_out(btls := _setting(rank, "OMPI_MCA_btl"), "smcuda"):
        return f"OMPI_MCA_btl={btls} leaves out smcuda", "unset OMPI_MCA_btl"
    for name in (IPC_SWITCH, *[f"{IPC_SWITCH}_same_gpu"] * one_gpu):
        if off := _switched_off(rank, name):
            return f"{off} switches CUDA IPC off", f"unset {name}"
    return "", ""


def _hidden(rank: RankHardware, peer: RankHardware) -> tuple[str, str]:
    if not (rank.sees.cuda and peer.bus) or peer.bus in rank.sees.cuda.buses:
        return "", ""
    # NVML ignores CUDA_VISIBLE_DEVICES, but not a cgroup. Slurm sets both.
    if rank.sees.gpus and not rank.sees.gpu(peer.bus):
        return "a cgroup or a container hides the ranks' GPUs from each other", _SHOW_ALL_GPUS
    if _setting(rank, "CUDA_VISIBLE_DEVICES"):
        fix = "give every rank the same CUDA_VISIBLE_DEVICES, and let it choose by its local rank"
        return "CUDA_VISIBLE_DEVICES hides the ranks' GPUs from each other", fix
    return "", ""


def cause_inside_host(one: RankHardware, other: RankHardware, path: Transports) -> Cause | None:
    """None where the messages were not staged, or nothing says that they were."""
    if path.path == UCX:
        by_setting = _without_cuda_ipc(one) or _without_cuda_ipc(other)
        staged = "cuda_ipc" not in path.ucx if path.ucx else by_setting
    else:
        staged = path.path == STAGED
    if not staged:
        return None
    if limit := _limit_inside_host(one, other):
        return Cause("limit", limit)
    suspects = (
        *(_setting_against_ipc(rank, path, one_gpu=one.bus == other.bus) for rank in (one, other)),
        _hidden(one, other),
        _hidden(other, one),
    )
    cause, fix = next((suspect for suspect in suspects if suspect[0]), ("", ""))
    if not (allowed := _allowed_inside_host(one, other)):
        return Cause("unknown", f"{cause}; {NOT_KNOWN.text}", fix) if cause else NOT_KNOWN
    if not cause:
        cause = "no variable explains it"
        fix = (
            "see that `ucx_info -d` lists cuda_ipc, and that no ucx.conf sets UCX_TLS"
            if path.path == UCX
            else "see that no mca-params.conf sets btl or btl_smcuda_use_cuda_ipc"
        )
    return Cause("fault", f"the hardware allows {allowed}, but {cause}", fix)


def cause_between_hosts(rank: RankHardware, path: Transports, to_ucx: str) -> Cause | None:
    """What keeps one end of a link from GPUDirect RDMA."""
    if path.path not in (UCX, STAGED) or "cuda_ipc" in path.ucx:  # NVLink can join hosts too
        return None
    gpudirect = gpudirect_of(rank.sees)
    if gpudirect.state == "impossible":
        return Cause("limit", str(gpudirect))
    if gpudirect.state == "missing":
        return Cause("fault", f"there are RDMA cards, but {gpudirect.reason}", SET_UP_GPUDIRECT)
    over_tcp = set(path.ucx) == {"tcp"}
    # EFA is libfabric's to drive, so that what follows would be the wrong advice.
    if gpudirect.state == "unknown" or not any(map(is_connectx, rank.sees.cards or ())):
        return NOT_KNOWN if over_tcp or path.path == STAGED else None
    lead = "the hardware allows GPUDirect RDMA, but"
    if path.path == STAGED:
        return Cause("fault", f"{lead} pml ob1 does not use it", to_ucx or "use UCX")
    switches = ["UCX_IB_GPU_DIRECT_RDMA", *["UCX_CUDA_COPY_DMABUF"] * (not rank.sees.peermem)]
    for name in switches:
        if off := _switched_off(rank, name):
            return Cause("fault", f"{lead} {off} switches it off", f"unset {name}")
    if not over_tcp:
        return None
    if chosen := [name for name in ("UCX_TLS", "UCX_NET_DEVICES") if _setting(rank, name)]:
        under = " ".join(f"{name}={_setting(rank, name)}" for name in chosen)
        return Cause("fault", f"{lead} UCX took TCP under {under}", f"unset {' '.join(chosen)}")
    return Cause("fault", f"{lead} UCX took TCP", "see that `ucx_info -d` lists the RDMA cards")
