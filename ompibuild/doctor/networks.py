"""The machine's networks, and the libraries that install would drive them with."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from ompibuild.machine.libfabric import Libfabric, find_libfabric, libfabric_check
from ompibuild.machine.networks import INFINIBAND, find_networks, libfabric_network
from ompibuild.machine.ucc import Ucc, find_ucc
from ompibuild.machine.ucx import Ucx, find_cuda_ucx
from ompibuild.records.check import Check
from ompibuild.source.packages import why_unfit_here


@dataclass(frozen=True)
class NetworkFacts:
    networks: list[str]
    needs_libfabric: str  # the network that does, if any
    ucx: Ucx | None
    ucc: Ucc | None
    libfabric: Libfabric | None

    def checks(self) -> Iterator[Check]:
        if self.networks:
            yield Check("network", "pass", ", ".join(self.networks))
        yield self._ucx_check()
        if self.ucc:
            yield Check("ucc", "pass", f"UCC {self.ucc.version} in {self.ucc.root}, with CUDA")
        elif self.ucx:
            yield Check("ucc", "skip", "no UCC with CUDA fits that UCX; only --ucc needs one")
        if self.needs_libfabric:
            yield libfabric_check(self.libfabric, self.needs_libfabric)

    @property
    def takes_prebuilt(self) -> bool:
        return not (self.ucx or self.needs_libfabric or why_unfit_here())

    def _ucx_check(self) -> Check:
        if ucx := self.ucx:
            return Check("ucx", "pass", f"UCX {ucx.version} in {ucx.root}, with CUDA and threads")
        if self.needs_libfabric:
            return Check("ucx", "skip", f"no UCX with CUDA; {self.needs_libfabric} needs none")
        if reason := why_unfit_here():
            detail = f"no UCX with CUDA, and the prebuilt packages will not do: {reason}"
            return Check("ucx", "warn", detail, "install with --ucx build, or --ucx DIR")
        if INFINIBAND in self.networks:
            detail = "this machine has InfiniBand, but no UCX with CUDA, threads and headers"
            fix = "install will take the prebuilt one; name the site's own with --ucx DIR"
            return Check("ucx", "warn", detail, fix)
        return Check("ucx", "skip", "no UCX with CUDA; install will take the prebuilt one")


def find_network_facts(env: Mapping[str, str], root: Path) -> NetworkFacts:
    ucx = find_cuda_ucx(env, root)
    ucc = find_ucc(ucx.root, ucx.libdir, env) if ucx else None
    libfabric = find_libfabric(env, root)
    return NetworkFacts(find_networks(root), libfabric_network(root), ucx, ucc, libfabric)
