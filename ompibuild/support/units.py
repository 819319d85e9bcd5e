"""Sizes, rates, times and counts as text."""

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30


def rounded_size(size: float) -> str:
    """A size in binary units, such as 4 MiB."""
    for unit, factor in (("GiB", GIB), ("MiB", MIB), ("KiB", KIB)):
        if size >= factor:
            return f"{size / factor:.4g} {unit}"
    return f"{size:g} B"


def rate_text(bytes_per_second: float) -> str:
    """A rate in decimal units, as networks and GPUs are rated, such as 742 GB/s."""
    for unit, factor in (("TB/s", 1e12), ("GB/s", 1e9), ("MB/s", 1e6), ("kB/s", 1e3)):
        if bytes_per_second >= 0.9995 * factor:
            return f"{bytes_per_second / factor:.3g} {unit}"
    return f"{bytes_per_second:.3g} B/s"


def duration_text(seconds: float) -> str:
    """A time from microseconds to hours, such as 1.25 ms."""
    for unit, factor in (("us", 1e-6), ("ms", 1e-3), ("s", 1)):
        if seconds < 999.5 * factor:
            return f"{seconds / factor:.3g} {unit}"
    return f"{seconds:,.0f} s"


def exact_size(size: int) -> str:
    """A message's size, in the largest unit that loses no byte."""
    for unit, shift in (("MiB", 20), ("KiB", 10)):
        if size % (1 << shift) == 0:
            return f"{size >> shift} {unit}"
    return f"{size} B"


def free_space(size: int) -> str:
    return f"{size / GIB:.1f} GiB" if size >= GIB else f"{size // MIB} MiB"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)
