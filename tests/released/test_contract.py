"""A program written against 0.1.0 keeps working. Nothing here knows how the package is laid out."""

import hashlib
import json
import re
import shlex
import shutil
import sys
import tarfile
from pathlib import Path

import pytest

import ompibuild as api
from ompibuild.build.spec import PADDED_PREFIX
from ompibuild.diagnose.catalogue import entries
from ompibuild.support.saved import parse_toml
from tests.standin.hosts import write_program
from tests.standin.narrowing import EVERY_CHECK, narrow, narrowed
from tests.standin.prefixes import write_manifest

RELEASED = parse_toml((Path(__file__).parent / "0.1.0.toml").read_text())
QUICK_BENCH = ["--max-size", "2", "--sample-time", "0.002"]


def released(table, name):
    return set(RELEASED[table][name].split())


def keys_of(value, above=""):
    if isinstance(value, list):
        return {key for item in value for key in keys_of(item, above)}
    if not isinstance(value, dict):
        return set()
    inner = (keys_of(item, f"{above}{key}.") for key, item in value.items())
    return {above + key for key in value}.union(*inner)


def ids_of(answer):
    return {check["id"] for check in answer["checks"]}


@pytest.fixture
def answer(ompibuild):
    def run(*words, exit_code=0, **options):
        result = ompibuild(*words, "--json", **options)
        assert result.returncode == exit_code, result.stdout + result.stderr
        printed = json.loads(result.stdout)
        assert (printed["schema"], printed.get("exit_code", exit_code)) == (1, exit_code)
        return printed

    return run


@pytest.fixture
def site(tmp_path):
    """A toolkit, a UCX and a PMIx, each with just enough to be chosen."""
    version = "#define PMIX_VERSION_MAJOR 5\n#define PMIX_VERSION_MINOR 0\n"
    files = {
        "cuda/include/cuda.h": "#define CUDA_VERSION 12060\n",
        "cuda/lib64/stubs/libcuda.so": "",
        "ucx/include/ucp/api/ucp.h": "",
        "ucx/lib64/libucp.so": "",
        "ucx/lib64/ucx/libuct_cuda.so.0": "",
        "pmix/include/pmix_version.h": version + "#define PMIX_VERSION_RELEASE 1\n",
        "pmix/include/pmix/src/util/pmix_argv.h": "",
        "pmix/lib/libpmix.so": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    write_program(tmp_path / "ucx/bin/ucx_info", "echo 'version: 1.22.0\n#define ENABLE_MT 1'")
    return tmp_path


def tarball_that_fails_to_configure(folder, version):
    top = folder / f"source-{version}"
    write_program(top / "configure", "exit 1")
    (top / "VERSION").write_text("major={}\nminor={}\nrelease={}\n".format(*version.split(".")))
    with tarfile.open(folder / "source.tar.gz", "w:gz") as archive:
        archive.add(top, top.name)
    return folder / "source.tar.gz"


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_every_flag_is_still_there_and_takes_what_it_took(ompibuild, command):
    shown = ompibuild(command, "--help")
    assert shown.returncode == 0
    options = re.findall(r"(?m)^  (-\S.*?)(?:  |$)", shown.stdout)
    for flag, _, value in (word.partition("=") for word in released("flags", command)):
        (line,) = (line for line in options if flag in re.split("[, ]", line))
        assert bool(value) == any(word[0] != "-" for word in line.split()), flag
        assert set(value.split("|")) - {"", "VALUE"} <= set(re.split("[{},]", line)), flag


def test_every_finding_keeps_its_id():
    assert released("ids", "findings") <= {entry.id for entry in entries()}


@pytest.mark.parametrize("command", ["verify", "bench", "doctor", "explain", "fetch", "list"])
def test_bad_usage_exits_2_with_an_error_object(answer, command):
    promised = {"verify": {"verdict", "checks"}, "doctor": {"checks"}, "explain": {"findings"}}
    expected = released("json", "error") | promised.get(command, set())
    assert expected <= keys_of(answer(command, "--no-such-flag", exit_code=2))


@pytest.mark.stress
def test_verify_without_a_gpu(answer, pretend_prefix, pretend_env):
    env = narrowed(pretend_env) | {"STANDIN_INIT_RESULT": "100"}
    report = answer("verify", "--prefix", pretend_prefix, exit_code=4, env=env)
    assert (report["verdict"], report["host_checks_passed"]) == ("unproven", True)
    assert released("json", "verify") <= keys_of(report)


@pytest.mark.stress
def test_verify_with_a_gpu(answer, pretend_prefix, pretend_env):
    words = ["--prefix", pretend_prefix, "--binary", pretend_prefix / "lib/libold.so.40"]
    report = answer("verify", *words, env=narrowed(pretend_env))
    assert report["verdict"] == "pass"
    assert released("ids", "verify") <= ids_of(report)
    assert released("json", "verify") | released("json", "verify-on-a-gpu") <= keys_of(report)


@pytest.mark.stress
def test_verify_exits_1_for_a_failed_check_and_3_for_a_missing_package(
    answer, distro_prefix, pretend_prefix, pretend_env
):
    report = answer("verify", "--prefix", distro_prefix, "--python", "false", exit_code=1)
    assert report["verdict"] == "fail"
    words = ["--prefix", pretend_prefix, "--python", "false"]
    assert answer("verify", *words, exit_code=3, env=pretend_env)["verdict"] == "unproven"


@pytest.mark.stress
def test_verify_has_more_checks_where_they_are_called_for(
    answer, distro_prefix, pretend_prefix, pretend_env, tmp_path
):
    prefix = shutil.copytree(pretend_prefix, tmp_path / "mpi")
    info = prefix / "bin/ompi_info"
    info.write_text(info.read_text().replace(str(pretend_prefix), str(prefix)))
    write_manifest(prefix, ["CUDA/12.4"])
    words = ["verify", "--host-only", "--prefix"]
    env = narrowed(pretend_env) | {"OMPI_MCA_pml": "ucx", "OMPI_MCA_pml_ucx_tls": "any"}
    env["OMPI_MCA_pml_ucx_devices"] = "any"
    two_names = answer(*words, prefix, "--hosts", "localhost,127.0.0.1", env=env)
    broken_ucx = answer(*words, distro_prefix, exit_code=1, env=env | {"UCX_TLS": "nonsense"})
    assert released("ids", "verify-at-times") <= ids_of(two_names) | ids_of(broken_ucx)


@pytest.mark.parametrize("command", ["verify", "bench"])
def test_dry_runs_give_commands_or_a_script(answer, distro_prefix, command):
    planned = answer(command, "--prefix", distro_prefix, "--dry-run")
    assert any("mpirun" in line for line in planned["commands"])
    assert command == "bench" or (planned["verdict"], planned["checks"]) == ("unproven", [])
    job = ["--slurm", "--partition", "p", "--nodes", "2", "--sbatch", "mem=8G"]
    script = answer(command, "--prefix", distro_prefix, "--dry-run", *job)["script"]
    assert {"--partition=p", "--nodes=2", "--mem=8G"} <= set(script.split())


def test_a_sites_partition_waits_for_the_slurm_flag(answer, distro_prefix, env):
    env["OMPIBUILD_PARTITION"] = "gpu"
    words = ["verify", "--prefix", distro_prefix, "--dry-run"]
    assert answer(*words)["commands"]
    assert answer(*words, "--partition", "gpu", exit_code=2)["error"]["fix"] == "add --slurm"
    assert "--partition=gpu" in answer(*words, "--slurm")["script"]


@pytest.mark.stress
def test_bench(answer, pretend_prefix, pretend_env):
    result = answer("bench", "--prefix", pretend_prefix, *QUICK_BENCH, env=pretend_env)
    assert released("json", "bench") <= keys_of(result)
    assert released("ids", "bench") <= ids_of(result)


def test_doctor(answer, site, env):
    env |= {"CUDA_HOME": str(site / "cuda"), "UCX_HOME": str(site / "ucx")}
    write_program(site / "bin/nvidia-smi", "echo '550.54.15, GPU-1, NVIDIA A100, 8.0'")
    env |= {"PATH": f"{site}/bin:{env['PATH']}", "CUDA_PATH": str(site / "gone")}
    result = answer("doctor")
    assert released("json", "doctor") <= keys_of(result)
    assert released("ids", "doctor") | released("ids", "doctor-at-times") <= ids_of(result)
    answer("doctor", exit_code=3, env=env | {"PATH": "/nowhere"})


def test_install_logs_each_check_that_stands_in_its_way(ompibuild, site, env):
    header = site / "pmix/include/pmix_version.h"
    header.write_text(header.read_text().replace("MAJOR 5", "MAJOR 4"))
    env |= {"FC": "false", "TMPDIR": str(site), "LD_LIBRARY_PATH": str(site / "mpi/lib")}
    source = ["--tarball", tarball_that_fails_to_configure(site, "5.0.7"), "--cuda", site / "cuda"]
    words = ["--pmix", "pmix", "--ucx", "build", "--", "--enable-mpi-cxx"]
    assert ompibuild("install", "--prefix", "mpi", *source, *words).returncode == 3
    logs = "".join(file.read_text() for file in site.glob("logs/latest/*.out"))
    assert released("ids", "install") <= set(re.findall(r"(?m)^(?:fail|warn)  ([\w-]+): ", logs))


def test_explain_arch_and_fetch(answer, tmp_path):
    found = answer("explain", "-", input="There are not enough slots available in the system\n")
    assert released("json", "explain") <= keys_of(found)
    assert released("json", "arch") <= keys_of(answer("arch", "a100"))
    answer("arch", "k80", "b200", exit_code=1)
    tarball = tarball_that_fails_to_configure(tmp_path, "5.0.7")
    fetched = answer("fetch", "--tarball", tarball, "--cuda", "/usr")
    assert released("json", "fetch") <= keys_of(fetched)


def test_the_api_installs_and_the_commands_take_that_install(stand_in, ompibuild, answer):
    class Listener(api.Reporter):
        heard = ()

        def note(self, text):
            self.heard += (text,)

    listener, env = Listener(), stand_in.warm().env
    result = api.install(
        stand_in.prefix,
        tarball=stand_in.shared / "openmpi.tar.gz",
        cuda=str(stand_in.shared / "cuda"),
        **dict.fromkeys(("version", "sha256", "mirror", "cuda_libdir", "pmix", "from_pack")),
        **dict.fromkeys(("offline", "no_cache", "sudo", "replace", "plain_make"), False),
        source="auto",
        ucx="no",
        jobs=2,
        log_dir=stand_in.logs,
        build_dir=stand_in.scratch,
        cache_dir=stand_in.cache,
        relocatable=True,
        no_verify=True,
        configure_args=[],
        env=env,
        reporter=listener,
    )
    assert (result.prefix, result.report, result.exit_code) == (stand_in.prefix, None, 0)
    assert listener.heard
    assert all(hasattr(result.build, key.split(".")[0]) for key in released("json", "build"))
    assert released("json", "run") <= keys_of(json.loads((result.log_dir / "run.json").read_text()))
    expected = released("json", "build") | {"prefix", "installed_at"}
    assert expected <= keys_of(answer("list", env=env)["installs"])
    for words in (
        ["env"],
        ["module", "--output", "modules/openmpi/5.lua"],
        ["pack", "--output", "mpi.pack"],
        ["run", "--dry-run", "--", "true"],
        ["report", result.log_dir, "--output", "run.html"],
        ["lab", "lab"],
        ["uninstall", "--prefix", result.prefix],
        ["clean"],
    ):
        assert ompibuild(*words, env=env).returncode == 0, words
    assert ompibuild("uninstall", "--prefix", result.prefix, env=env).returncode == 2


@pytest.mark.stress
def test_the_api_verifies(pretend_prefix, pretend_env, tmp_path, monkeypatch):
    narrow(EVERY_CHECK, monkeypatch.setattr)
    keywords = {"python": sys.executable, "binary": None, "timeout": 60, "launcher": "mpirun"}
    keywords |= {"hosts": (), "ranks": 2, "log_dir": tmp_path, "reporter": api.Reporter()}
    report = api.verify(str(pretend_prefix), host_only=True, env=pretend_env, **keywords)
    assert (report.prefix, report.verdict, report.exit_code) == (pretend_prefix, "unproven", 0)
    assert (report.host_checks_passed, report.version, report.bandwidth) == (True, "4.1.4", [])
    assert report.summary
    assert [rank["rank"] for rank in report.ranks] == [0, 1]
    first = report.checks[0]
    assert first.to_json() == {
        key: getattr(first, key) for key in ("id", "status", "detail", "fix")
    }
    assert released("json", "verify") - {"schema", "log"} <= keys_of(report.to_json())
    assert type(report).from_json(report.to_json()).checks == report.checks


def test_the_apis_error(env, tmp_path):
    with pytest.raises(api.OmpibuildError) as caught:
        api.verify(tmp_path, env=env)
    error = caught.value
    assert (error.exit_code, type(error.evidence)) == (2, tuple)
    assert error.message and error.fix


CUDA_5 = "--with-cuda={site}/cuda --with-cuda-libdir={site}/cuda/lib64/stubs"
INTERNAL = "--with-hwloc=internal --with-libevent=internal --disable-oshmem"
USUAL_5 = f"{CUDA_5} --with-pmix=internal --with-prrte=internal {INTERNAL}"
FAST = "--disable-mpi-fortran --disable-dependency-tracking"


@pytest.mark.parametrize(
    ("version", "words", "versions", "arguments"),
    [
        ("5.0.7", "--ucx no", [None, None], f"{USUAL_5} --without-ucx {FAST}"),
        (
            "5.0.7",
            "--ucx no --plain-make -- --enable-debug",
            [None, None],
            f"{USUAL_5} --without-ucx --disable-mpi-fortran --enable-debug",
        ),
        (
            "4.1.4",
            "--ucx no",
            [None, None],
            "--with-cuda={site}/cuda --with-pmix=internal --enable-mpirun-prefix-by-default "
            f"{INTERNAL} --without-ucx {FAST}",
        ),
        (
            "5.0.7",
            "--ucx {site}/ucx --pmix {site}/pmix",
            ["1.22.0", "5.0.1"],
            f"{CUDA_5} --with-pmix={{site}}/pmix --with-prrte=internal --with-hwloc=external "
            "--with-libevent=external --disable-oshmem --with-ucx={site}/ucx "
            f"--with-ucx-libdir={{site}}/ucx/lib64 {FAST} CPPFLAGS=-I{{site}}/pmix/include/pmix "
            "'LDFLAGS=-Wl,-rpath,{prefix}/lib -Wl,-rpath,{site}/ucx/lib64 "
            "-Wl,-rpath,{site}/pmix/lib'",
        ),
    ],
)
def test_the_same_options_give_the_same_configure_arguments_and_cache_key(
    ompibuild, site, env, version, words, versions, arguments
):
    def expected(prefix):
        return shlex.split(f"--prefix={prefix} {arguments.format(site=site, prefix=prefix)}")

    env |= {"FC": "false", "TMPDIR": str(site)}
    source = ["--tarball", tarball_that_fails_to_configure(site, version), "--cuda", site / "cuda"]
    source.append("--stock")  # CHANGELOG.md, 0.2.0: without it, 5.0 gets our patches
    result = ompibuild("install", "--prefix", "mpi", *source, *words.format(site=site).split())
    assert result.returncode == 1, result.stderr
    build = json.loads((site / "logs/latest/run.json").read_text())["build"]
    assert build["configure_args"] == expected(PADDED_PREFIX)  # CHANGELOG.md, 0.2.0
    # The key digests this machine's compilers too, so it is pinned by 0.1.0's formula.
    inputs = [
        1,
        build["source"]["sha256"],
        None,
        versions,
        ["12.6", hashlib.sha256((site / "cuda/include/cuda.h").read_bytes()).hexdigest()],
        [build[name] for name in ("compilers", "variables", "modules", "architecture", "libc")],
        [word for word in expected("/@PREFIX@") if word != "--disable-dependency-tracking"],
        "--plain-make" in words,
    ]
    digest = hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()
    assert build["key"] == digest[:16]
