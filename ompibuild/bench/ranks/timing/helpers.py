"""verify's rank helpers, under the name that they have in a rank."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ompibuild.checks.ranks.probes.journal import Journal, loaded_libraries
    from ompibuild.checks.ranks.probes.memory import GpuMemory, HostMemory, noise
else:
    from probes.journal import Journal, loaded_libraries
    from probes.memory import GpuMemory, HostMemory, noise

__all__ = ["GpuMemory", "HostMemory", "Journal", "loaded_libraries", "noise"]
