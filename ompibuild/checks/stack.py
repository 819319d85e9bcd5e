"""Whether what an install's profile names, UCX and perhaps UCC, carried its calls."""

import re
from collections.abc import Iterable

from ompibuild.checks.collectives import ucc_took_a_call
from ompibuild.openmpi.profiles import Profile
from ompibuild.records.check import Check

_UNREADABLE = re.compile(r"found duplicate '\w+' in config file|failed to parse config file.*")


def check_stack(profile: Profile, pml: str, outputs: Iterable[str], fix: str) -> Check:
    """`outputs` are those of the table's launches, in which UCC names each call that it takes."""
    text, idle = "\n".join(outputs), []
    if profile.pml == "ucx" and pml != "ucx":
        idle.append(f"UCX is idle, and pml {pml or 'unknown'} carries the messages")
    if "coll_ucc_enable" in profile.mca and not ucc_took_a_call(text):
        said = _UNREADABLE.search(text)
        idle.append("UCC took no reduction" + (f" (it says: {said[0].strip()})" if said else ""))
    if not idle:
        return Check("stack", "pass", f"the profile {profile.name} is in use: {profile.title}")
    return Check(
        "stack", "warn", f"the profile {profile.name} is not in use: {'; '.join(idle)}", fix
    )
