"""Which UCX, UCC and libfabric a build gets."""

from pathlib import Path

import pytest

from ompibuild.build.dependencies import FLAGS, defaults, ofi
from ompibuild.build.dependency import Choosing
from ompibuild.build.options import InstallOptions
from ompibuild.doctor.networks import find_network_facts
from ompibuild.errors import MissingError, UsageError
from ompibuild.machine.networks import find_networks
from ompibuild.source.request import SourceRequest

UCX_FACTS = "# Library version: {}\n#define ENABLE_MT 1"


@pytest.fixture
def choose(tmp_path):
    """Gives where each dependency comes from, and the warnings."""

    def run(env=None, release="5.0.7", configure_args=(), **flags):
        options = InstallOptions(Path("/p"), dependencies=flags, configure_args=configure_args)
        flags = defaults.completed_flags(options, None, {})
        env = {"PATH": "", **(env or {})}
        choosing = Choosing(flags, SourceRequest(), release, tmp_path, env)
        for flag in FLAGS:
            if dependency := flag.choose(choosing):
                choosing.chosen[flag.name] = dependency
        used = (each for each in choosing.chosen.values() if each.in_use)
        return {each.name: each.root or "prebuilt" for each in used}, choosing.warnings

    return run


@pytest.fixture
def site(tmp_path, tree, script, library):
    """Makes a site's UCX, and beside it a UCC that calls the function named."""

    def make(version="1.18.0", calls="ucp_init", modules=("mc_cuda", "ec_cuda", "tl_ucp")):
        ucx, ucc = tmp_path / "hpcx/ucx", tmp_path / "hpcx/ucc"
        script(ucx / "bin/ucx_info", f"echo '{UCX_FACTS.format(version)}'")
        library(ucx / "lib/libucp.so", source="void ucp_init(void) {}")
        names = ("include/ucp/api/ucp.h", "lib/libucp.so.0", "lib/ucx/libuct_cuda.so.0")
        tree(ucx, dict.fromkeys(names, ""))
        library(ucc / "lib/libucc.so", source=f"void {calls}(void); void f(void) {{ {calls}(); }}")
        names = ("include/ucc/api/ucc.h", *(f"lib/ucc/libucc_{name}.so" for name in modules))
        return ucx, tree(ucc, dict.fromkeys(names, ""))

    return make


@pytest.fixture
def libfabric(tmp_path, tree):
    header = "#define FI_MAJOR_VERSION 1\n#define FI_MINOR_VERSION 22\n"
    return tree(
        tmp_path / "opt/amazon/efa", {"include/rdma/fabric.h": header, "lib/libfabric.so": ""}
    )


def test_with_nothing_on_the_machine_the_default_is_the_prebuilt_ucx_alone(choose):
    assert (
        choose() == choose(ucx="prebuilt") == choose(release="4.1.2") == ({"ucx": "prebuilt"}, [])
    )
    pair = ({"ucx": "prebuilt", "ucc": "prebuilt"}, [])
    assert choose(ucc="auto") == choose(ucc="prebuilt") == pair


def test_the_sites_ucx_comes_first_and_its_ucc_only_on_request(choose, site):
    ucx, ucc = site()
    assert choose({"UCX_HOME": str(ucx)}) == ({"ucx": ucx}, [])
    assert choose({"UCX_HOME": str(ucx)}, ucc="auto") == ({"ucx": ucx, "ucc": ucc}, [])


def test_released_flags_keep_their_meaning(choose, site):
    ucx, _ = site()
    assert choose(ucx="no") == choose(ucx="auto") == ({}, [])
    assert choose(ucx=ucx) == choose({"UCX_HOME": str(ucx)}, ucx="auto") == ({"ucx": ucx}, [])
    assert choose(ucx=ucx, configure_args=("--with-ucc=/mine",)) == ({"ucx": ucx}, [])


def test_a_sites_ucx_that_no_ucc_fits_gets_a_warning(choose, site):
    ucx, _ = site(calls="ucp_newer")
    chosen, (warning,) = choose({"UCX_HOME": str(ucx)}, ucc="auto")
    assert chosen == {"ucx": ucx}
    assert "--ucx prebuilt" in warning.fix


@pytest.mark.parametrize(
    ("made", "message"),
    [({"calls": "ucp_newer"}, "does not fit the UCX"), ({"modules": ("tl_ucp",)}, "has no CUDA")],
)
def test_an_unusable_ucc_is_refused(choose, site, made, message):
    ucx, ucc = site(**made)
    with pytest.raises(UsageError, match=message):
        choose(ucx=ucx, ucc=ucc)


def test_the_prebuilt_ucc_goes_only_with_the_ucx_release_that_it_was_built_for(choose, site):
    with pytest.raises(UsageError, match=r"does not fit UCX 1\.18"):
        choose(ucx=site()[0], ucc="prebuilt")
    ucx, _ = site("1.22.1")
    assert choose(ucx=ucx, ucc="prebuilt")[0] == {"ucx": ucx, "ucc": "prebuilt"}
    with pytest.raises(UsageError, match="needs UCX"):
        choose(ucx="no", ucc="prebuilt")


def test_another_architecture_or_an_old_release_does_without_with_one_warning(choose, monkeypatch):
    chosen, (warning,) = choose(release="4.1.2", ucc="auto")
    assert (chosen, "cannot use UCC" in warning.detail) == ({"ucx": "prebuilt"}, True)
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    chosen, (warning,) = choose()
    assert (chosen, "this machine is aarch64" in warning.detail) == ({}, True)
    with pytest.raises(MissingError, match="aarch64"):
        choose(ucx="prebuilt")


@pytest.mark.parametrize(
    ("files", "name"),
    [
        (
            {
                "sys/class/infiniband/rdmap16s27/device/driver": "-> ../../../../efa",
                "sys/efa/x": "",
            },
            "EFA",
        ),
        ({"sys/class/infiniband/hfi1_0/x": ""}, "Omni-Path"),
        ({"sys/class/cxi/cxi0/x": ""}, "Slingshot"),
    ],
)
def test_doctor_knows_the_networks_of_libfabric(tmp_path, tree, libfabric, files, name):
    assert find_networks(tree(tmp_path, files)) == [name]
    checks = {check.id: check for check in find_network_facts({"PATH": ""}, tmp_path).checks()}
    assert (checks["network"].detail, checks["ucx"].status) == (name, "skip")
    assert f"libfabric 1.22 in {libfabric} has no CUDA" in checks["ofi"].detail


def test_on_such_a_network_install_takes_libfabric_and_brings_no_ucx(
    choose, libfabric, monkeypatch
):
    for module in (defaults, ofi):
        monkeypatch.setattr(module, "libfabric_network", lambda: "EFA")
    chosen, (warning,) = choose({"LIBFABRIC_HOME": str(libfabric)})
    assert (chosen, "has no CUDA" in warning.detail) == ({"ofi": libfabric}, True)
    (libfabric / "lib/libfabric.so").write_bytes(b"cuPointerGetAttribute\0")
    assert choose(ofi=libfabric) == ({"ofi": libfabric}, [])
    with pytest.raises(UsageError, match="no libfabric"):
        choose(ofi=libfabric / "lib")


def test_ofi_auto_without_a_libfabric_keeps_the_default_ucx(choose, monkeypatch):
    for module in (defaults, ofi):
        monkeypatch.setattr(module, "find_libfabric", lambda _env: None)
    assert choose(ofi="auto")[0] == choose()[0] != {}
