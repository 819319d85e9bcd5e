"""Read TOML: the package's own tables of knowledge, and users' settings."""

import sys
from pathlib import Path
from typing import Any

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def read_toml(path: Path) -> dict[str, Any]:
    """Raises OSError, or ValueError for a file that is not TOML."""
    # From bytes, so that a byte-order mark picks the encoding.
    raw = path.read_bytes()
    encoding = "utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    return tomllib.loads(raw.decode(encoding))
