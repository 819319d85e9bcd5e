"""Read TOML: the package's own tables of knowledge, and users' settings."""

import sys
from pathlib import Path
from typing import Any

from ompibuild.files import decode_saved

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def read_toml(path: Path) -> dict[str, Any]:
    """Raises OSError, or ValueError for a file that is not TOML."""
    return tomllib.loads(decode_saved(path.read_bytes()))
