"""Turn what `make install` left in the stage into the files that the prefix will get."""

import json
import shutil
from pathlib import Path

from ompibuild.build.recipe import BUNDLED_UCX, Recipe
from ompibuild.build.relocate import Sites, find_sites, move
from ompibuild.build.workspace import files_under
from ompibuild.errors import OmpibuildError
from ompibuild.files import remove_tree, write_json, write_text
from ompibuild.manifest import PKGCONFIG_PATH
from ompibuild.runlog import StepLog

SITES_PATH = "share/ompibuild/relocation.json"
CONF_PATH = "etc/openmpi-mca-params.conf"
_STUB_PATH = "share/ompibuild/stubs/libcuda.so"
_CONF_BEGIN, _CONF_END = "# ompibuild: begin\n", "# ompibuild: end\n"

_QUIET_WITHOUT_DRIVER = {
    "4": "opal_warn_on_missing_libcuda = 0",
    "5": "mca_base_component_show_load_errors = "
    "^accelerator/cuda,btl/smcuda,rcache/gpusm,rcache/rgpusm",
}


def staged(work: Path, prefix: Path) -> Path:
    return work / "stage" / prefix.relative_to("/")


def seal(recipe: Recipe, log: StepLog) -> None:
    """Add ompibuild's own files, note where the prefix is mentioned, and move there."""
    root = staged(recipe.work, recipe.configured_prefix)
    _require_all_inside(recipe.work / "stage", root)
    if recipe.ucx_source:
        log.comment(f"UCX moves into {BUNDLED_UCX}.")
        _bundle_ucx(recipe, root)
    (root / PKGCONFIG_PATH).mkdir(parents=True, exist_ok=True)
    for pc_file in root.glob("lib*/pkgconfig/ompi*.pc"):
        (root / PKGCONFIG_PATH / pc_file.name).symlink_to("../../.." / pc_file.relative_to(root))
    if not recipe.toolkit.stub_dir:
        (root / _STUB_PATH).parent.mkdir(exist_ok=True)
        shutil.copyfile(recipe.stub_dir / "libcuda.so", root / _STUB_PATH)
    sites = find_sites(root, recipe.configured_prefix, movable=recipe.movable)
    log.comment(f"{len(sites.names())} files hold the prefix; {SITES_PATH} notes where.")
    settle(root, sites, recipe.work, recipe.prefix)


def _require_all_inside(stage: Path, root: Path) -> None:
    found = list(files_under(stage)) if stage.is_dir() else []
    outside = [f"/{name}" for name in found if not (stage / name).is_relative_to(root)]
    if outside or not found:
        raise OmpibuildError(
            "make install wrote " + ("files outside the prefix" if outside else "nothing"),
            evidence=outside[:5],
            fix="use a release of Open MPI, and no configure argument that names other folders",
        )


def _bundle_ucx(recipe: Recipe, root: Path) -> None:
    shutil.copytree(recipe.ucx_prefix, root / BUNDLED_UCX, symlinks=True)
    move(root, find_sites(root, recipe.ucx_prefix), recipe.configured_prefix / BUNDLED_UCX)


def settle(root: Path, sites: Sites, work: Path, prefix: Path) -> None:
    """Make the build in `root` the stage for `prefix`."""
    write_json(root / SITES_PATH, move(root, sites, prefix).to_json())
    target = staged(work, prefix)
    if root != target:
        aside = work / "moving"
        remove_tree(aside)
        root.rename(aside)
        remove_tree(work / "stage")
        target.parent.mkdir(parents=True)
        aside.rename(target)


def read_sites(root: Path) -> Sites:
    return Sites.from_json(json.loads((root / SITES_PATH).read_bytes()))


def conf_lines(version: str, *, shm_has_room: bool) -> list[str]:
    lines = [
        "# A node with no driver cannot load the CUDA plug-ins, and need not say so in every job.",
        _QUIET_WITHOUT_DRIVER["4" if version.startswith("4.") else "5"],
    ]
    if shm_has_room:
        lines += [
            "# CUDA cannot pin shared memory that lives on a disk, so it goes to /dev/shm.",
            "# Remove this where /dev/shm is small: each job needs 128 MiB there or more.",
            "shmem_mmap_relocate_backing_file = -1",
        ]
    return lines


def tune(root: Path, version: str, *, shm_has_room: bool) -> None:
    """Write this machine's defaults into the conf file, in place of any from another machine."""
    lines = conf_lines(version, shm_has_room=shm_has_room)
    conf = root / CONF_PATH
    conf.parent.mkdir(exist_ok=True)
    text = conf.read_text(errors="surrogateescape") if conf.exists() else ""
    before, _, rest = text.partition(_CONF_BEGIN)
    if before and not before.endswith("\n"):
        before += "\n"
    block = _CONF_BEGIN + "".join(f"{line}\n" for line in lines) + _CONF_END
    write_text(conf, before + block + rest.partition(_CONF_END)[2])
