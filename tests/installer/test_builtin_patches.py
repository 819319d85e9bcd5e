"""Our own patches in an install of the stand-in project, and a repeat on an older install."""

import json
import shlex
import shutil
import subprocess
from dataclasses import replace

import pytest

from ompibuild.build.choices import source_to_keep
from ompibuild.build.options import InstallOptions
from ompibuild.installer.faults import upgrade_warning
from ompibuild.installer.migration.recipe import recipe_of_manifest
from ompibuild.openmpi.patch_table import all_patches
from ompibuild.records.manifest import MANIFEST_PATH, RECIPE_PATH, read_manifest
from ompibuild.source import releases
from ompibuild.source.request import SourceRequest
from ompibuild.source.resolve import expected
from tests.installer.test_patches import PATCH, saved
from tests.prefix.test_settings import FULL

TABLE = """
[flavour]
mends = "the flavour is bland"
releases = ">=5.0.0"
[spice]
mends = "there is no spice"
needs = ["flavour", "for-another-release"]
releases = ">=5.0.0"
[settings]
mends = "the settings lack a remark"
releases = ">=5.0.0"
[for-another-release]
mends = "an old fault"
releases = "<5"
"""
HOOKS = """\
--- a/library.c
+++ b/library.c
@@ -2,2 +2,3 @@
 const char *plugins(void) { return PREFIX "/lib/openmpi"; }
-const char *flavour(void) { return FLAVOUR; }
+#include "ours.h"
+const char *flavour(void) { return OURS; }
"""
FILES = {
    "patches.toml": TABLE,
    "flavour/hooks.patch": HOOKS,
    "flavour/ours.h": '#define OURS "mended"\n',
    "spice/spice.h": "",
    "settings/remark.txt": "",
    "for-another-release/old.h": "",
}


@pytest.fixture
def ours(stand_in, tmp_path, tree):
    """The stand-in, with the table above in place of the real one."""
    stand_in.env["STANDIN_PATCHES"] = str(tree(tmp_path / "table", FILES))
    return stand_in


def build_of(prefix):
    return read_manifest(prefix).build


def replayed(ours, name):
    argv = [ours.logs / "latest/replay.sh", ours.folder / name, ours.folder / f"{name}-work"]
    subprocess.run(argv, env=ours.env, check=True, capture_output=True)
    return ours.info(ours.folder / name)


def test_they_go_in_by_default_and_every_record_says_so(ours, script, tmp_path):
    script(tmp_path / "bin/patch", "exit 9")
    ours.env["PATH"] = f"{tmp_path}/bin:{ours.env['PATH']}"
    planned = ours.install("--ucx=no", "--dry-run")
    assert "# spice mends: there is no spice" in planned
    assert "/table flavour spice:flavour settings\n" in planned
    said = ours.install("--ucx=no")
    assert "faults stay" not in said
    shown = "flavour:mended\nident:5.0.7+ompibuild-3-of-3-patches\n"
    assert shown in ours.info()
    assert "applied   flavour: library.c" in (ours.logs / "latest/builtin-patches.out").read_text()
    build = build_of(ours.prefix)
    assert (list(build.builtin_patches), build.left_out_patches) == (
        ["flavour", "spice", "settings"],
        [],
    )
    assert build.builtin_patches["spice"] in (ours.prefix / RECIPE_PATH).read_text()
    assert recipe_of_manifest(ours.prefix, build).configure_args == []

    # A later ompibuild, with another patch under that name.
    (tmp_path / "table/spice/spice.h").write_text("hotter")
    assert shown in replayed(ours, "replayed")
    words = ["--recipe", ours.prefix, "--prefix", tmp_path / "other", "--dry-run", "--json"]
    said = ours.tool("install", *words)
    assert "changed since the recipe was written: spice\n" in said
    assert json.loads(said[said.index("{") :])["build"]["key"] != build.key
    said = ours.install("--ucx=no")
    assert "already holds this build" in said
    assert "spice: there is no spice\n" in said
    assert "bland" not in said


@pytest.mark.stress
@pytest.mark.sample(0)
def test_the_users_patch_goes_first_and_what_no_longer_fits_is_named_every_time(ours):
    words = ["--ucx=no", "--patch", saved(ours.folder, PATCH)]
    words += ["--", "--with-ident-string=our lab"]
    faults = "stay:\n    flavour: the flavour is bland\n    spice: there is no spice\n"
    shown = "flavour:pâtched\nident:our lab+ompibuild-1-of-3-patches\n"
    assert faults in ours.install(*words)
    assert shown in ours.info()
    recorded = json.loads((ours.logs / "latest/run.json").read_text())["build"]
    assert recorded["left_out_patches"] == ["flavour", "spice"]

    cached, unpacked = ours.folder / "cached", ours.folder / "unpacked"
    said = ours.install(*words, prefix=cached)
    assert (faults in said, "==> Configure" in said) == (True, False)
    assert shown in replayed(ours, "replayed")
    assert "\nflavour = " not in (cached / RECIPE_PATH).read_text()
    ours.tool("pack", "--prefix", cached, "--output", "mpi.pack")
    assert faults in ours.install("--from-pack", "mpi.pack", prefix=unpacked)
    assert list(build_of(unpacked).builtin_patches) == ["settings"]


@pytest.mark.stress
@pytest.mark.sample(0)
def test_stock_comes_from_a_flag_a_site_or_a_recipe(ours, tmp_path):
    def planned(*words, **variables):
        argv = ours.command("install", "--prefix", tmp_path / "new", "--dry-run", *words)
        return ours.run(argv, env=ours.env | variables)

    ours.install("--ucx=no", "--stock")
    assert "flavour:plain\nident:5.0.7\n" in ours.info()
    assert (build_of(ours.prefix).stock, build_of(ours.prefix).builtin_patches) == (True, {})
    said = ours.install("--ucx=no")
    assert ("already holds this build" in said, "--recipe" in said) == (True, False)
    assert "ompibuild's patches: none there, 3 now" in ours.install("--no-stock", expect=2)

    (tmp_path / "site.toml").write_text("stock = true\n")
    source, site = ours.argv()[5:], {"OMPIBUILD_CONFIG": str(tmp_path / "site.toml")}
    assert "apply_patches" not in planned(*source, **site) + planned("--recipe", ours.prefix)
    assert "apply_patches" in planned(*source, "--no-stock", **site)
    assert "apply_patches" in planned("--recipe", ours.prefix, "--no-stock")
    said = ours.install(env=ours.env | {"OMPIBUILD_STOCK": "maybe"}, expect=2)
    assert "OMPIBUILD_STOCK is neither true nor false" in said
    assert "does not go with --stock" in ours.install("--from-pack", "x", "--stock", expect=2)


@pytest.mark.stress
@pytest.mark.sample(0)
def test_a_repeat_leaves_an_older_install_and_prints_the_command_that_upgrades_it(ours, channel):
    ours.env |= channel.env
    ours.install("--stock", "--ucc", "prebuilt")
    # As it was written before there were patches, when UCC came unasked.
    record = json.loads((ours.prefix / MANIFEST_PATH).read_text())
    for key in ("builtin_patches", "left_out_patches", "stock", "stock_key"):
        del record["build"][key]
    recipe = ours.prefix / RECIPE_PATH
    recipe.write_text(recipe.read_text().replace("stock = true\n", ""))
    del record["files"][RECIPE_PATH]
    record["files"][RECIPE_PATH] = subprocess.getoutput(f"sha256sum {recipe}").split()[0]
    (ours.prefix / MANIFEST_PATH).write_text(json.dumps(record))
    shutil.rmtree(ours.cache / "builds")

    for words in ([], ["--ucx", "prebuilt"]):
        said = ours.install(*words)
        assert ("already holds this build" in said, "==> Configure" in said) == (True, False)
        assert "flavour: the flavour is bland" in said
        assert "UCC makes some correct programs hang" in said
    (command,) = (line for line in said.splitlines() if "fix: ompibuild install" in line)
    assert f"To upgrade it: {command.partition('fix: ')[2]}" in ours.install("--dry-run")
    ours.tool(*shlex.split(command)[2:])
    assert "flavour:mended" in ours.info()
    assert build_of(ours.prefix).dependencies == {"ucx": "bundled"}
    said = ours.install()
    assert ("already holds this build" in said, "faults" in said) == (True, False)


def installed_from(name):
    release = releases.with_name(name)
    return replace(FULL, version=release.version, source={"sha256": release.sha256})


@pytest.mark.parametrize(
    ("installed", "request_", "taken"),
    [
        ("openmpi-5.0.11.tar.bz2", {}, "openmpi-5.0.11.tar.bz2"),
        ("openmpi_5.0.7.orig.tar.xz", {}, "openmpi_5.0.7.orig.tar.xz"),
        ("openmpi_5.0.7.orig.tar.xz", {"source": "debian"}, "openmpi_5.0.7.orig.tar.xz"),
        ("openmpi-5.0.11.tar.bz2", {"source": "debian"}, "openmpi_5.0.7.orig.tar.xz"),
        ("openmpi-5.0.11.tar.bz2", {"version": "5.0.9"}, "openmpi-5.0.9.tar.bz2"),
        ("openmpi-5.0.8.tar.bz2", {"mirror": "/m"}, None),
    ],
)
def test_a_repeat_keeps_the_release_that_a_default_chose(tmp_path, env, installed, request_, taken):
    def source(**more):
        options = InstallOptions(tmp_path, SourceRequest(**request_), **more)
        return expected(source_to_keep(options, installed_from(installed)), tmp_path, env)

    assert source().name == (taken or f"openmpi-{releases.default_version()}.tar.bz2")
    assert source(replace=True) == expected(SourceRequest(**request_), tmp_path, env)


def test_the_upgrade_of_an_untried_release_names_the_default(tmp_path):
    check = upgrade_warning(InstallOptions(tmp_path), installed_from("openmpi-5.0.11.tar.bz2"))
    assert check.fix.endswith(f"--replace --version {releases.default_version()} --ucc no")
    assert any(patch.mends in check.detail for patch in all_patches())
