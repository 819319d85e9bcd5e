"""The commands of docs/guides/cluster.md, with a folder of the test's in place of /shared."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.activate.test_modulefile import LMOD_INIT
from tests.conftest import CHECKOUT
from tests.standin.prefixes import write_site_modules
from tests.standin.project import NOBODY

pytestmark = pytest.mark.real
BLOCKS = re.findall(r"(?ms)^```sh\n(.*?)^```", (CHECKOUT / "docs/guides/cluster.md").read_text())
NO_NETWORK = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
AS_A_USER = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"


@pytest.fixture
def shared():
    """pytest's own folders are private."""
    if os.geteuid() or not Path(LMOD_INIT).exists():
        pytest.skip("needs root and Lmod")
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


def follow(script, shared, folder, env, before=()):
    """The build is the dry run's, which also looks whether the cache has all that it needs."""
    script = re.sub(r"(?m)^\S*ompibuild (fetch|install) [^#\n]*", r"\g<0> --source debian ", script)
    script = re.sub(r"(?m)^ompibuild (install|verify|tune) [^#\n]*", r"\g<0> --dry-run ", script)
    script = f". {LMOD_INIT}; module use {shared}/site\nset -e\n{script}"
    argv = [*before, "bash", "-c", script.replace("/shared/", f"{shared}/")]
    result = subprocess.run(argv, cwd=folder, env=env, capture_output=True, text=True, timeout=900)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


@pytest.fixture
def clone(tmp_path):
    for name in ("ompibuild", "examples", "logs"):
        shutil.copytree(CHECKOUT / name, tmp_path / "clone" / name, symlinks=True)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, tmp_path / "clone")
    return tmp_path / "clone"


@pytest.fixture
def connected(tmp_path):
    return os.environ | {"PATH": SYSTEM_PATH, "OMPIBUILD_CACHE_DIR": str(tmp_path / "cache")}


@pytest.mark.sample(0)
def test_with_internet(shared, clone, connected):
    write_site_modules(shared / "site", "gnu12/12.2", "CUDA/12.4")
    assert "/source/configure" in follow(BLOCKS[0], shared, clone, connected)


def test_with_no_internet_up_to_a_users_first_job(shared, clone, connected, default_prefix, env):
    make_kit, offline, *admins, users = BLOCKS[1:]
    follow(make_kit, shared, clone, connected)
    shutil.move(clone / "kit", shared / "ompibuild/kit")
    shutil.rmtree(clone)
    env |= {"PATH": SYSTEM_PATH, "OMPIBUILD_CHANNEL": ""}
    said = follow(offline, shared, shared, env, NO_NETWORK)
    assert "--with-ucx=" in said and "would be refused" not in said and "# Download" not in said

    # The tests' own build takes the place of that one.
    tool, pack = f"{shared}/ompibuild/venv/bin/ompibuild", shared / "mpi.pack"
    packing = [tool, "pack", "--prefix", default_prefix, "--output", pack]
    unpacking = [tool, "install", "--from-pack", pack, "--prefix", shared / "ompi", "--no-verify"]
    script = [shlex.join(map(str, argv)) for argv in (packing, unpacking)]
    script += [". /shared/ompibuild/venv/bin/activate", *admins]
    said = follow("\n".join(script), shared, shared, env, NO_NETWORK)
    assert said.count("#SBATCH --partition=gpu") == 3 and "other users" not in said

    (home := shared / "home").mkdir()
    os.chown(home, NOBODY, NOBODY)
    users += "command -v python3"
    said = follow(users, shared, home, env | {"HOME": str(home)}, [*NO_NETWORK, *AS_A_USER])
    assert said.count("Hello, World!") == 2 and "\n/usr/bin/python3\n" in said
