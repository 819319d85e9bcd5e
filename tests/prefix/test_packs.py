"""Packing an install, and installing the pack elsewhere."""

import io
import json
import shutil
import tarfile

import pytest

from ompibuild.errors import MissingError
from ompibuild.prefix.needs import Needs, require_met
from ompibuild.prefix.packs import read_pack


@pytest.fixture
def pack(stand_in):
    path = stand_in.folder / "mpi.pack"
    stand_in.tool("pack", "--prefix", stand_in.shared / "plain", "--output", path)
    return path


def rewrite(pack, name, change):
    """Pass one member's bytes through `change`."""
    with tarfile.open(pack) as old:
        members = [(item, item.isfile() and old.extractfile(item).read()) for item in old]
    with tarfile.open(pack, "w:gz") as new:
        for item, content in members:
            if item.name.endswith(name):
                content = change(content)
                item.size = len(content)
            new.addfile(item, io.BytesIO(content) if item.isfile() else None)


def test_a_pack_installs_at_a_longer_prefix_with_no_compiler_and_packs_again(stand_in, pack):
    longer = stand_in.folder / ("long" * 20)
    stand_in.install("--from-pack", pack, prefix=longer, env=stand_in.env | {"PATH": "/nowhere"})
    assert f"path:pkglibdir:{longer}/lib/openmpi\n" in stand_in.info(longer)

    (longer / "notes").write_text("not ours")
    stand_in.tool("pack", "--prefix", longer, "--output", pack)
    shutil.rmtree(longer)
    stand_in.install("--from-pack", pack)
    assert f"path:prefix:{stand_in.prefix}\n" in stand_in.info()
    assert not (stand_in.prefix / "notes").exists()
    for path in stand_in.prefix.rglob("*"):
        assert path.is_dir() or b"longlong" not in path.read_bytes(), path


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda pack: pack.write_bytes(pack.read_bytes()[:-500]), "damaged"),
        (lambda pack: pack.write_text("<html>"), "not a pack"),
        (lambda pack: rewrite(pack, "bin/ompi_info", lambda old: old[:-1] + b"x"), "checksums"),
        (lambda pack: rewrite(pack, "pack.json", lambda _: b'{"format": 2}'), "newer ompibuild"),
        (lambda pack: rewrite(pack, "pack.json", lambda _: b'{"format": 1}'), "not a pack"),
    ],
)
@pytest.mark.stress
@pytest.mark.sample(2)
def test_a_damaged_pack_is_refused(stand_in, pack, damage, message):
    damage(pack)
    assert message in stand_in.install("--from-pack", pack, expect=2)
    assert not stand_in.prefix.exists()


def test_a_pack_cannot_have_a_file_outside_it_rewritten(stand_in, pack):
    victim = stand_in.folder / "thesis"
    victim.write_text("years of work")

    def aim(header):
        record = json.loads(header)
        record["sites"]["texts"][str(victim)] = [0]
        return json.dumps(record).encode()

    rewrite(pack, "pack.json", aim)
    stand_in.install("--from-pack", pack, expect=2)
    assert victim.read_text() == "years of work"


def test_sha256_and_other_peoples_files_are_respected(stand_in, pack):
    assert "--sha256" in stand_in.install("--from-pack", pack, "--sha256", "0" * 64, expect=2)
    pack.write_text("mine")
    stand_in.tool("pack", "--prefix", stand_in.shared / "plain", "--output", pack, expect=2)
    assert pack.read_text() == "mine"


def test_a_pack_that_cannot_run_here_is_refused_with_all_that_is_lacking(pack, env):
    found = read_pack(pack)
    assert "libc.so.6" in found.needs.libraries
    require_met(found.build, found.needs, env)

    with pytest.raises(MissingError) as refusal:
        require_met(found.build, Needs("99.1", {"libgone.so.1": []}, ["warp-drive"]), env)
    for lacking in ("glibc 99.1", "libgone.so.1", "warp-drive"):
        assert lacking in " ".join(refusal.value.evidence)
    with pytest.raises(MissingError) as refusal:
        other = type(found.build)(**{**vars(found.build), "architecture": "riscv128"})
        require_met(other, found.needs, env)
    assert "riscv128" in refusal.value.evidence[0]


def test_a_conf_file_that_is_a_link_goes_in_as_its_text_and_moves_right(stand_in):
    stand_in.warm().install()
    conf, sites = stand_in.prefix / "etc/openmpi-mca-params.conf", stand_in.folder / "site.conf"
    pack = ("pack", "--prefix", stand_in.prefix, "--output", stand_in.folder / "mpi.pack")
    conf.unlink()
    conf.symlink_to(sites)
    assert "etc/openmpi-mca-params.conf" in stand_in.tool(*pack, expect=2)

    sites.write_text(f"mca_base_param_files = {stand_in.prefix}/etc/more.conf\n")
    stand_in.tool(*pack)
    new = stand_in.folder / "new"
    stand_in.install("--from-pack", pack[-1], prefix=new)
    assert (
        (new / "etc" / conf.name).read_text().startswith(f"mca_base_param_files = {new}/etc/more")
    )
