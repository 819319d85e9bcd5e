"""A finished build as one file. The cache keeps builds in the same format.

A pack is a compressed tar: ompibuild-pack/pack.json first, then ompibuild-pack/files/.
"""

import io
import json
import lzma
import os
import tarfile
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Literal

from ompibuild.errors import UsageError
from ompibuild.events import Reporter
from ompibuild.limits import MAX_RECORD_BYTES
from ompibuild.prefix.needs import Needs, find_needs, require_met
from ompibuild.prefix.placing import changed_and_missing, digests, some_of
from ompibuild.prefix.relocate import Sites, check_fits, find_sites, with_other_prefix
from ompibuild.prefix.settings_files import SettingsFile, all_settings, read_if_text, settings_among
from ompibuild.prefix.stage import read_sites, settle
from ompibuild.prefix.unfinished import require_finished
from ompibuild.prefix.unrecorded import record_in_pack
from ompibuild.records.manifest import Build, SettingsRecord, read_manifest
from ompibuild.records.reader import parse_record
from ompibuild.source.archives.unpack import unpack
from ompibuild.source.request import plain_sha256
from ompibuild.support.files import (
    atomic_writer,
    remove_tree,
    sha256_of,
    sha256_of_text,
    write_text,
)

PACK_FORMAT = 1
_TOP = "ompibuild-pack"
_HEADER = "pack.json"
_UNREADABLE = (tarfile.TarError, lzma.LZMAError, zlib.error, EOFError, OSError, ValueError)
_REMAKE = "copy it again, or make a new one with `ompibuild pack`"


@dataclass(frozen=True)
class Pack:
    build: Build
    needs: Needs
    sites: Sites
    files: dict[str, str]
    path: Path = Path()
    settings: dict[str, SettingsRecord] = field(default_factory=dict)  # as in a manifest

    def edited(self) -> set[str]:
        """The settings files that its maker changed or made."""
        hashes = {name: sha256_of_text(record.default) for name, record in self.settings.items()}
        return {name for name, sha256 in hashes.items() if self.files.get(name) != sha256}


def write_pack(
    root: Path,
    build: Build,
    files: dict[str, str],
    path: Path,
    compression: Literal["gz", "xz"],
    settings: Mapping[str, SettingsRecord] | None = None,
) -> None:
    """`files` maps the names under `root` to their content ids. `settings` go in as plain files."""
    sites, settings = read_sites(root), settings or {}
    plain = {*settings_among(files), *settings}
    for name in plain | (sites.texts.keys() - files.keys()):
        sites.texts.pop(name, None)  # An edit shifts the places that hold the prefix.
    sites.texts.update(find_sites(root, Path(sites.now_at), names=plain).texts)
    header = {
        "format": PACK_FORMAT,
        "build": asdict(build),
        "needs": asdict(find_needs(root, files, build)),
        "sites": sites.to_json(),
        "files": files,
        "settings": {name: asdict(record) for name, record in settings.items()},
    }
    encoded = json.dumps(header).encode()
    with atomic_writer(path) as file:
        # Low levels: both take seconds, and the higher ones gain little on these files.
        if compression == "xz":
            archive = tarfile.open(fileobj=file, mode="w:xz", preset=2)  # noqa: SIM115
        else:
            archive = tarfile.open(fileobj=file, mode="w:gz", compresslevel=1)  # noqa: SIM115
        with archive:
            first = tarfile.TarInfo(f"{_TOP}/{_HEADER}")
            first.size = len(encoded)
            archive.addfile(first, io.BytesIO(encoded))
            for name in files:
                source = (root / name).resolve() if name in plain else root / name
                archive.add(source, f"{_TOP}/files/{name}", recursive=False, filter=_ownerless)


def _ownerless(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    member.mtime = int(member.mtime)  # a fraction would cost each file an extra header
    return member


def read_pack(path: Path) -> Pack:
    """Reads only the header."""
    if not path.is_file():
        raise UsageError(f"there is no file {path}", fix="name a file from `ompibuild pack`")
    try:
        with tarfile.open(path) as archive:
            first = archive.next()
            ours = first and first.name == f"{_TOP}/{_HEADER}" and first.size <= MAX_RECORD_BYTES
            content = archive.extractfile(first) if first and ours else None
            if not content:
                raise ValueError(f"it does not start with a {_HEADER} of at most 16 MiB")
            header = parse_record(content.read(), Pack, newest=PACK_FORMAT, file=path)
        return replace(header, path=path)
    except _UNREADABLE as error:
        raise UsageError(
            f"{path} is not a pack, or is damaged",
            evidence=str(error).splitlines()[:1],
            fix=f"{_REMAKE}; a source archive goes with --tarball",
        ) from None


def checked_pack(path: Path, sha256: str | None, prefix: Path, env: Mapping[str, str]) -> Pack:
    """The pack of --from-pack, if it is the one meant and can run here and in this prefix."""
    pack = read_pack(path)
    wanted = plain_sha256(sha256 or "").strip()
    if wanted and (found := sha256_of(path)) != wanted:
        raise UsageError(
            f"{path} is not the file that --sha256 names",
            evidence=[f"expected {wanted}", f"found    {found}"],
            fix="copy the pack again, or correct --sha256",
        )
    require_met(pack.build, pack.needs, env)
    check_fits(pack.sites, prefix)
    return pack


def pack_install(prefix: Path, output: Path, reporter: Reporter) -> Pack:
    """Packs just what the manifest lists, so a shared prefix gives away nothing else."""
    manifest = read_manifest(prefix)
    if not manifest:
        raise UsageError(
            f"ompibuild did not install the Open MPI in {prefix}, so it cannot pack it",
            fix="make one with `ompibuild install`",
        )
    require_finished(prefix)
    changed, missing = changed_and_missing(prefix, manifest)
    settings = all_settings(prefix, manifest)
    if damaged := {*changed, *missing} - settings.keys():
        raise UsageError(
            f"files in {prefix} changed or went missing after the install",
            evidence=some_of(damaged),
            fix="repeat the install with --replace, then pack it",
        )
    for name in (name for name, file in settings.items() if file.edited or name in changed):
        reporter.warn(f"{name} changed after the install, and your edits to it go into the pack")
    if os.path.lexists(output) and not _is_pack(output):
        raise UsageError(f"{output} exists, and is not a pack", fix="name another file")
    output.parent.mkdir(parents=True, exist_ok=True)
    files = manifest.files | {name: sha256_of(prefix / name) for name in settings}
    with reporter.step(f"Compressing {len(files):,} files"):
        records = {name: replace(file.record, given="") for name, file in settings.items()}
        write_pack(prefix, manifest.build, files, output, "xz", records)
    return read_pack(output)


def _is_pack(path: Path) -> bool:
    try:
        return bool(read_pack(path))
    except UsageError:
        return False


def stage_pack(pack: Pack, work: Path, prefix: Path) -> None:
    """Leaves the pack's files, checked and moved, in WORK/stage/PREFIX."""
    check_fits(pack.sites, prefix)
    extracted = work / "pack"
    for folder in (extracted, work / "stage"):
        remove_tree(folder)
    try:
        unpack(pack.path, extracted, needs=(_HEADER,))
    except UsageError as error:
        evidence = [error.message, *error.evidence]
        raise UsageError(f"{pack.path} is damaged", evidence=evidence, fix=_REMAKE) from None
    root = extracted / "files"
    found = digests(root) if root.is_dir() and not root.is_symlink() else {}
    wrong = {name for name, _ in found.items() ^ pack.files.items()}
    # The paths to rewrite must be plain files of the pack, or a rewrite could land elsewhere.
    rewritten = [*pack.sites.texts, *pack.sites.binaries]
    wrong |= {name for name in rewritten if found.get(name, "->").startswith("->")}
    wrong |= set(pack.sites.links) - found.keys()
    if wrong or not found:
        message = f"{pack.path} is damaged: files differ from their checksums"
        raise UsageError(message, evidence=some_of(wrong), fix=_REMAKE)
    settle(root, pack.sites, work, prefix)
    remove_tree(extracted)


def take_edits(pack: Pack, root: Path, prefix: Path) -> dict[str, SettingsFile]:
    """The settings files of the pack that is staged in `root`, which is left with the defaults."""
    files = {}
    for name in settings_among(pack.files):
        if not (found := read_if_text(root / name)):
            continue
        if record := pack.settings.get(name):
            default = with_other_prefix(record.default, pack.sites.now_at, str(prefix))
            file = SettingsFile(replace(record, default=default), found)
        else:
            file = SettingsFile(record_in_pack(name, pack.build, found), found)
        files[name] = file
        if file.edited:
            (root / name).unlink()
            if file.record.default:
                write_text(root / name, file.record.default)
    return files
