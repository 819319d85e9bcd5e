import os
import subprocess
from pathlib import Path

import pytest

from ompibuild.activate.commands import COMMANDS_FOLDER
from ompibuild.machine.modules import compare_with_build, loaded_modules
from tests.standin.prefixes import ODD_NAME, make_prefix, write_manifest, write_site_modules

LMOD_INIT = "/usr/share/lmod/lmod/init/bash"
# Another module system's init/bash may be named, to try the Tcl file with it.
INIT = os.environ.get("OMPIBUILD_TEST_MODULE_INIT", LMOD_INIT)
BUILT_WITH = ["gnu12/12.2", "CUDA/12.4"]
OURS = "openmpi/5.0.7-cuda"


@pytest.fixture
def modules(tmp_path):
    return write_site_modules(tmp_path / "modules", *BUILT_WITH, "mpich/4.1", "openmpi/4.1.6")


@pytest.fixture
def after(env, modules, tmp_path):
    """The environment after some commands in a shell that has `module`."""
    if not Path(INIT).exists():
        pytest.skip("needs Lmod: apt-get install lmod")

    def run(commands):
        script = f". {INIT}; MODULEPATH={modules}; {commands}\n/usr/bin/env -0"
        options = {"env": env | {"MODULEPATH": str(modules)}, "cwd": tmp_path}
        output = subprocess.check_output(["bash", "-c", script], text=True, **options)
        return dict(item.split("=", 1) for item in output.split("\0") if item)

    return run


@pytest.fixture(params=[".lua", ""], ids=["lua", "tcl"])
def write(request, ompibuild, modules):
    def run(prefix):
        result = ompibuild(
            "module", "--prefix", prefix, "--output", modules / (OURS + request.param)
        )
        assert result.returncode == 0, result.stderr
        assert f"module use {modules}; module load {OURS}\n" in result.stdout

    return run


def test_loads_the_builds_modules_and_unloads_without_a_trace(write, after, env, tmp_path):
    prefix = make_prefix(tmp_path / "mpi", modules=[*BUILT_WITH, "openmpi/4.1.6"])
    write(prefix)
    loaded = after(f"unset MANPATH; module load {OURS}")
    assert loaded["LOADEDMODULES"].split(":") == [*BUILT_WITH, OURS]
    assert loaded["PATH"] == f"{prefix}/bin:{env['PATH']}:{COMMANDS_FOLDER}"
    assert loaded["MANPATH"].split(":")[0] == f"{prefix}/share/man"
    assert "" in loaded["MANPATH"].split(":")
    assert loaded["PKG_CONFIG_PATH"] == f"{prefix}/share/ompibuild/pkgconfig"
    assert loaded["MPI4PY_LIBMPI"] == f"{prefix}/lib/libmpi.so.40"
    assert "LD_LIBRARY_PATH" not in loaded
    assert compare_with_build(prefix, loaded) is None

    unloaded = after(f"module load {OURS}; module unload {OURS}")
    assert unloaded["PATH"] == env["PATH"]
    assert not [name for name, value in unloaded.items() if str(prefix) in value]
    assert "SITE_CUDA" not in unloaded


def test_it_offers_our_stub_last(write, after, env, tmp_path):
    prefix = make_prefix(tmp_path / "mpi")
    (stubs := prefix / "share/ompibuild/stubs").mkdir()
    (stubs / "libcuda.so").touch()
    write(prefix)
    loaded = after(f"export LIBRARY_PATH=/mine; module load {OURS}")
    assert loaded["PATH"] == f"{prefix}/bin:{env['PATH']}:{stubs.parent}:{COMMANDS_FOLDER}"
    assert loaded["LIBRARY_PATH"] == f"/mine:{stubs}" and "LD_LIBRARY_PATH" not in loaded


def test_its_help_names_the_wrapper(write, after, tmp_path):
    prefix = make_prefix(tmp_path / "mpi")
    (prefix / "bin/ompibuild-rank").touch()
    write(prefix)
    shown = after(f'export SHOWN="$(module help {OURS} 2>&1)"')["SHOWN"]
    assert "mpirun -n 2 ompibuild-rank PROGRAM" in shown


def test_conflicts_with_other_mpis_and_leaves_the_users_modules(write, after, tmp_path):
    write(make_prefix(tmp_path / "mpi", modules=BUILT_WITH))
    assert after(f"module load mpich; module load {OURS}")["LOADEDMODULES"] == "mpich/4.1"
    kept = after(f"module load CUDA/12.4; module load {OURS}; module unload {OURS}")
    assert kept["LOADEDMODULES"] == "CUDA/12.4"


def test_an_odd_path_stays_text(write, after, tmp_path):
    prefix = make_prefix(tmp_path / ODD_NAME.replace('"', "").replace("\\", ""))
    write(prefix)
    loaded = after(f"module load {OURS}")
    assert loaded["MPI_HOME"] == str(prefix)
    assert loaded["PATH"].startswith(f"{prefix}/bin:")
    assert not (tmp_path / "hacked").exists()


def test_only_lua_can_hold_a_quote_or_backslash(ompibuild, after, modules, tmp_path):
    prefix = make_prefix(tmp_path / ODD_NAME)
    assert ompibuild("module", "--prefix", prefix, "--output", modules / OURS).returncode == 2
    assert not (modules / OURS).exists()
    ompibuild("module", "--prefix", prefix, "--output", modules / f"{OURS}.lua")
    assert after(f"module load {OURS}")["MPI_HOME"] == str(prefix)


def test_overwrites_only_its_own_file(ompibuild, tmp_path):
    words = ("module", "--prefix", make_prefix(tmp_path / "mpi"), "--output", "5.0.7.lua")
    assert [ompibuild(*words).returncode for _ in range(2)] == [0, 0]
    (tmp_path / "5.0.7.lua").write_text("-- the site's own\n")
    assert ompibuild(*words).returncode == 2
    assert (tmp_path / "5.0.7.lua").read_text() == "-- the site's own\n"


def test_warns_of_a_name_that_hides_the_format(ompibuild, tmp_path):
    prefix = make_prefix(tmp_path / "mpi")
    result = ompibuild("module", "--prefix", prefix, "--format", "lua", "--output", "5.0.7")
    assert 'family("mpi")' in (tmp_path / "5.0.7").read_text()
    assert "will read the file as tcl" in result.stderr


@pytest.mark.real
@pytest.mark.sample(1)
def test_after_loading_mpicc_builds_a_program_that_runs(write, after, real_prefix, tmp_path):
    write(real_prefix)
    (tmp_path / "size.c").write_text(
        "#include <mpi.h>\n#include <stdio.h>\n"
        "int main(void) { int size; MPI_Init(0, 0); MPI_Comm_size(MPI_COMM_WORLD, &size);\n"
        '  printf("of %d\\n", size); return MPI_Finalize(); }\n'
    )
    after(
        f"module load {OURS} && mpicc size.c -o size && ldd size > libraries && "
        "mpirun --allow-run-as-root --oversubscribe -n 2 ./size > said"
    )
    assert (tmp_path / "said").read_text() == "of 2\nof 2\n"
    assert f"{real_prefix}/lib/libmpi.so.40" in (tmp_path / "libraries").read_text()


@pytest.mark.parametrize("site", [["openmpi/4.1.6", "hdf5/1.14"], ["ohpc/1"]])
def test_a_module_that_needs_or_brings_an_mpi_is_left_out(
    write, after, modules, tree, tmp_path, site
):
    tree(modules, {"ohpc/1": "#%Module\nmodule load mpich/4.1\n"})
    write(make_prefix(tmp_path / "mpi", modules=[BUILT_WITH[0], *site, BUILT_WITH[1]]))
    assert after(f"module load {OURS}")["LOADEDMODULES"].split(":") == [*BUILT_WITH, OURS]


def test_in_a_hierarchy_the_compiler_above_is_not_to_be_unloaded(
    ompibuild, after, modules, tree, tmp_path
):
    prefix = make_prefix(tmp_path / "mpi")
    tree(modules, {"gcc/12.lua": f'prepend_path("MODULEPATH", "{tmp_path}/under-gcc")\n'})
    ompibuild("module", "--prefix", prefix, "--output", f"under-gcc/{OURS}.lua")
    loaded = after(f"module load gcc CUDA {OURS}")
    fix = compare_with_build(prefix, loaded).fix
    assert fix.splitlines()[0] == "module unload CUDA/12.4"
    assert "goes with gcc/12, so keep that loaded" in fix
    write_manifest(prefix, loaded_modules(loaded))  # as that install does
    assert compare_with_build(prefix, loaded) is None


def test_an_inherited_opal_prefix_is_unset(write, after, tmp_path):
    write(make_prefix(tmp_path / "mpi"))
    assert "OPAL_PREFIX" not in after(f"export OPAL_PREFIX=/opt/hpcx; module load {OURS}")


def test_its_folders_are_readable_whatever_the_umask(ompibuild, tmp_path):
    ompibuild("module", "--prefix", make_prefix(tmp_path / "mpi"), "--output", "a/b/1", umask=0o077)
    modes = [(tmp_path / name).stat().st_mode & 0o777 for name in ("a", "a/b", "a/b/1")]
    assert modes == [0o755, 0o755, 0o644]


def test_the_builds_python_does_not_displace_the_users(write, after, modules, tmp_path):
    write_site_modules(modules, "Python/3.11", "Python/3.9")
    prefix = make_prefix(tmp_path / "mpi", modules=[*BUILT_WITH, "Python/3.11"])
    write(prefix)
    loaded = after(f"module load Python/3.9 {OURS} && ompibuild --version >&2 && export RAN=yes")
    assert loaded["LOADEDMODULES"].split(":") == ["Python/3.9", *BUILT_WITH, OURS]
    assert loaded["RAN"] and compare_with_build(prefix, loaded) is None
