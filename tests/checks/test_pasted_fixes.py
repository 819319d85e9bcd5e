"""Break a real install or its surroundings, paste the fix that verify gives, and see it pass."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ompibuild.checks import table
from ompibuild.checks.runner import run_rows
from ompibuild.checks.subject import Subject
from ompibuild.launch.launchers import Launch
from ompibuild.launch.session import open_session
from tests.checks.pasting import paste
from tests.standin.hosts import write_program
from tests.standin.narrowing import narrow, narrowed

pytestmark = pytest.mark.real
UCX = "lib/openmpi-ucx"


@pytest.fixture
def check(own_copy, step_log, monkeypatch):
    """One check of verify, after those that it needs."""

    def run(check_id, env, binary=None):
        with monkeypatch.context() as patch, open_session(Launch(own_copy), env, step_log) as shell:
            narrow(check_id, patch.setattr)
            checks = run_rows(table.FULL, Subject(shell, binary=binary))
        return next((each for each in checks if each.id == check_id), None)

    return run


@pytest.fixture
def mended(check, env, default_build, tmp_path):
    """Expect a status whose detail has these words, paste its fix, and expect a pass."""
    folders = ("OMPIBUILD_CACHE_DIR", "OMPIBUILD_BUILD_DIR", "XDG_STATE_HOME")
    env |= {name: default_build.env[name] for name in folders}

    def run(check_id, status, *words, binary=None, **variables):
        before = check(check_id, env | variables, binary)
        assert before.status == status, before
        assert all(str(word) in before.detail for word in words), before
        after = check(check_id, paste(before.fix, env | variables, tmp_path), binary)
        assert not after or after.status == "pass", (before, after)

    return run


@pytest.fixture
def conf(own_copy):
    """Add a line to one of the install's settings files for this test. Gives FILE:LINE."""
    saved = {}

    def add(name, line):
        file = own_copy / name
        saved.setdefault(file, file.read_bytes())
        file.write_text(f"{file.read_text()}{line}\n")
        return f"{file}:{file.read_text().count(chr(10))}"

    yield add
    for file, content in saved.items():
        file.write_bytes(content)


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ("a-x", "bin/prted"),
        ("o-x", "bin/opal_wrapper"),
        ("go-rx", UCX),
        ("-R go-rwx", UCX),
        ("o-r", "etc/openmpi-mca-params.conf"),
        ("o-x", "lib"),
    ],
)
@pytest.mark.sample(2)
def test_rights_that_were_taken_away(mended, own_copy, change, name):
    subprocess.run(["chmod", *change.split(), own_copy / name], check=True)
    mended("files", "fail", name)


def test_an_install_that_is_closed_as_a_whole_is_private_and_sound(check, own_copy, env):
    subprocess.run(["chmod", "-R", "go-rwx", own_copy], check=True)
    try:
        assert check("files", env).status == "pass"
    finally:
        subprocess.run(["chmod", "-R", "go+rX", own_copy], check=True)


def test_opening_a_folder_leaves_the_users_own_file_in_it_closed(mended, own_copy):
    (secret := own_copy / "etc/secret").touch(0o600)
    (own_copy / "etc").chmod(0o700)
    mended("files", "fail", "etc")
    assert secret.stat().st_mode & 0o077 == 0
    secret.unlink()


def overwrite(file, offset, content):
    with file.open("r+b") as opened:
        opened.seek(offset)
        opened.write(content)


def relink(link, target):
    link.unlink()
    link.symlink_to(target)


@pytest.mark.sample(0)
def test_each_damaged_file_fails_by_name_and_one_fix_mends_them_all(mended, own_copy):
    damages = [
        ("bin/oshrun", lambda link: relink(link, "/bin/true")),
        ("bin/prted", lambda file: overwrite(file, 8192, bytes(8192))),
        (f"{UCX}/lib/libibverbs.ob.1", lambda file: overwrite(file, 40_000, b"\xff" * 4)),
        ("lib/openmpi/mca_btl_smcuda.so", lambda file: os.truncate(file, 9000)),
        ("bin/ompibuild-rank", lambda file: os.truncate(file, 0)),
        ("bin/mpiexec", lambda link: relink(link, "gone")),
        ("bin/opal_wrapper", Path.unlink),
    ]
    for name, damage in damages:
        damage(own_copy / name)
    mended("files", "fail", *(name for name, _ in damages))


@pytest.mark.parametrize(
    ("check_id", "status", "name", "value"),
    [
        ("cuda-enabled", "fail", "opal_cuda_support", "0"),
        ("cuda-enabled", "fail", "accelerator", "null"),
        ("cuda-enabled", "warn", "coll", "^cuda"),
        ("plugin-path", "fail", "mca_base_component_path", "/nowhere"),
    ],
)
@pytest.mark.sample(1)
def test_a_setting_against_cuda(mended, conf, env, check_id, status, name, value):
    mended(check_id, status, name, **{f"OMPI_MCA_{name}": value})
    mended(check_id, status, conf("etc/openmpi-mca-params.conf", f"{name} = {value}"))


def test_the_users_own_files_under_an_odd_name(mended, env, own_copy, tmp_path):
    env["HOME"] = str(home := tmp_path / "it's $HOME & more")
    for folder, line, check_id in (
        (".openmpi", "mpi_cuda_support=0", "cuda-enabled"),
        (".pmix", f"mca_base_component_path = {own_copy}/lib/pmix", "plugin-path"),
    ):
        (home / folder).mkdir(parents=True)
        (file := home / folder / "mca-params.conf").write_text(f"# mine\n\n{line}")
        mended(check_id, "fail", f"{file}:3")


@pytest.mark.parametrize("line", ["pml = ob1", "opal_common_ucx_tls = rc_verbs"])
@pytest.mark.sample(0)
def test_a_line_that_keeps_ucx_off(mended, conf, line):
    mended("stack", "warn", line, conf("etc/openmpi-mca-params.conf", line))


@pytest.mark.sample(0)
def test_a_variable_that_keeps_ucx_off(mended):
    mended("stack", "warn", "OMPI_MCA_pml=^ucx", OMPI_MCA_pml="^ucx")


@pytest.mark.parametrize("value", ["sm,self", "^cuda", "^cuda_copy,ib", "sm,self,cuda_ipc"])
def test_transports_without_cuda(mended, conf, own_copy, env, value):
    mended("ucx-tls", "warn", f"UCX_TLS={value}", UCX_TLS=value)
    mended("ucx-tls", "warn", conf(f"{UCX}/etc/ucx/ucx.conf", f"UCX_TLS = {value} ; mine"))
    # UCX itself reads the mended line.
    shown = subprocess.check_output([own_copy / UCX / "bin/ucx_info", "-c"], env=env, text=True)
    after = {"^cuda": "all", "^cuda_copy,ib": "^ib"}.get(value, f"{value},cuda")
    assert f"\nUCX_TLS={after}\n" in shown


def test_a_variable_outranks_the_files_and_ob1_needs_no_transport(check, env):
    Path(env["HOME"], "ucx.conf").write_text("\ufeffUCX_TLS=tcp\r\n")
    assert "ucx.conf:1" in check("ucx-tls", env).detail
    assert not check("ucx-tls", env | {"UCX_TLS": "tcp,cuda_copy"})
    assert not check("ucx-tls", env | {"OMPI_MCA_pml": "ob1"})


def test_another_mpis_libraries_on_the_path(mended, own_copy, tmp_path):
    (other := tmp_path / "other mpi").mkdir()
    shutil.copy(next(own_copy.glob("lib/libopen-pal.so.??")), other)
    mended("libraries", "fail", other, LD_LIBRARY_PATH=f"/opt/a:{other}:/opt/b")


def test_another_ucx_on_the_path(mended, own_copy, tmp_path):
    other = shutil.copytree(own_copy / UCX / "lib", tmp_path / "ucx", symlinks=True)
    mended("ucx", "fail", other, LD_LIBRARY_PATH=str(other))


def test_a_program_that_gets_another_libmpi(mended, own_copy, distro_prefix, tmp_path):
    (tmp_path / "app.c").write_text("int MPI_Init(); int main(void) { return MPI_Init(0, 0); }")
    subprocess.run([own_copy / "bin/mpicc", "app.c", "-o", "app"], cwd=tmp_path, check=True)
    (other := tmp_path / "other").mkdir()
    shutil.copy(next(distro_prefix.glob("lib/*/libmpi.so.40")), other)
    mended("binary-mpi", "fail", other, binary=tmp_path / "app", LD_LIBRARY_PATH=str(other))


@pytest.mark.parametrize(
    ("check_id", "status", "variables"),
    [
        ("ompi-info", "fail", {"OPAL_PREFIX": "/usr"}),
        ("c-program", "warn", {"OMPI_CC": "no-such-cc"}),
        ("c-program", "fail", {"OMPI_CFLAGS": "--no-such-flag"}),
        ("fortran-program", "fail", {"OMPI_FC": "false"}),
        ("launch-settings", "warn", {"PRTE_MCA_hwloc_default_binding_policy": "numa"}),
        ("mpi4py", "fail", {"MPI4PY_MPIABI": "mpich"}),
        ("mpi4py", "warn", {"MPI4PY_LIBMPI": "/nowhere/libmpi.so"}),
    ],
)
@pytest.mark.sample(1)
def test_a_variable_in_the_way(mended, check_id, status, variables):
    mended(check_id, status, **variables)


@pytest.mark.sample(0)
def test_an_install_that_was_put_on_the_path_by_hand(mended, own_copy, env):
    mended("mpi4py", "warn", "your own mpi4py job", PATH=f"{own_copy}/bin:{env['PATH']}")


def test_a_fresh_shell_passes_strict_and_is_told_its_next_step(ompibuild, own_copy, env, tmp_path):
    result = ompibuild("verify", "--prefix", own_copy, "--strict", "--host-only", env=narrowed(env))
    assert result.returncode == 0 and "verdict: unproven" in result.stdout, result.stdout
    step = next(line for line in result.stderr.splitlines() if line.startswith("before your"))
    which = "from mpi4py import MPI; print(MPI.Get_library_version())"
    after = paste(step, env, tmp_path)
    assert "v5.0.7" in subprocess.check_output([sys.executable, "-c", which], env=after, text=True)


def test_the_fix_for_a_foreign_mpi_installs_under_a_free_name(verify, env, tmp_path):
    write_program(tmp_path / "other/bin/ompi_info", "echo ompi:version:full:5.0.7")
    Path(env["HOME"], "ompi").mkdir()
    fix = verify(tmp_path / "other", "--host-only", "--python", "false")["by_id"]["cuda-built"][
        "fix"
    ]
    words = '--dry-run --source debian >"$HOME/script"'
    paste(f"{fix} {words}", env, tmp_path)
    assert f"copy them to {env['HOME']}/ompi-2\n" in Path(env["HOME"], "script").read_text()
