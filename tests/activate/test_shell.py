import shutil
import subprocess
import sys

import pytest

from ompibuild.activate.commands import COMMANDS_FOLDER
from ompibuild.activate.shell import shell_setup
from ompibuild.activate.variables import variables_for
from tests.standin.prefixes import ODD_NAME, make_prefix

# For each real shell: its syntax, its options, and how its users evaluate a command's output.
SHELLS = {
    "bash": ("sh", ["-eu"], 'eval "$(cat setup)"'),
    "dash": ("sh", ["-eu"], 'eval "$(cat setup)"'),
    "zsh": ("sh", ["-feu"], 'eval "$(cat setup)"'),
    "tcsh": ("csh", ["-fe"], 'eval "`cat setup`"'),
    "fish": ("fish", ["--no-config"], "cat setup | source"),
}


@pytest.fixture(params=SHELLS)
def evaluate(request, env, tmp_path):
    """Evaluates the set-up of each prefix in turn, and gives the environment after."""
    if not shutil.which(request.param):
        pytest.skip(f"needs {request.param}")
    syntax, options, line = SHELLS[request.param]

    def run(*prefixes, **variables):
        lines = []
        for number, prefix in enumerate(prefixes):
            (tmp_path / f"setup{number}").write_text(
                shell_setup(variables_for(prefix, env), syntax)
            )
            lines.append(line.replace("setup", f"setup{number}"))
        (tmp_path / "script").write_text("\n".join([*lines, "/usr/bin/env -0\n"]))
        argv = [shutil.which(request.param), *options, "script"]
        shell = subprocess.run(argv, env=env | variables, cwd=tmp_path, capture_output=True)
        assert (shell.returncode, shell.stderr) == (0, b"")
        return dict(item.split("=", 1) for item in shell.stdout.decode().split("\0") if item)

    return run


@pytest.mark.parametrize("name", ["plain", ODD_NAME, "a[1]*"], ids=["plain", "odd", "pattern"])
@pytest.mark.parametrize("times", [1, 2])
def test_sets_exactly_the_installs_variables(evaluate, env, tmp_path, name, times):
    prefix = make_prefix(tmp_path / name)
    before, after = evaluate(), evaluate(*[prefix] * times)
    changed = {name: value for name, value in after.items() if before.get(name) != value}
    assert changed == {
        "PATH": f"{prefix}/bin:{env['PATH']}:{COMMANDS_FOLDER}",
        "OMPIBUILD_PYTHON": sys.executable,
        "MANPATH": f"{prefix}/share/man:",
        "PKG_CONFIG_PATH": f"{prefix}/share/ompibuild/pkgconfig",
        "MPI_HOME": str(prefix),
        "MPI4PY_LIBMPI": f"{prefix}/lib/libmpi.so.40",
    }
    assert not (tmp_path / "hacked").exists()


def test_keeps_what_the_lists_held(evaluate, tmp_path):
    prefix = make_prefix(tmp_path / "mpi")
    old = f"/{ODD_NAME}:/two  spaces"
    after = evaluate(prefix, prefix, MANPATH=old, PKG_CONFIG_PATH=old, MPI4PY_MPIABI="openmpi")
    assert after["MANPATH"] == f"{prefix}/share/man:{old}"
    assert after["PKG_CONFIG_PATH"] == f"{prefix}/share/ompibuild/pkgconfig:{old}"
    assert "MPI4PY_MPIABI" not in after


def test_our_stub_comes_last_and_never_reaches_the_loader(evaluate, env, tmp_path):
    prefix = make_prefix(tmp_path / f"{ODD_NAME}[1]*")
    (stubs := prefix / "share/ompibuild/stubs").mkdir()
    (stubs / "libcuda.so").touch()
    after = evaluate(prefix, prefix)
    assert after["PATH"] == f"{prefix}/bin:{env['PATH']}:{stubs.parent}:{COMMANDS_FOLDER}"
    assert after["LIBRARY_PATH"] == str(stubs) and "LD_LIBRARY_PATH" not in after
    assert evaluate(prefix, prefix, LIBRARY_PATH="/a  b")["LIBRARY_PATH"] == f"/a  b:{stubs}"


def test_the_last_install_evaluated_wins(evaluate, tmp_path):
    first, second = make_prefix(tmp_path / "mpi*"), make_prefix(tmp_path / "mpi2")
    after = evaluate(first, second, first)
    assert after["PATH"].startswith(f"{first}/bin:{second}/bin:")
    assert after["MPI_HOME"] == str(first)


def test_a_foreign_pkgconfig_folder_is_used_only_if_it_shadows_nothing(env, tmp_path):
    prefix = make_prefix(tmp_path / "mpi")
    shutil.rmtree(prefix / "share/ompibuild")

    def pkgconfig():
        return [item.value for item in variables_for(prefix, env) if item.name == "PKG_CONFIG_PATH"]

    assert pkgconfig() == []
    (prefix / "lib/pkgconfig/libevent.pc").unlink()
    assert pkgconfig() == [f"{prefix}/lib/pkgconfig"]


def test_the_systems_folders_are_not_moved_to_the_front(distro_prefix, env):
    assert all(item.action != "prepend" for item in variables_for(distro_prefix, env))


@pytest.mark.parametrize("name", ["a:b", "a\nb"])
def test_a_prefix_that_no_search_path_can_hold_is_refused(ompibuild, tmp_path, name):
    result = ompibuild("env", "--prefix", make_prefix(tmp_path / name))
    assert (result.returncode, result.stdout) == (2, "")
    assert "cannot go in a search path" in result.stderr


def test_env_names_missing_modules_outside_what_is_evaluated(ompibuild, env, tmp_path):
    prefix = make_prefix(tmp_path / "mpi", modules=["CUDA/12.4"])
    result = ompibuild("env", "--prefix", prefix, "--shell", "csh")
    assert result.stdout == shell_setup(variables_for(prefix, env), "csh")
    assert "module load CUDA/12.4" in result.stderr


@pytest.mark.real
def test_afterwards_mpi4py_uses_this_mpi(ompibuild, real_prefix, env):
    setup = ompibuild("env", "--prefix", real_prefix).stdout
    program = (
        "import mpi4py; mpi4py.rc.initialize = False; from mpi4py import MPI;"
        "print(open('/proc/self/maps').read())"
    )
    argv = ["sh", "-c", 'eval "$0"; "$@"', setup, sys.executable, "-c", program]
    maps = subprocess.check_output(argv, env=env | {"MPI4PY_MPIABI": "openmpi"}, text=True)
    mapped = {line.split()[-1] for line in maps.splitlines() if "/libmpi.so" in line}
    assert mapped == {str((real_prefix / "lib/libmpi.so.40").resolve())}
