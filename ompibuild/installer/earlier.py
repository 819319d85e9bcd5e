"""Hold the build that is wanted against what the prefix has."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ompibuild.build.builtin_patches import without_ident
from ompibuild.build.options import InstallOptions
from ompibuild.errors import UsageError
from ompibuild.prefix.placing import changed_and_missing
from ompibuild.prefix.settings_files import read_if_text, settings_among
from ompibuild.records.manifest import Build, Manifest

_FOLLOW_FROM_OTHER_CHOICES = (
    "--prefix=",
    "--with-cuda",
    "--with-ucx=",
    "--with-ucc=",
    "LDFLAGS=-Wl,-rpath,",
)


@dataclass(frozen=True)
class Comparison:
    """With `finished`, there is nothing to build or to copy."""

    finished: bool
    changed: list[str]


def compare(options: InstallOptions, earlier: Manifest, build: Build) -> Comparison:
    """Refuses to swap one build for another unasked."""
    there = earlier.build
    # Another release of ompibuild has other patches, which is no reason to refuse a repeat.
    other_patches = bool(there.stock_key) and there.stock_key == build.stock_key
    other_patches &= not options.replace and not options.from_pack
    if other_patches and there.key != build.key:
        other_patches = not changed_and_missing(options.prefix, earlier)[1]
    same = (
        (there.key == build.key or other_patches)
        and there.relocatable >= (options.relocatable and build.relocatable)
        and Path(earlier.prefix).resolve() == options.prefix.resolve()
    )
    if not same and not options.replace:
        raise UsageError(
            f"{options.prefix} holds another build of Open MPI {there.version}",
            evidence=_differences(there, build) or [f"it was made for {earlier.prefix}"],
            fix="choose another prefix, or add --replace, which keeps that one until "
            "the new one passes its checks",
        )
    changed, missing = changed_and_missing(options.prefix, earlier) if same else ([], [])
    # An edit to a settings file stays in any case, so it is no reason to build.
    settings = settings_among(earlier.files)
    changed = [n for n in changed if not (n in settings and read_if_text(options.prefix / n))]
    # --replace --no-cache asks for a new build, whatever is there.
    redo = options.replace and (bool(changed) or options.no_cache)
    return Comparison(same and not missing and not redo, changed)


def _facts(build: Build) -> dict[str, Any]:
    record = asdict(build)
    return {
        **{name: record[name] for name in ("version", "architecture", "libc")},
        **{f"compiler {name}": text for name, text in build.compilers.items()},
        **build.variables,
        "modules": " ".join(build.modules),
        **build.dependencies,
        "HTML manuals": build.html_docs and "yes",
        **{f"patch {name}": sha256[:12] for name, sha256 in build.patches.items()},
        "ompibuild's patches": len(build.builtin_patches) + len(build.left_out_patches),
        "source sha256": build.source.get("sha256"),
        **{f"toolkit {part}": build.toolkit.get(part) for part in ("root", "version")},
    }


def _differences(there: Build, wanted: Build) -> list[str]:
    old, new = _facts(there), _facts(wanted)
    pairs = ((name, old.get(name) or "none", new.get(name) or "none") for name in old | new)
    lines = [f"{name}: {was} there, {now} now" for name, was, now in pairs if was != now]
    for when, one, other in (("there", there, wanted), ("now", wanted, there)):
        theirs = without_ident(other.configure_args)
        only = [word for word in without_ident(one.configure_args) if word not in theirs]
        if shown := [word for word in only if not word.startswith(_FOLLOW_FROM_OTHER_CHOICES)]:
            lines.append(f"configure arguments only {when}: {' '.join(shown)}")
    if not lines and there.key != wanted.key and there.stock_key == wanted.stock_key != "":
        lines.append("another release of ompibuild patched it")
    if not lines and wanted.relocatable > there.relocatable:
        lines.append("an earlier ompibuild built it for this one prefix")
    return lines
