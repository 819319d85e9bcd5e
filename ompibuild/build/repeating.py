"""A repeated install keeps the release and the patches that the prefix has, until --replace."""

from dataclasses import replace

from ompibuild.build.options import InstallOptions
from ompibuild.records.manifest import Build
from ompibuild.source import releases
from ompibuild.source.request import SourceRequest


def source_to_keep(options: InstallOptions, installed: Build | None) -> SourceRequest:
    """Where no release is named, the prefix's own if a default once chose it."""
    request = options.source
    named = (request.version, request.tarball, request.source_dir, request.sha256)
    if not installed or options.replace or any(each is not None for each in named):
        return request
    release = releases.with_hash(installed.source.get("sha256"))
    if not release or not releases.was_default(release):
        return request
    ruled_out = request.source == ("upstream" if release.debian else "debian")
    return request if ruled_out else replace(request, sha256=release.sha256)


def stays_unpatched(options: InstallOptions, installed: Build | None) -> bool:
    if options.stock is not None:
        return options.stock
    return bool(installed and not options.replace and not installed.stock_key)
