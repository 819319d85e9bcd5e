"""Put a checked tarball into the cache, and find it there again."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ompibuild.events import Reporter
from ompibuild.files import sha256_of
from ompibuild.source import releases, urls
from ompibuild.source.archive import BadArchiveError
from ompibuild.source.cache import DOWNLOADS, hold, read_note, slot, write_note, writing
from ompibuild.source.identify import version_of
from ompibuild.source.request import Source


@dataclass(frozen=True)
class Wanted:
    """A file to get. An empty `version` is read from the file.

    `key` names its place in the cache: its SHA-256 where that is known in advance.
    """

    name: str
    version: str
    sha256: str | None
    key: str

    def path(self, cache: Path) -> Path:
        return slot(cache / DOWNLOADS, self.key, self.name)


def cached(wanted: Wanted, cache: Path) -> Source | None:
    """The cache's copy, if it is whole. Writes nothing."""
    path, note = wanted.path(cache), read_note(cache, wanted.key)
    sha256 = wanted.sha256 or note.get("sha256")
    version = wanted.version or note.get("version")
    with suppress(OSError):
        if version and sha256_of(path) == sha256:
            return Source(wanted.name, version, sha256, note.get("origin", str(path)), path)
    return None


def first_cached(choices: Iterable[Wanted], cache: Path) -> Source | None:
    return next(filter(None, (cached(wanted, cache) for wanted in choices)), None)


def bring(
    wanted: Wanted,
    url: str,
    cache: Path,
    env: Mapping[str, str],
    reporter: Reporter,
    *,
    hasty: bool = False,
) -> Source:
    """Download into the cache. `hasty` gives up within seconds on a server that sends nothing."""
    # requests takes a tenth of a second to import, and a repeat install does not need it.
    from ompibuild.source import download

    path = wanted.path(cache)
    part = path.with_name(f"{path.name}.part")
    with writing(path, wanted.name, reporter):
        source = cached(wanted, cache)  # Another run may have brought it meanwhile.
        if not source:
            patience = download.HASTY if hasty else download.PATIENT
            sha256 = download.download(url, part, wanted.sha256, env, reporter, patience)
            version = wanted.version or _identified(part, wanted.name, sha256)
            source = Source(wanted.name, version, sha256, urls.shown(url), path)
            write_note(cache, wanted.key, sha256=sha256, version=version, origin=source.origin)
            part.replace(path)
            reporter.note(f"fetched {source.origin}")
        hold(path)
    return source


def _identified(part: Path, name: str, sha256: str) -> str:
    try:
        release = releases.with_hash(sha256)
        return release.version if release else version_of(part, name)
    except BadArchiveError:
        part.unlink()
        raise
