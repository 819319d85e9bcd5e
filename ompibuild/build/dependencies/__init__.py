"""The libraries that Open MPI can be built against. Each has a module here, and a row below."""

from collections.abc import Callable
from dataclasses import dataclass

from ompibuild.build.dependencies import ofi, pmix, ucc, ucx
from ompibuild.build.dependency import Choosing, Dependency


@dataclass(frozen=True)
class DependencyFlag:
    """install's --NAME, which takes a folder or one of `words`."""

    name: str
    words: tuple[str, ...]
    help: str
    choose: Callable[[Choosing], Dependency | None]


# In the order of choosing.
FLAGS = (
    DependencyFlag(
        "ucx",
        ("auto", "build", "prebuilt", "no"),
        "a CUDA-aware UCX; auto is the site's, if any (default: the site's, else prebuilt)",
        ucx.choose,
    ),
    DependencyFlag(
        "ucc",
        ("auto", "prebuilt", "no"),
        "UCC for reductions, which breaks some correct programs (default: no)",
        ucc.choose,
    ),
    DependencyFlag(
        "ofi",
        ("auto", "no"),
        "the site's libfabric (default: auto on EFA, Slingshot and Omni-Path)",
        ofi.choose,
    ),
    DependencyFlag("pmix", (), "the site's PMIx (default: the bundled one)", pmix.choose),
)
