"""Compare version numbers as vendors write them."""

import re


def numbers(version: str) -> tuple[int, ...]:
    """The numbers in a version or a folder's name, so that 12.10 sorts after 12.9."""
    return tuple(int(part) for part in re.findall(r"[0-9]{1,9}", version))


def major(version: str) -> int:
    """0 where the version is unknown."""
    return (*numbers(version), 0)[0]


def cuda_release(encoded: int) -> str:
    """12.6 for 12060, which is how cuda.h and the driver spell it."""
    return f"{encoded // 1000}.{encoded % 1000 // 10}"
