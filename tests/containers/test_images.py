"""Build both example images by the guide's lines, and use them as locked-down containers."""

import json
import os
import re
import shutil

import pytest

from ompibuild.support.files import size_of
from tests.containers.conftest import GUIDE
from tests.standin.project import NOBODY

pytestmark = pytest.mark.containers
LOCKED = "docker run --rm --read-only"
NAMELESS = f"{LOCKED} --user 12345"
WAYS = {
    "root": f"{LOCKED} --tmpfs /tmp openmpi",
    "a user with no home": f"{NAMELESS} --tmpfs /tmp openmpi env -u HOME",
    "nothing writable but /dev/shm": f"{NAMELESS} -e TMPDIR=/dev/shm openmpi",
}
APPTAINER_WAYS = {
    "an ordinary user": "apptainer exec --no-home --pwd / openmpi.sif",
    "root in the container": "apptainer exec --fakeroot --no-home --pwd / openmpi.sif",
}
EIGHT_RANKS = "ompibuild run -n 8 -- python -c"
# 16 MiB a rank, so together they are twice as large as /dev/shm.
SUM = """'
import numpy
from mpi4py import MPI
world = MPI.COMM_WORLD
numbers = numpy.full(1 << 21, world.rank)
world.Allreduce(MPI.IN_PLACE, numbers)
preloaded = "libompibuild" in open("/proc/self/maps").read()
print(f"sum {numbers.min()} {numbers.max()} {preloaded};")'"""

HELLO = """
#include <mpi.h>
#include <stdio.h>
int main(int size, char **argv) {
    MPI_Init(NULL, NULL);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    printf("one of %d\\n", size);
    return MPI_Finalize();
}
"""


def assert_it_works(workshop, start):
    said = workshop.sh(f"{start} ompibuild verify --host-only --strict --json")
    report, _ = json.JSONDecoder().raw_decode(said[said.index("{\n") :])
    statuses = {check["id"]: check["status"] for check in report["checks"]}
    assert {statuses[name] for name in ("files", "no-stub", "ucx", "calls", "stack")} == {"pass"}
    assert statuses["c-program"] == "skip"
    said = workshop.sh(f"{start} {EIGHT_RANKS} {SUM}")
    assert said.count("sum 28 28 True;") == 8 and "warning" not in said


@pytest.mark.parametrize("way", WAYS)
def test_it_verifies_and_runs_eight_ranks(workshop, image, way):
    assert_it_works(workshop, WAYS[way])


def test_with_a_read_only_tmp_run_works_and_verify_names_the_fix(workshop, image):
    assert workshop.sh(f"{NAMELESS} openmpi {EIGHT_RANKS} {SUM}").count("sum 28 28") == 8
    said = workshop.sh(f"{NAMELESS} openmpi ompibuild verify --host-only --strict", expect=1)
    assert "export TMPDIR=/dev/shm" in said and "counts these warnings: tmpdir)" in said


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("run --watch -n 2 -- python -m mpi4py.bench ringtest", "MPI_Send"),
        ("lab /tmp/lab", "The lab is in /tmp/lab"),
        ("bench --host-only --max-size 8", "logs: /tmp/ompibuild-logs-"),
    ],
)
def test_the_other_commands_work_there_too(workshop, image, command, said):
    assert said in workshop.sh(f"{WAYS['a user with no home']} ompibuild {command}")


def test_verify_fails_in_a_damaged_image(workshop, image):
    damage = "rm /opt/openmpi/lib/openmpi/mca_accelerator_cuda.so"
    line = f"docker run --rm openmpi sh -c '{damage}; ompibuild verify --host-only --strict'"
    assert "failed: files" in workshop.sh(line, expect=1)


def test_the_guides_jobs(workshop, image):
    assert "no GPU transfer was tried" in workshop.follow("all openmpi ompibuild verify", expect=4)
    assert workshop.follow("--user 12345").count(" of 8 on ") == 8


def test_a_users_program_is_compiled_in_the_first_stage(workshop, build_stage):
    (app := workshop.clone / "app").mkdir()
    (recipe,) = re.findall(r"(?ms)^```dockerfile\n(.*?)^```", GUIDE.read_text())
    (app / "Containerfile").write_text(recipe)
    (app / "hello.c").write_text(HELLO)
    workshop.follow("-t app app")
    assert workshop.follow("-- hello").count("one of 2") == 2


def test_an_image_is_made_from_a_pack(workshop, image):
    volume = f"-v {workshop.clone}:/mnt"
    workshop.sh(f"docker run --rm {volume} openmpi ompibuild pack --output /mnt/openmpi.pack")
    build = "docker build -f examples/containers/Containerfile -t packed"
    said = workshop.sh(f"{build} --build-arg INSTALL_ARGS='--from-pack openmpi.pack' .")
    (workshop.clone / "openmpi.pack").unlink()
    assert said.count("verdict: unproven") == 2


def test_it_asks_for_the_driver_and_has_none_of_its_own(workshop, image):
    lines = workshop.sh(f"{LOCKED} openmpi env").splitlines()
    assert {"NVIDIA_DRIVER_CAPABILITIES=compute,utility", "NVIDIA_VISIBLE_DEVICES=all"} < set(lines)
    assert [line for line in lines if line.startswith("LD_")] == []
    assert "libcuda" not in workshop.sh(f"{LOCKED} openmpi ldconfig -p")


def test_nothing_of_the_build_machine_stays(workshop, image):
    for name in ("etc/pip.conf", "usr/local/share/ca-certificates", "src", "root/.cache"):
        assert not (image / name).exists()
    assert [*image.glob("tmp/*"), *image.glob("mnt/*")] == []


def test_the_mpi_adds_under_80_mb(workshop, image, build_stage):
    """With -s it prints the manual's table. Of the system's libraries, only libnl is the MPI's."""
    libnl = sum(map(size_of, image.glob("usr/lib/*/libnl*")))
    sizes = {
        "base": size_of(workshop.root_of("base")),
        "MPI": size_of(image / "opt/openmpi") + libnl,
        "venv": size_of(image / "opt/venv"),
    }
    sizes["Python"] = size_of(image) - sum(sizes.values())
    sizes |= {"all": size_of(image), "first stage": size_of(build_stage)}
    print({name: f"{size / 1e6:.0f} MB" for name, size in sizes.items()})
    assert libnl and sizes["MPI"] < 80e6


@pytest.fixture(scope="module")
def sif(workshop, image):
    """An ordinary user builds it, with the Containerfile's build in the cache."""
    if not (shutil.which("apptainer") and shutil.which("fakeroot")):
        pytest.skip("needs fakeroot, and Apptainer, which conda-forge has")
    home = workshop.folder / "home"
    workshop.follow("mkdir -p")
    shutil.copytree(workshop.cache, home / "image-cache", dirs_exist_ok=True)
    for path in (workshop.clone, home, *home.rglob("*")):
        os.chown(path, NOBODY, NOBODY)
    said = workshop.follow("apptainer build")
    assert "==> Compile\n" not in said and said.count("verdict: unproven") == 2
    print(f"openmpi.sif: {(workshop.clone / 'openmpi.sif').stat().st_size / 1e6:.0f} MB")


@pytest.mark.parametrize("way", APPTAINER_WAYS)
def test_under_apptainer_it_verifies_and_runs_eight_ranks(workshop, sif, way):
    assert_it_works(workshop, f"OPAL_PREFIX=/its/mpi {APPTAINER_WAYS[way]}")


def test_the_guides_jobs_under_apptainer(workshop, sif):
    assert "no GPU transfer was tried" in workshop.follow("sif ompibuild verify", expect=4)
    assert workshop.follow("sif ompibuild run").count(" of 8 on ") == 8
    assert "The lab is in" in workshop.sh("apptainer exec openmpi.sif ompibuild lab ~/lab")
