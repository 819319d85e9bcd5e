"""The profiles of profiles.toml, and which of them an install can have."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from ompibuild.records.manifest import BUNDLED
from ompibuild.support.saved import table_beside

UNFORCED = "open-mpi"


@dataclass(frozen=True)
class Profile:
    name: str
    title: str
    needs: frozenset[str]
    pml: str
    mca: dict[str, str]
    ucc: dict[str, str]

    def variables(self) -> dict[str, str]:
        """The environment under which ranks run as if the prefix's files held this profile."""
        mca = table_beside(__file__, "profiles.toml")["neutral"] | self.mca
        return {f"OMPI_MCA_{name}": value for name, value in mca.items()} | self.ucc

    def demands(self) -> dict[str, str]:
        """The settings without which it would be another profile."""
        pml = {"pml": self.pml} if self.pml else {}
        return {"coll_ucc_enable": "0", **pml, **self.mca, **self.ucc}


def ucc_mends() -> dict[str, str]:
    """The settings without which UCC hangs where ranks mix host and GPU memory."""
    return dict(table_beside(__file__, "profiles.toml")["ucc_mends"])


def all_profiles() -> dict[str, Profile]:
    table, profiles = table_beside(__file__, "profiles.toml"), {}
    for name, row in table["profiles"].items():
        groups = (table["groups"][group] for group in row.get("mca", ()))
        mca = {key: value for group in groups for key, value in group.items()}
        needs = frozenset(row.get("needs", ()))
        ucc = row["ucc"] | ucc_mends() if "ucc" in row else {}
        profiles[name] = Profile(name, row["title"], needs, row.get("pml", ""), mca, ucc)
    return profiles


def profiles_for(dependencies: Mapping[str, str]) -> list[Profile]:
    own_ucc = dependencies.get("ucc") == BUNDLED
    has = {*dependencies, "own-ucc"} if own_ucc else set(dependencies)
    possible = (profile for profile in all_profiles().values() if profile.needs <= has)
    return [profile if own_ucc else replace(profile, ucc={}) for profile in possible]


def default_profile(dependencies: Mapping[str, str], *, other_network: bool) -> Profile:
    """UCX is not forced on a machine, or on a build, that is meant for libfabric."""
    unforced = other_network or "ofi" in dependencies
    return all_profiles()[UNFORCED] if unforced else profiles_for(dependencies)[0]
