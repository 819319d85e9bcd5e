"""A clean clone to build images in, with `docker` and `apptainer` of engine.py."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from ompibuild.source.network.debian import apt_mirrors
from tests.conftest import CHECKOUT
from tests.containers import engine
from tests.standin.hosts import write_program

GUIDE = CHECKOUT / "docs/guides/containers.md"
CERTIFICATES = Path("/usr/local/share/ca-certificates")
# What Debian's slim images leave out.
NOT_IN_SLIM = ("doc", "info", "locale", "man")


class Workshop:
    def __init__(self, folder):
        self.folder, self.store, self.clone = folder, folder / "store", folder / "clone"
        self.env = os.environ | {
            "PATH": f"{folder}/bin:{os.environ['PATH']}",
            "HOME": str(folder / "home"),
        }
        blocks = re.findall(r"(?ms)^```sh\n(.*?)^```", GUIDE.read_text())
        self.guide = re.sub(r"\\\n +", "", "".join(blocks)).splitlines()

    def sh(self, line, expect=0):
        """Gives stdout and stderr together."""
        pipes = {"input": "", "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        result = subprocess.run(["bash", "-ec", line], cwd=self.clone, env=self.env, **pipes)
        print(f"$ {line}\n{result.stdout[-6000:]}")
        assert result.returncode == expect and "Traceback" not in result.stdout
        return result.stdout

    def follow(self, part, expect=0):
        """Run the one line of the guide that holds this."""
        (line,) = (line for line in self.guide if part in line)
        return self.sh(line, expect)

    def root_of(self, image):
        return engine.root_of(self.store, image)

    @property
    def cache(self):
        """The Containerfile's cache mount."""
        (builds,) = engine.KEPT.glob("buildah-cache*/*/builds")
        return builds.parent


def output_of(*argv):
    return subprocess.run(argv, capture_output=True, text=True).stdout.strip()


def bootstrapped():
    """Debian 12, from the mirror that this machine's apt uses."""
    if not (tar := engine.KEPT / "bookworm.tar").exists():
        mirror = apt_mirrors(os.environ)[0]
        slim = [f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in NOT_IN_SLIM]
        # As in Debian's images, apt keeps no package that it has installed, and no index.
        slim += ['--aptopt=DPkg::Post-Invoke {"rm -f /var/cache/apt/archives/*.deb"; };']
        slim += [f'--aptopt=Dir::Cache::{name} "";' for name in ("pkgcache", "srcpkgcache")]
        draft = tar.with_name("draft.tar")
        argv = ["mmdebstrap", "--variant=minbase", *slim, "bookworm", draft, mirror]
        subprocess.run(argv, check=True)
        draft.rename(tar)
    return tar


def make_bases(store):
    """`site` is `base` with this machine's certificates and package index."""

    def buildah(*words):
        return engine.buildah(store, *words).stdout.strip()

    def commit(name):
        buildah("commit", container, name)
        buildah("push", name, f"docker-archive:{store}/{name}.tar")

    container = buildah("from", "scratch")
    buildah("add", container, bootstrapped(), "/")
    path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    buildah("config", "--env", f"PATH={path}", container)
    commit("base")
    if CERTIFICATES.is_dir():
        buildah("copy", container, CERTIFICATES, CERTIFICATES)
    index = output_of(sys.executable, "-m", "pip", "config", "get", "global.index-url")
    if index := os.environ.get("PIP_INDEX_URL", index):
        (store / "pip.conf").write_text(f"[global]\nindex-url = {index}\n")
        buildah("copy", container, store / "pip.conf", "/etc/pip.conf")
    commit("site")


@pytest.fixture(scope="session")
def workshop():
    if os.geteuid() or not all(map(shutil.which, ("buildah", "bwrap", "mmdebstrap"))):
        pytest.skip("needs root, buildah, bubblewrap and mmdebstrap")
    shop = Workshop(Path(tempfile.mkdtemp(prefix="ompibuild-images-")))
    shop.folder.chmod(0o755)  # Apptainer's user could not enter pytest's own folders.
    for folder in (engine.KEPT, shop.store, shop.folder / "home"):
        folder.mkdir(parents=True, exist_ok=True)
    for name in output_of("git", "-C", CHECKOUT, "ls-files", "-co", "--exclude-standard").split(
        "\n"
    ):
        (shop.clone / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, shop.clone / name, follow_symlinks=False)
    for name, program in {"docker": "docker", "apptainer": shutil.which("apptainer")}.items():
        line = shlex.join(map(str, [sys.executable, engine.__file__, shop.store, program]))
        write_program(shop.folder / "bin" / name, f'exec {line} "$@"')
    try:
        make_bases(shop.store)
        yield shop
    finally:
        shutil.rmtree(shop.folder)  # several GB


@pytest.fixture(scope="session")
def image(workshop):
    """The first time, this compiles Open MPI. .real/containers keeps that build."""
    assert "verdict: unproven" in workshop.follow("-t openmpi .").rpartition("--strict")[2]
    return workshop.root_of("openmpi")


@pytest.fixture(scope="session")
def build_stage(workshop, image):
    assert "==> Compile\n" not in workshop.follow("-t openmpi-build .")
    return workshop.root_of("openmpi-build")
