"""An install's known faults, as the lines that ranks/watch/known_faults.c reads."""

from collections.abc import Collection

from ompibuild.openmpi.calls import CallFault, Route, call_faults, is_one_sided
from ompibuild.records.call_result import CallResult
from ompibuild.records.rank_watch import MEMORIES, Trait
from ompibuild.watch.wrappers import watched_calls

FAULTS_FILE = "known-faults.tsv"
# Those of verify's variants that a rank can tell from its own arguments.
_VARIANTS = {
    "": 0,
    "in-place": Trait.IN_PLACE,
    "holes": Trait.LEADING_HOLE,
    "MPI_BOTTOM": Trait.FROM_BOTTOM,
    "into a GPU buffer": Trait.INTO_GPU,
    "attached GPU buffer": Trait.ATTACHED_GPU_BUFFER,
    "REAL16": Trait.REAL16,
}
_AS_IN_VERIFY = {"": "host", "pinned": "host"}
_ROUTES: tuple[Route, ...] = ("ucx", "no-ucx")
_MEND = (
    "avoid this use of the call, or run `ompibuild verify`, which prints how to mend the install"
)
_NO_CUDA = (
    "this Open MPI has no CUDA support, so it takes a GPU buffer for host memory",
    "run `ompibuild verify`, which says why; `ompibuild install` builds one that has it",
)


def known_faults_text(version: str, patches: Collection[str]) -> str:
    """It names no path, so it stays true when the install is moved."""
    names = [call.name for call in watched_calls()]
    lines = (
        line
        for route in _ROUTES
        for fault in call_faults(version, route, patches)
        for name in names
        if fault.is_in(name) and (line := _line(fault, name, route, version))
    )
    on_gpu = sum(1 << MEMORIES.index(each) for each in ("device", "pool", "vmm"))
    return "".join([_joined("*", on_gpu, 0, "no-cuda", *_NO_CUDA), *dict.fromkeys(lines)])


def _line(fault: CallFault, name: str, route: Route, version: str) -> str:
    def fits(variant: str, memory: str) -> bool:
        cell = CallResult(name, variant, _AS_IN_VERIFY.get(memory, memory), 2, "skip")
        return fault.covers(cell)

    variant = next((each for each in _VARIANTS if fits(each, fault.memory[0])), None)
    if variant is None:
        return ""
    # The data of a buffered send may be anywhere; it is the attached buffer that counts.
    anywhere = _VARIANTS[variant] == Trait.ATTACHED_GPU_BUFFER
    memories = sum(1 << bit for bit, each in enumerate(MEMORIES) if anywhere or fits(variant, each))
    condition: str = route if fault.routes else "always"
    if condition == "no-ucx" and is_one_sided(name):  # Windows use UCX under any pml.
        condition = "no-libucp"
    words = f"in this Open MPI {version}, {fault.problem}", fault.way_round or _MEND
    return _joined(name, memories, int(_VARIANTS[variant]), condition, *words)


def _joined(*fields: object) -> str:
    return "\t".join(map(str, fields)) + "\n"
