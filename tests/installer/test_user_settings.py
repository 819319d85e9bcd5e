"""The commands keep a user's settings. tests/prefix/test_keeping_edits.py has each kind of edit."""

import pytest

from ompibuild.prefix.reinstall import repair_commands
from ompibuild.prefix.settings import MCA_CONF
from ompibuild.records.manifest import RECIPE_PATH, read_manifest

OTHER = ("--ucx=no", "--", "--with-flavour=other")


def edit(prefix):
    conf = prefix / MCA_CONF
    conf.write_text(conf.read_text().replace("= ^accelerator", "= ^mine,accelerator") + "btl = a\n")
    return conf.read_text()


def test_replace_with_sudo_keeps_them(stand_in, script):
    sudo = script(stand_in.folder / "bin/sudo", 'exec "$@"')
    stand_in.env["PATH"] = f"{sudo.parent}:{stand_in.env['PATH']}"
    stand_in.warm().install("--ucx=no")
    mine = edit(stand_in.prefix)
    said = stand_in.install("--replace", "--sudo", *OTHER)
    assert f"kept your own lines in {MCA_CONF}" in said
    assert (stand_in.prefix / MCA_CONF).read_text() == mine
    assert '"btl = a"' in (stand_in.prefix / RECIPE_PATH).read_text()


@pytest.mark.stress
@pytest.mark.sample(0)
def test_they_travel_by_recipe_and_pack_and_never_by_the_cache(stand_in):
    folder, pack = stand_in.folder, stand_in.folder / "mpi.pack"
    stand_in.warm().install("--ucx=no")
    mine = edit(stand_in.prefix)
    assert "wrote your own settings into" in stand_in.install("--ucx=no")
    recipe = (stand_in.prefix / RECIPE_PATH).rename(folder / "recipe.toml")

    stand_in.tool(
        "install",
        "--recipe",
        recipe,
        "--replace",
        "--prefix",
        stand_in.prefix,
        "--",
        "--with-flavour=new",
    )
    stand_in.install("--ucx=no", "--", "--with-flavour=new", prefix=folder / "fresh")
    for name in (MCA_CONF, RECIPE_PATH):
        assert "btl = a" not in (folder / "fresh" / name).read_text()

    stand_in.tool("pack", "--prefix", stand_in.prefix, "--output", pack)
    assert "are left out" in stand_in.install("--from-pack", pack, prefix=folder / "fresh")
    stand_in.install("--from-pack", pack, "--replace", prefix=folder / "fresh")
    stand_in.tool("install", "--recipe", stand_in.prefix, "--prefix", folder / "again")
    fix = repair_commands(folder / "fresh", read_manifest(folder / "fresh")).splitlines()[0]
    assert fix == f"ompibuild install --prefix {folder}/fresh --replace --from-pack {pack}"
    for name in ("mpi", "fresh", "again"):
        assert (folder / name / MCA_CONF).read_text() == mine
