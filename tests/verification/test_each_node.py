"""--each-node against scripted Slurm commands: what a real controller here cannot be made to do."""

import json

import pytest

from ompibuild import OmpibuildError
from ompibuild.launch.hostlist import parse_hosts
from ompibuild.verification.words import folded

DAMAGED = {
    "verdict": "fail",
    "exit_code": 1,
    "checks": [{"id": "files", "status": "fail", "detail": "damaged", "fix": "install again"}],
}


def rows(report):
    return {node.node: (node.verdict, node.reason) for node in report.nodes}


def test_every_node_gets_a_job_for_all_its_gpus_and_the_flags(cluster):
    cluster.add("n1", gres="gpu:a100:4(S:0,1),gpu:t4:1,mps:400")
    cluster.add("n2")
    cluster.add("login", partition="other")
    cluster.env |= {"SLURM_JOB_ID": "9", "SLURM_GPUS_ON_NODE": "1"}
    cluster.write("n1.sbatch", '[ -z "$SLURM_GPUS_ON_NODE" ] || exit 1')
    report = cluster.verify(strict=True, all_pairs=True)
    assert (report.verdict, report.exit_code, report.job) == ("pass", 0, "9")
    assert (report.driver, report.gpus) == ("580.178.04", {"n1": 2, "n2": 2})
    script = (cluster.logs / "latest/nodes/n1/job.sbatch").read_text()
    assert {"--nodelist=n1", "--gres=gpu:5", "--ntasks-per-node=5"} <= set(script.split())
    assert " verify --strict --all-pairs --prefix " in script
    assert cluster.calls("scancel") == []


@pytest.mark.stress
def test_a_node_that_was_not_tested_says_why_and_is_no_pass(cluster):
    cluster.add("sound", "waits", "runs", "limit", "rejected", "preempted", "blind")
    cluster.add("drained", state="drained*", why="bad | fan")
    cluster.add("silent", state="idle*")
    cluster.add("maint", state="maint")
    cluster.add("cpu", gres="(null)")
    cluster.write("waits.state", "PENDING Resources")
    cluster.write("runs.state", "RUNNING None")
    cluster.write("limit.state", "PENDING QOSMaxGRESPerJob")
    cluster.write("preempted.state", "PREEMPTED None")
    cluster.write("rejected.sbatch", "echo 'sbatch: error: no such thing' >&2; exit 1")
    cluster.result("blind", verdict="unproven", exit_code=4, summary="no driver")
    report = cluster.verify(deadline=5)
    assert (report.verdict, report.exit_code) == ("unproven", 4)
    assert {name: why for name, (verdict, why) in rows(report).items() if verdict != "pass"} == {
        "blind": "no driver",
        "cpu": "Slurm lists no GPU on it",
        "drained": "drained: bad | fan",
        "limit": "its job can never start (QOSMaxGRESPerJob)",
        "maint": "in maintenance",
        "preempted": "its job was preempted by another job (PREEMPTED)",
        "rejected": "Slurm rejected its job: no such thing",
        "runs": "its job was still running when the deadline came",
        "silent": "not responding",
        "waits": "busy: its job was still waiting (Resources) when the deadline came",
    }
    assert {node.verdict for node in report.nodes} == {"pass", "not tested"}
    assert "--name=ompibuild-verify-" in cluster.calls("scancel")[-1]


def test_a_node_fails_by_its_checks_or_by_losing_its_job(cluster):
    cluster.add("checks", "hung", "garbled", "error")
    cluster.result("checks", **DAMAGED)
    cluster.write("hung.state", "TIMEOUT None")
    cluster.write("garbled.json", '{"exit_code": 0}')
    cluster.write("error.json", '{"exit_code": 2, "error": {"message": "there is no Open MPI"}}')
    report = cluster.verify()
    assert (report.verdict, report.exit_code) == ("fail", 1)
    assert rows(report) == {
        "checks": ("fail", "files: damaged"),
        "error": ("fail", "there is no Open MPI"),
        "garbled": ("fail", "its result is damaged: Object missing required field `prefix`"),
        "hung": ("fail", "its job ran into its time limit (TIMEOUT)"),
    }


def test_nodes_that_differ_from_their_peers_are_named(cluster):
    cluster.add("n1", "n2", "n3", "n4", "n5")
    cluster.result("n2", ("580.178.04", "570.1"))
    cluster.result("n3", ("libucp.so.0.0.0", "libucp.so.0.1.0"), gpus={"vm": 1})
    curve = cluster.sample["bandwidth"][0]
    slow = [point | {"seconds": point["seconds"] * 400} for point in curve["points"][-1:]]
    cluster.result("n4", bandwidth=[curve | {"points": slow}])
    report = cluster.verify()
    detail = report.checks[1].detail
    assert (report.checks[1].status, report.exit_code) == ("warn", 0)
    assert "driver: 570.1 on n2, but 580.178.04 on the other 4" in detail
    assert "GPU count: 1 on n3, but 2 on the other 4" in detail
    assert "libucp.so.0.1.0 on n3" in detail
    assert "n4 is 400 times slower than its peers" in detail
    assert cluster.verify(strict=True, hosts="n[1-2]").exit_code == 1


@pytest.mark.stress
def test_idle_nodes_go_first_and_the_bound_holds(cluster):
    cluster.add("a1", "a2", "a3", state="allocated")
    cluster.add("b1", "b2", "b3")
    for node in ("a1", "a2"):
        cluster.write(f"{node}.state", "PENDING Resources")
    report = cluster.verify(max_jobs=2, deadline=5)
    assert [node.node for node in report.nodes if node.passed] == ["b1", "b2", "b3"]
    assert rows(report)["a3"][1] == "busy: its turn had not come when the deadline came"
    assert max(map(int, (cluster.folder / "lengths").read_text().split())) == 2


def test_a_full_queue_is_waited_out_and_an_unanswered_sbatch_is_not_repeated(cluster):
    cluster.add("n1", "n2", "n3")
    full = "echo 'sbatch: error: QOSMaxSubmitJobPerUserLimit' >&2; exit 1"
    cluster.write("n2.sbatch", f'[ ! -s "$at/queue" ] || {{ {full}; }}')
    cluster.write("n3.silent", "")
    assert cluster.verify().verdict == "pass"
    assert (cluster.folder / "jobs").read_text().split() == ["n1", "n2", "n3"]


def test_a_dry_run_gives_a_script_for_the_chosen_nodes_and_submits_nothing(cluster):
    cluster.add("n1", features="old")
    cluster.add("n2", "n3", features="new,ib")
    script = cluster.verify(dry_run=True, constraint="new&ib", sbatch="exclude=n2").script
    assert "#SBATCH --nodelist=n3\n" in script
    assert not cluster.calls("sbatch") and not cluster.logs.exists()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"partition": "gpus"}, "no partition gpus with a node in it; did you mean gpu"),
        ({"partition": "out"}, r"no node of d\[1-2\] can take a job now"),
        ({"hosts": "n[1-3]"}, r"Slurm has no node n\[2-3\]"),
        ({"constraint": "b"}, "no node is left to test"),
        ({"sbatch": "job-name=mine"}, "--job-name cannot be passed"),
        ({"nodes": 2}, "every job has one node"),
        ({"slurm": False}, "--each-node needs to know which nodes"),
        ({"each_node": False, "deadline": 5}, "--deadline bounds the jobs"),
        ({"baseline": "/no/verify.json"}, "cannot read the baseline"),
        ({"junit": "/proc/ompibuild.xml"}, "cannot write the file of --junit"),
    ],
)
def test_bad_input_is_refused_before_anything_is_submitted(cluster, keywords, message):
    cluster.add("n1")
    cluster.add("d1", "d2", partition="out", state="down*")
    with pytest.raises(OmpibuildError, match=message) as refusal:
        cluster.verify(**keywords)
    assert refusal.value.exit_code == 2 and refusal.value.fix
    assert not (cluster.folder / "jobs").read_text() and not cluster.logs.exists()


def test_last_nights_run_is_a_baseline_for_each_node(cluster):
    cluster.add("n1", "n2")
    cluster.verify()
    cluster.add("n3")
    same = cluster.verify(baseline=cluster.logs / "latest", strict=True)
    assert (same.exit_code, [change.node for change in same.changes]) == (0, ["n3"])
    cluster.result("n2", ('"status": "right"', '"status": "crash"'))
    worse = cluster.verify(baseline=cluster.logs / "latest", strict=True)
    assert {change.node for change in worse.changes if change.regression} == {"n2"}
    for name in ("verify.json", "run.json"):
        assert json.loads((cluster.logs / "latest" / name).read_text())["exit_code"] == 1
    cluster.add("other", partition="p")
    with pytest.raises(OmpibuildError, match="has none of the nodes"):
        cluster.verify(baseline=cluster.logs / "latest", partition="p")


def test_folded_names_are_what_hosts_takes():
    names = ["gpu08", "gpu09", "gpu10", "gpu12", "login", "login1", "n9", "n10", "r1n1", "r2n1"]
    assert folded(names) == "gpu[08-10,12],login,login1,n[9-10],r1n1,r2n1"
    assert list(parse_hosts(folded(names))) == names


@pytest.mark.stress
@pytest.mark.sample(0)
def test_200_nodes_fit_on_a_screen_and_slurm_is_asked_once_for_all(cluster, ompibuild):
    cluster.add(*(f"n{number:03}" for number in range(1, 171)))
    for number in range(171, 201):
        cluster.add(f"n{number}", state="drained", why=f"ticket {number}")
    cluster.result("n017", **DAMAGED)
    result = ompibuild("verify", "--prefix", cluster.prefix, "--slurm", "--each-node")
    assert result.returncode == 1
    assert len((result.stdout + result.stderr).splitlines()) <= 25
    assert "n[001-016,018-170]  passed" in result.stdout
    assert "(of 200 nodes, 1 failed, 30 not tested, 169 passed)" in result.stdout
    assert len(cluster.calls("squeue")) <= 8 and len(cluster.calls("sinfo")) == 1
