"""Turn what `make install` left in the stage into the files that the prefix will get."""

import shutil
from pathlib import Path

from ompibuild.build.spec import BuildSpec
from ompibuild.errors import OmpibuildError
from ompibuild.prefix.relocate import find_sites, move
from ompibuild.prefix.stage import SITES_PATH, settle, staged
from ompibuild.records.manifest import PKGCONFIG_PATH, bundled_folder
from ompibuild.records.runlog import StepLog
from ompibuild.support.files import files_under, remove_tree

_STUB_PATH = "share/ompibuild/stubs/libcuda.so"


def seal(spec: BuildSpec, log: StepLog) -> None:
    """Add ompibuild's own files, note where the prefix is mentioned, and move there."""
    root = staged(spec.work, spec.configured_prefix)
    _require_all_inside(spec.work / "stage", root)
    if not spec.html_docs:
        log.comment("The HTML manuals are left out; --html-docs keeps them. The man pages stay.")
        remove_html_docs(root)
    for bundle in dict.fromkeys(spec.bundles.values()):
        home, folder = spec.bundle_home(bundle), bundled_folder(bundle)
        log.comment(f"{bundle.upper()} moves into {folder}.")
        shutil.copytree(home, root / folder, symlinks=True)
        move(root, find_sites(root, home), spec.configured_prefix / folder)
    (root / PKGCONFIG_PATH).mkdir(parents=True, exist_ok=True)
    for pc_file in root.glob("lib*/pkgconfig/ompi*.pc"):
        (root / PKGCONFIG_PATH / pc_file.name).symlink_to("../../.." / pc_file.relative_to(root))
    if not spec.toolkit.stub_dir:
        (root / _STUB_PATH).parent.mkdir(exist_ok=True)
        shutil.copyfile(spec.stub_dir / "libcuda.so", root / _STUB_PATH)
    sites = find_sites(root, spec.configured_prefix)
    count = len({*sites.texts, *sites.binaries, *sites.links})
    log.comment(f"{count} files hold the prefix; {SITES_PATH} notes where.")
    settle(root, sites, spec.work, spec.prefix)


def remove_html_docs(root: Path) -> None:
    """They would be more than half of the install, and configure has no switch for them."""
    for index in list(root.glob("**/html/index.html")):
        remove_tree(index.parent)


def _require_all_inside(stage: Path, root: Path) -> None:
    found = list(files_under(stage)) if stage.is_dir() else []
    outside = [f"/{name}" for name in found if not (stage / name).is_relative_to(root)]
    if outside or not found:
        raise OmpibuildError(
            "make install wrote " + ("files outside the prefix" if outside else "nothing"),
            evidence=outside[:5],
            fix="use a release of Open MPI, and no configure argument that names other folders",
        )
