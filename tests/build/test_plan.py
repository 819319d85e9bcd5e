"""The exact commands of a build, and what makes two builds the same."""

import os
import subprocess
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from ompibuild.build import choices
from ompibuild.build.builtin_patches import BuiltinPatches
from ompibuild.build.dependencies.pmix import SitePmix
from ompibuild.build.dependencies.ucx import site_ucx
from ompibuild.build.options import InstallOptions
from ompibuild.build.replay import dry_run_script, replay_script
from ompibuild.build.spec import PADDED_PREFIX, BuildSpec
from ompibuild.machine.toolkits import Toolkit, choose_toolkit
from ompibuild.machine.ucx import Ucx
from ompibuild.source.request import Source, SourceRequest
from ompibuild.support.files import fingerprint

URL = "https://download.open-mpi.org/release/open-mpi/v5.0/openmpi-5.0.6.tar.gz"
DRY_RUN = """\
# CUDA 12.6 in /usr/local/cuda: in the usual folder
# libcuda.so stub: /usr/local/cuda/lib64/stubs
# Download openmpi-5.0.6.tar.gz
# SHA-256: 1d6dd41f6b53c00db23b40e56733d16a996fa743957ef8add8e117feffd92689
curl -fL --create-dirs -o /cache/downloads/1d6dd41f6b53c00d-openmpi-5.0.6.tar.gz {url}
# Unpack the source (unpack.out)
mkdir -p {work}/source
cd {work}/source
tar -xf /cache/downloads/1d6dd41f6b53c00d-openmpi-5.0.6.tar.gz --strip-components=1 --no-same-owner
# Configure (config.out)
mkdir -p {work}/build
cd {work}/build
{work}/source/configure --prefix={padded} --with-cuda=/usr/local/cuda \
--with-cuda-libdir=/usr/local/cuda/lib64/stubs --with-pmix=internal --with-prrte=internal \
--with-hwloc=internal --with-libevent=internal --disable-oshmem --without-ucx \
--disable-mpi-fortran --disable-dependency-tracking 'CFLAGS=-O2 -g'
# Compile (make.out)
make -j8
# Install into a staging folder (install.out)
make install DESTDIR={work}/stage
# Rewrite the padded prefix in the staged files to /opt/openmpi
# Check the staged files, then copy them to /opt/openmpi
ompibuild verify --prefix /opt/openmpi
"""


@pytest.fixture
def chosen(tmp_path, env, monkeypatch):
    """A machine whose /usr/local/cuda links to cuda-12.6, with 11.8 beside it."""
    local = tmp_path / "root/usr/local"
    for name, version in (("cuda-12.6", 12060), ("cuda-11.8", 11080)):
        target = local / name / "targets/x86_64-linux"
        for folder in (target / "include", target / "lib/stubs", local / name / "compat"):
            folder.mkdir(parents=True)
        (target / "include/cuda.h").write_text(f"#define CUDA_VERSION {version}\n")
        for folder in (target / "lib/stubs", local / name / "compat"):
            argv = ["cc", "-shared", "-xc", os.devnull, "-o", folder / "libcuda.so"]
            subprocess.run(argv, check=True)
        (local / name / "include").symlink_to("targets/x86_64-linux/include")
        (local / name / "lib64").symlink_to("targets/x86_64-linux/lib")
    (local / "cuda").symlink_to("cuda-12.6")
    monkeypatch.setattr(choices, "choose_toolkit", partial(choose_toolkit, root=tmp_path / "root"))
    monkeypatch.setattr("ompibuild.build.schedulers.may_lack_the_network", lambda env: False)

    def run(url, *configure_args, **more_env):
        options = InstallOptions(
            Path("/opt/openmpi"),
            SourceRequest(tarball=url),
            dependencies={"ucx": "no"},
            jobs=8,
            stock=True,
            build_dir=Path("/scratch"),
            cache_dir=Path("/cache"),
            configure_args=configure_args,
        )
        return choices.choose_build(options, env | {"PATH": "/usr/bin", "FC": "false"} | more_env)

    return run


def test_the_dry_run_for_5_0_6_with_a_linked_toolkit(chosen, tmp_path):
    found = chosen(URL, "CFLAGS=-O2 -g")
    work = f"/scratch/ompibuild-{os.getuid()}/{fingerprint('/opt/openmpi')}"
    expected = DRY_RUN.format(padded=PADDED_PREFIX, url=URL, work=work)
    assert dry_run_script(found).replace(str(tmp_path / "root"), "") == expected


def test_a_dry_run_changes_nothing(stand_in, snapshot):
    before = snapshot(stand_in.folder)
    assert "make install DESTDIR=" in stand_in.install("--dry-run")
    assert snapshot(stand_in.folder) == before


def test_replay_keeps_users_text_as_text_and_holds_no_secret(chosen, tmp_path):
    nasty = f"$(touch {tmp_path}/ran) `touch {tmp_path}/ran`\n'\""
    url = URL.replace("://", "://me:hunter2@")
    found = chosen(url, f"--with-ident-string={nasty}", CPATH=nasty, API_TOKEN="hunter2")
    script = replay_script(found)
    assert "hunter2" not in script + dry_run_script(found)
    assert "ompibuild " not in "".join(line for line in script.splitlines() if line[:1] != "#")
    shown = script[script.index("export CPATH") :].partition("\n#")[0].strip() + '; echo "$CPATH"'
    assert subprocess.check_output(["bash", "-c", shown], text=True) == f"{nasty}\n"
    subprocess.run(["bash", "-n"], input=script, text=True, check=True)
    assert not (tmp_path / "ran").exists()


SPEC = BuildSpec(
    prefix=Path("/p"),
    work=Path("/w"),
    source=Source("a.tar.gz", "5.0.7", "ab", "here", Path("/a.tar.gz")),
    toolkit=Toolkit(Path("/cuda"), Path("/cuda/include"), None, "12.6", "why"),
    compilers={"CC": "gcc 12"},
    fortran=True,
    variables={},
    architecture="x86_64",
    libc="glibc 2.36",
    jobs=2,
)
PMIX = (
    SitePmix("pmix", Path("/pmix"), Path("/pmix/lib"), "5.0.1", cppflags="-I/pmix/include/pmix"),
)
UCX = (site_ucx(Ucx(Path("/ucx"), Path("/ucx/lib"), "1.22.0", has_cuda=True, has_threads=True)),)


@pytest.mark.parametrize(
    "change",
    [
        {"source": replace(SPEC.source, sha256="cd")},
        {"toolkit": replace(SPEC.toolkit, version="13.0")},
        {"builtin": BuiltinPatches.of_release("5.0.7")},
        {"header_sha256": "ef"},
        {"compilers": {"CC": "gcc 13"}},
        {"variables": {"CFLAGS": "-g"}},
        {"extra_args": ("--enable-debug",)},
        {"fortran": False},
        {"html_docs": True},
        {"architecture": "aarch64"},
        {"libc": "glibc 2.39"},
        {"modules": ("gnu12",)},
        {"dependencies": UCX},
        {"dependencies": PMIX},
    ],
)
def test_whatever_changes_the_files_changes_the_key(change):
    assert replace(SPEC, **change).key != SPEC.key


def test_the_patches_that_are_left_out_change_the_ident_and_not_the_key():
    whole = replace(SPEC, builtin=BuiltinPatches.of_release("5.0.7"))
    none = replace(whole, builtin=whole.builtin.only([]))
    assert (none.key, none.stock_key) == (whole.key, SPEC.key)
    ident = f"--with-ident-string=%VERSION%+ompibuild-0-of-{len(whole.builtin.tried)}-patches"
    assert none.configure_args() == [*SPEC.configure_args(), ident]


def test_folders_and_jobs_do_not_change_the_key():
    assert replace(SPEC, prefix=Path("/q"), work=Path("/x"), jobs=64).key == SPEC.key


def test_4_1_gets_no_options_that_it_does_not_know():
    args = replace(SPEC, source=replace(SPEC.source, version="4.1.4")).configure_args()
    assert "--enable-mpirun-prefix-by-default" in args
    assert not [word for word in args if "libdir" in word or "prrte" in word]


def test_an_external_pmix_brings_the_systems_libevent_and_hwloc():
    args = replace(SPEC, dependencies=PMIX).configure_args()
    assert args[-2:] == [
        "CPPFLAGS=-I/pmix/include/pmix",
        f"LDFLAGS=-Wl,-rpath,{PADDED_PREFIX}/lib -Wl,-rpath,/pmix/lib",
    ]
    assert {"--with-pmix=/pmix", "--with-hwloc=external", "--with-libevent=external"} <= set(args)


@pytest.mark.parametrize(
    "theirs", [{"variables": {"LDFLAGS": "-L/x"}}, {"extra_args": ("LDFLAGS=-L/x",)}]
)
def test_ucx_joins_the_run_path_beside_the_users_own_flags(theirs):
    args = replace(SPEC, dependencies=UCX, **theirs).configure_args()
    assert args[-1] == f"LDFLAGS=-L/x -Wl,-rpath,{PADDED_PREFIX}/lib -Wl,-rpath,/ucx/lib"


def test_a_prefix_that_the_loader_knows_still_gets_a_run_path():
    args = replace(SPEC, on_loader_path=True).configure_args()
    assert args[-1] == f"LDFLAGS=-Wl,-rpath,{PADDED_PREFIX}/lib"
