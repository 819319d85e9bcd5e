"""The prebuilt UCX and UCC in an install of the stand-in project."""

import json
import shutil
import subprocess
import sys
import time

import pytest

from ompibuild.elf.loader import resolve_all
from ompibuild.prefix.settings import MCA_CONF
from ompibuild.records.manifest import read_manifest
from tests.conftest import CHECKOUT
from tests.prefix.changing import write_profile
from tests.source.servers import Server
from tests.source.tarballs import digest

HOME = "lib/openmpi-ucx"


@pytest.fixture
def server(channel):
    with Server() as running:
        files = channel.folder.rglob("*.conda")
        running.files = {f"/{f.relative_to(channel.folder)}": f.read_bytes() for f in files}
        yield running


@pytest.mark.stress
@pytest.mark.sample(0)
def test_ucc_on_request_brings_the_pair_and_it_survives_a_pack_offline(stand_in, channel, server):
    stand_in.env |= channel.env
    secret = server.url.replace("//", "//me:hunter2@")
    stand_in.tool("fetch", *stand_in.argv()[5:], "--channel", secret, "--ucc", "auto")
    said = stand_in.install("--offline", "--channel", secret, "--ucc", "auto")
    assert "UCX 1.22.0, prebuilt, inside the prefix: this machine has no UCX with CUDA" in said
    logged = "".join(path.read_text() for path in stand_in.logs.glob("latest/*.*"))
    assert "hunter2" not in said + logged

    manifest = read_manifest(stand_in.prefix)
    assert manifest.build.dependencies == {"ucx": "bundled", "ucc": "bundled"}
    assert f"{HOME}/share/licenses/cuda-cudart/LICENSE" in manifest.files
    shadowing = ("libstdc++", "libcudart.so", "libibverbs.so", "perftest")
    assert not [name for name in manifest.files if any(part in name for part in shadowing)]
    assert "coll_ucc_enable = 1\n" in (stand_in.prefix / MCA_CONF).read_text()
    assert "already holds this build" in stand_in.install()

    pack, longer = stand_in.folder / "mpi.pack", stand_in.folder / "a-much-longer-prefix"
    stand_in.tool("pack", "--prefix", stand_in.prefix, "--output", pack)
    stand_in.tool("uninstall", "--prefix", stand_in.prefix)
    assert not stand_in.prefix.exists()
    stand_in.install("--from-pack", pack, "--offline", prefix=longer)
    needed = resolve_all(longer / HOME / "lib/ucc/libucc_mc_cuda.so", {})
    assert needed["libcudart.ob.12"].resolve() == longer / HOME / "lib/libcudart.ob.12"
    settings = (longer / HOME / "share/ucc.conf").read_text()
    assert "UCC_TLS = ucp,self\n" in settings
    assert "UCC_TL_UCP_ALLREDUCE_SRA_KN_PIPELINE = n\n" in settings
    assert "UCC_TL_UCP_ALLREDUCE_SRA_KN_RADIX = 4\n" in settings


@pytest.mark.stress
def test_putting_back_a_lost_file_keeps_the_profile_that_tune_chose(stand_in, channel):
    stand_in.env |= channel.env
    stand_in.install("--channel", channel.folder)
    write_profile(stand_in, "ob1")
    (stand_in.prefix / "bin/ompi_info").unlink()
    stand_in.install("--offline")
    assert (stand_in.prefix / "bin/ompi_info").exists()
    assert "\npml = ob1\n" in (stand_in.prefix / MCA_CONF).read_text()


def test_by_default_no_ucc_is_fetched(stand_in, channel, server):
    stand_in.env |= channel.env
    stand_in.tool("fetch", *stand_in.argv()[5:], "--channel", server.url)
    fetched = [path.name for path in stand_in.cache.rglob("*.conda")]
    assert (len(fetched), [name for name in fetched if "ucc" in name]) == (3, [])
    planned = stand_in.install("--offline", "--dry-run")
    assert ("--with-ucx=" in planned, "--with-ucc=" in planned) == (True, False)
    assert stand_in.install("--ucc", "prebuilt", "--dry-run").count("fetch --ucc prebuilt`") == 1


@pytest.mark.stress
@pytest.mark.sample(0)
def test_replay_brings_the_pair_and_the_settings(stand_in, channel):
    if not (shutil.which("unzip") and shutil.which("zstd")):
        pytest.skip("needs unzip and zstd")
    stand_in.env |= channel.env
    stand_in.install("--ucc", "prebuilt", "--no-verify")
    again = stand_in.folder / "again"
    argv = [stand_in.logs / "latest/replay.sh", again, stand_in.folder / "work"]
    subprocess.run(argv, env=stand_in.env, check=True, capture_output=True)
    for name in (MCA_CONF, f"{HOME}/share/ucc.conf", f"{HOME}/lib/ucc/libucc_mc_cuda.so"):
        assert (again / name).read_bytes() == (stand_in.prefix / name).read_bytes()


@pytest.mark.parametrize("flags", [[], ["--ucx", "prebuilt"]])
def test_a_wrong_hash_stops_before_the_build(stand_in, channel, server, flags):
    stand_in.env |= channel.env
    server.files = {name: content + b"x" for name, content in server.files.items()}
    said = stand_in.install("--channel", server.url, *flags, expect=1)
    assert "it has SHA-256" in said
    assert "==> Configure" not in said
    assert not stand_in.prefix.exists()
    assert not list(stand_in.cache.rglob("*.conda*part"))


@pytest.mark.parametrize("trouble", ["silent", 404, "offline"])
@pytest.mark.stress
@pytest.mark.sample(0)
def test_without_the_packages_it_is_plain_with_one_warning(stand_in, server, trouble):
    server.always, started = trouble, time.monotonic()
    offline = ["--offline"] if trouble == "offline" else []
    said = stand_in.warm().install("--channel", server.url, *offline)
    assert time.monotonic() - started < 25
    assert said.count("building without the prebuilt UCX") == 1
    assert "windows fail on GPU buffers" in said
    assert "--without-ucx" in read_manifest(stand_in.prefix).build.configure_args
    assert bool(server.requests) != bool(offline)


def test_packages_that_were_asked_for_are_not_given_up(stand_in):
    assert "--channel" in stand_in.install("--ucx", "prebuilt", expect=1)
    assert not stand_in.prefix.exists()


def test_a_repeat_on_what_0_1_0_installed_mends_it_and_tells_of_the_upgrade(stand_in, channel):
    stand_in.warm().install("--ucx", "no")
    manifest = stand_in.prefix / "share/ompibuild/manifest.json"
    record = json.loads(manifest.read_text())
    del record["build"]["dependencies"], record["files"]["etc/prte-mca-params.conf"]
    del record["settings"]
    manifest.write_text(json.dumps(record))
    (stand_in.prefix / "etc/prte-mca-params.conf").unlink()
    conf, leaking = stand_in.prefix / MCA_CONF, "shmem_mmap_relocate_backing_file = -1\n"
    end = "# ompibuild: end\n"
    conf.write_text(conf.read_text().replace(end, f"{leaking}{end}btl = self\n"))

    stand_in.env |= channel.env
    said = stand_in.install()
    assert "already holds this build" in said
    assert f"fix: ompibuild install --recipe {stand_in.prefix} --replace --ucx prebuilt" in said
    assert leaking not in conf.read_text()
    assert conf.read_text().endswith("btl = self\n")
    assert "= /dev/shm" in (stand_in.prefix / "etc/prte-mca-params.conf").read_text()


def test_a_download_counts_although_rattler_crashes_as_python_ends(tmp_path):
    (tmp_path / "rattler").mkdir()
    (tmp_path / "rattler/__init__.py").write_text(
        "import atexit, os, unittest.mock as mock\n"
        "atexit.register(os.abort)\n"
        "Channel, Client = lambda name: mock.Mock(base_url=name), mock.Mock()\n"
    )
    (tmp_path / "rattler/package_streaming.py").write_text(
        "async def download_to_writer(client, url, writer): writer.write(url.encode())"
    )
    argv = [sys.executable, CHECKOUT / "ompibuild/source/conda_client.py", "a", tmp_path / "a", "9"]
    subprocess.run(argv, env={"PYTHONPATH": tmp_path, "OMPIBUILD_CHANNEL": "mine"}, check=True)
    assert (tmp_path / "a").read_text() == "mine/a"


def recipe_naming(stand_in, channel, server, pin=None):
    server.files["/openmpi.tar.gz"] = content = (stand_in.shared / "openmpi.tar.gz").read_bytes()
    pins = {row["file"]: pin or row["sha256"] for row in channel.table["packages"].values()}
    lines = [f'tarball = "{server.url}/openmpi.tar.gz"', f'sha256 = "{digest(content)}"']
    lines += [f'cuda = "{stand_in.shared}/cuda"', 'ucx = "prebuilt"', 'ucc = "prebuilt"', "[pins]"]
    lines += [f'"{name}" = "{sha256}"' for name, sha256 in pins.items()]
    (recipe := stand_in.folder / "recipe.toml").write_text("\r\n".join(lines))
    stand_in.env |= channel.env | {"OMPIBUILD_CHANNEL": server.url}
    return recipe


def test_fetch_gets_all_that_a_recipe_needs_offline(stand_in, channel, server):
    recipe = recipe_naming(stand_in, channel, server)
    install = ["install", "--recipe", recipe, "--prefix", stand_in.prefix, "--offline", "--dry-run"]
    assert "has no whole copy" in stand_in.tool(*install, expect=3)
    assert "headers" not in stand_in.tool("fetch", "--recipe", recipe)
    planned = stand_in.tool(*install)
    assert "would be refused" not in planned and "--with-ucc=" in planned


def test_fetch_refuses_packages_that_the_recipe_does_not_pin(stand_in, channel, server):
    recipe = recipe_naming(stand_in, channel, server, pin="0" * 64)
    assert "the recipe pins other files" in stand_in.tool("fetch", "--recipe", recipe, expect=2)
    assert "ucc-" not in stand_in.tool("fetch", "--recipe", recipe, "--ucx", "prebuilt")
    assert "does not exist" in stand_in.tool("fetch", "--recipe", "gone.toml", expect=2)
