"""--each-node --hosts with a mock ssh. The hosts' script is real, and their verify is scripted."""

import json
import subprocess
from pathlib import Path

import psutil
import pytest

import ompibuild as api
from ompibuild import OmpibuildError
from ompibuild.verification.nodes.ssh import login
from ompibuild.verification.nodes.ssh.agent import login_words
from tests.standin.hosts import write_program
from tests.standin.prefixes import ODD_NAME, make_prefix, write_manifest, write_site_modules

# HOST.sh is the host's login file. As with ssh, our signals do not reach what runs there.
SSH = """\
while [ "${1#-}" != "$1" ]; do [ "$1" = -o ] && shift; shift; done
host=$1; shift; echo "$host" >> "$at/logins"
exec env -i at="$at" host="$host" PATH=/usr/bin:/bin HOME="$at/tmp" TMPDIR="$at/tmp" \\
    setsid -fw sh -c '[ -e "$at/$host.sh" ] && . "$at/$host.sh"; eval "$0"' "$*"
"""
# Python runs this as it starts, in the place of the host's verify.
VERIFY = """\
import json, os, pathlib, sys, time
if sys.orig_argv[1:3] == ["-m", "ompibuild"] and "host" in os.environ:
    own = pathlib.Path(os.environ["at"], os.environ["host"])
    seen = {"words": sys.orig_argv[3:], "env": dict(os.environ), "pid": os.getpid()}
    own.with_suffix(".seen").write_text(json.dumps(seen))
    print("checking, with token=abc", file=sys.stderr, flush=True)
    exec(os.environ.get("THEN", ""))
    file = own.with_suffix(".json")
    print((file if file.exists() else own.with_name("sound.json")).read_text(), flush=True)
    os._exit(0)
"""
HANG = "export THEN='time.sleep(600)'"


class MockHosts:
    def __init__(self, folder, env, sample):
        self.folder, self.env, self.logs = folder / "hosts", env, folder / "logs"
        self.prefix = make_prefix(folder / "mpi")
        write_program(self.folder / "ssh", f"at={self.folder}\n{SSH}")
        (self.folder / "tmp").mkdir()
        self.write("sitecustomize.py", VERIFY)
        self.write("sound.json", json.dumps(sample))
        env |= {"PATH": f"{self.folder}:{env['PATH']}", "PYTHONPATH": str(self.folder)}

    def write(self, name, text):
        (self.folder / name).write_text(text)

    def seen(self, host):
        return json.loads((self.folder / f"{host}.seen").read_text())

    def given(self, host, flag):
        words = self.seen(host)["words"]
        return words[words.index(flag) + 1] if flag in words else None

    def logins(self):
        file = self.folder / "logins"
        return sorted(file.read_text().split()) if file.exists() else []

    def is_tidy(self, host):
        pid = self.seen(host)["pid"]
        gone = not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie"
        return gone and not any((self.folder / "tmp").iterdir())

    def verify(self, hosts, **keywords):
        keywords = {"each_node": True, "log_dir": self.logs} | keywords
        return api.verify(self.prefix, hosts=hosts, env=self.env, **keywords)


@pytest.fixture
def mock(tmp_path, env, sample):
    return MockHosts(tmp_path, env, sample)


def rows(report):
    return {node.node: (node.verdict, node.reason) for node in report.nodes}


def test_the_bad_host_is_named_in_the_report_the_baseline_and_the_exports(mock, sample, tmp_path):
    mock.write("n1.sh", """printf 'Welcome {"exit_code": 1}'; echo '{' >&2""")
    good = mock.verify("n[1-4]", strict=True, all_pairs=True)
    assert (good.verdict, good.exit_code, good.driver) == ("pass", 0, "580.178.04")
    assert mock.seen("n1")["words"][:3] == ["verify", "--strict", "--all-pairs"]
    damaged = [{"id": "files", "status": "fail", "detail": "damaged", "fix": "install again"}]
    mock.write("n3.json", json.dumps(sample | {"verdict": "fail", "checks": damaged}))
    prom = tmp_path / "nodes.prom"
    bad = mock.verify(["n[1-2]", "n3", "n4"], baseline=mock.logs, prometheus=prom)
    assert bad.exit_code == 1 and rows(bad)["n3"] == ("fail", "files: damaged")
    assert {change.node for change in bad.changes if change.regression} - {""} == {"n3"}
    assert 'ompibuild_node_passed{node="n3",run="nodes"} 0' in prom.read_text()
    log = Path(bad.nodes[2].log, "job.out").read_text()
    assert "checking, with token=***" in log and "verdict" not in log
    assert mock.is_tidy("n3")


def test_a_host_is_checked_once_with_a_rank_for_each_gpu_or_slot(mock):
    lines = '[ "$host" = small ] || printf "GPU %s: H100\\n  MIG 1g\\n" 0 1 2 3'
    write_program(mock.folder / "nvidia-smi", lines)
    report = mock.verify("small,big,big,many:5,many")
    assert [node.node for node in report.nodes] == mock.logins() == ["big", "many", "small"]
    assert [mock.given(host, "--ranks") for host in mock.logins()] == ["4", "6", "2"]
    for keywords, ranks in ({"ranks": 3}, "3"), ({"host_only": True}, "2"), ({"quick": True}, None):
        mock.verify("big", **keywords)
        assert mock.given("big", "--ranks") == ranks


def test_a_host_gets_our_settings_as_text_and_no_allocation(mock, tmp_path):
    mock.prefix = make_prefix(tmp_path / ODD_NAME)
    mock.env |= {"UCX_TLS": f"{ODD_NAME}\nx", "OMPI_MCA_pml": "ob1", "LD_LIBRARY_PATH": "/ours"}
    mock.env |= {"SLURM_JOB_ID": "9", "CUDA_VISIBLE_DEVICES": "0", "UCX_a;b": "1"}
    mock.env |= {"OMPI_MCA_plm_rsh_agent": "ssh", "FI_X": "x" * 100_000, "FI_TOKEN": "abc"}
    mock.write("n1.sh", "export SLURM_JOB_ID=9 LD_LIBRARY_PATH=/its")
    report = mock.verify("n1")
    assert (report.verdict, report.job) == ("pass", "9")
    there = mock.seen("n1")["env"]
    assert mock.given("n1", "--prefix") == str(mock.prefix)
    assert all(there[name] == mock.env[name] for name in ("UCX_TLS", "OMPI_MCA_pml", "FI_TOKEN"))
    assert there["LD_LIBRARY_PATH"] == "/ours:/its"
    assert not there.keys() & {"SLURM_JOB_ID", "CUDA_VISIBLE_DEVICES", "OMPI_MCA_plm_rsh_agent"}
    assert "FI_TOKEN=***" in (mock.logs / "latest/host.sh").read_text()


def test_the_builds_modules_are_loaded_on_the_host(mock, tmp_path):
    if not Path("/etc/profile.d/lmod.sh").exists():
        pytest.skip("needs Lmod: apt-get install lmod")
    mock.env["MODULEPATH"] = str(write_site_modules(tmp_path / "modules", "gcc/13"))
    write_manifest(mock.prefix, ["gcc/13"])
    assert mock.verify("n1").verdict == "pass" and mock.seen("n1")["env"]["SITE_GCC"] == "13"
    write_manifest(mock.prefix, ["gcc/14"])
    reason = "cannot load the build's modules (gcc/14) on this host"
    assert rows(mock.verify("n1")) == {"n1": ("fail", reason)}


def test_a_host_without_a_result_says_why(mock):
    logins = {
        "closed": "echo 'This account is currently not available.'; exit 1",
        "mute": "exit 255",
        "full": "export TMPDIR=/proc HOME=/proc",
        "broken": "export PYTHONHOME=/nowhere",
        "crash": "export THEN='os.kill(os.getpid(), 9)'",
        "lost": "echo '@ompibuild: began'; echo 'Connection reset by peer' >&2; exit 255",
    }
    for host, text in logins.items():
        mock.write(f"{host}.sh", text)
    mock.write("old.json", json.dumps({"exit_code": 2, "error": {"message": "unknown argument"}}))
    mock.write("odd.json", json.dumps({"exit_code": 0}))
    report = mock.verify([*logins, "old", "odd", "sound"])
    expected = {
        "closed": "not tested: the login ended before the checks began: This account is",
        "mute": "not tested: the login ended before the checks began: ssh ended with status 255",
        "full": "fail: neither its temporary folder nor the home folder",
        "broken": "fail: ompibuild cannot start on this host with /",
        "crash": "fail: ompibuild crashed with SIGKILL on this host",
        "lost": "fail: the connection was lost during the checks: Connection reset by peer",
        "old": "fail: unknown argument",
        "odd": "fail: its result is damaged",
        "sound": "pass: ",
    }
    said = {host: ": ".join(row)[: len(expected[host])] for host, row in rows(report).items()}
    assert said == expected


@pytest.mark.stress
def test_a_host_that_hangs_is_named_and_ended_and_the_others_go_on(mock, monkeypatch):
    monkeypatch.setattr(login, "SILENT_LAUNCHES", 1)
    monkeypatch.setattr(login, "SILENT_EXTRA_SECONDS", 1)
    mock.write("a.sh", "cat > /dev/null; exit")
    mock.write("b.sh", HANG)
    report = mock.verify("a,b,c", timeout=3)
    assert rows(report)["a"] == ("not tested", "the login did not finish within 3 s")
    assert rows(report)["b"] == ("fail", "it hung or was cut off: nothing came from it for 4 s")
    log = report.log.read_text()
    assert log.index("[pass] c") < log.index("[not tested] a") and mock.is_tidy("b")


@pytest.mark.stress
def test_the_bound_holds_and_the_deadline_ends_the_checks(mock):
    mock.write("n2.sh", HANG)
    mock.write(
        "n3.sh", "export THEN='import signal as s; s.signal(15, s.SIG_IGN); time.sleep(600)'"
    )
    report = mock.verify("n[1-4]", max_jobs=2, deadline=4)
    assert report.exit_code == 4 and mock.logins() == ["n1", "n2", "n3"]
    assert rows(report)["n2"][1] == "its checks were still running when the deadline came"
    assert rows(report)["n4"] == ("not tested", "its turn had not come when the deadline came")
    assert mock.is_tidy("n2") and mock.is_tidy("n3")


def test_a_dry_run_shows_the_commands_and_ignores_the_sites_partition(mock, ompibuild, tmp_path):
    (tmp_path / "site.toml").write_text('partition = "gpu"\naccount = "a"\n')
    (tmp_path / "hosts.txt").write_bytes(b"\xef\xbb\xbfn1 slots=4\r\n\r\nme@n2 # spare\r\n")
    mock.env["OMPIBUILD_CONFIG"] = str(tmp_path / "site.toml")
    words = ("verify", "--prefix", mock.prefix, "--each-node", "--hostfile=hosts.txt", "--dry-run")
    printed, record = ompibuild(*words).stdout, json.loads(ompibuild(*words, "--json").stdout)
    start = "ssh -T -x -o BatchMode=yes -o LogLevel=ERROR"
    assert record["commands"] == [f"{start} me@n2 'exec bash -s 1'", f"{start} n1 'exec bash -s 4'"]
    assert printed == "".join(f"# {line}\n" for line in record["commands"]) + record["script"]
    assert f" -m ompibuild verify --prefix {mock.prefix} " in printed
    subprocess.run(["bash", "-n"], input=printed, text=True, check=True)
    assert not mock.logins() and not mock.logs.exists()


@pytest.mark.parametrize(
    ("hosts", "keywords", "message"),
    [
        ("-V", {}, "is not a host"),
        ("me@-V", {}, "is not a host"),
        ("n1;n2", {}, "is not a host"),
        ("../n1", {}, "is not a host"),
        ("n" * 256, {}, "is not a host"),
        ("n[1-1025]", {}, "more than 1024"),
        (None, {}, "needs to know which nodes"),
        ("n1", {"partition": "gpu"}, "--partition describes a Slurm job"),
        ("n1", {"launcher": "srun"}, "no job for srun"),
        ("n1", {"ranks": 1}, "number of ranks"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_is_refused_before_any_login(mock, hosts, keywords, message):
    with pytest.raises(OmpibuildError, match=message) as refusal:
        mock.verify(hosts, **keywords)
    assert refusal.value.exit_code == 2 and refusal.value.fix
    assert not mock.logins() and not mock.logs.exists()


def test_the_agent_is_the_one_that_mpirun_is_set_to_use(mock):
    agent = write_program(mock.folder / "agent", f'[ "$1" = n1 ] && exec {mock.folder}/ssh "$@"')
    (mock.prefix / "etc").mkdir()
    (mock.prefix / "etc/openmpi-mca-params.conf").write_text("plm_rsh_agent = ssh -4\n")
    assert login_words(mock.prefix, mock.env) == ["ssh", "-4"]
    (mock.prefix / "etc/prte-mca-params.conf").write_text(f"plm_ssh_agent = none : {agent}\n")
    assert mock.verify("n1").verdict == "pass"
    mock.env |= {"PRTE_MCA_plm_ssh_agent": "ssh", "PRTE_MCA_plm_ssh_args": "-p 2222"}
    assert login_words(mock.prefix, mock.env) == ["ssh", "-p", "2222"]
    for changed, message in (
        ({"PRTE_MCA_plm_ssh_agent": "none"}, "find none"),
        ({"PATH": ""}, "PATH"),
    ):
        with pytest.raises(OmpibuildError, match=message) as refusal:
            login_words(mock.prefix, mock.env | changed)
        assert refusal.value.exit_code == 3
