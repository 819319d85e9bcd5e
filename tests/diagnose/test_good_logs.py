"""A good log gives no cause, and one that is cut off says so."""

import gzip
import io
import subprocess
from pathlib import Path

import pytest

from ompibuild.diagnose.matcher import explain_path, explain_stream, explain_text

NO_PAIRING = (
    "[n1][[7,1],0][btl_tcp_proc.c:266:mca_btl_tcp_proc_create_interface_graph] Unable to find "
    "reachable pairing between local and remote interfaces\n"
)
NO_LIBRARY = "libplugin.so: cannot open shared object file: No such file or directory\n"
DIED = "srun: error: n1: task 0: Exited with exit code 1\n"
KEPT_LOGS = sorted((Path(__file__).parents[2] / "logs/example").glob("*.out"))


def steps(count):
    return "".join(f"step {number}: energy -1.5\n" for number in range(count))


def kinds(text):
    return [(finding.id, finding.kind) for finding in explain_text(text)]


@pytest.mark.parametrize(
    "log",
    [
        NO_PAIRING + steps(4),
        NO_PAIRING + "Total wall time: 0:00:03\n",
        NO_LIBRARY + steps(40),
        NO_LIBRARY + "100% tests passed, 0 tests failed out of 3\n",
        f"n1:5:5 [0] NCCL INFO NET/Plugin: {NO_LIBRARY}" + steps(3),
        "could not open the cache\n" + steps(40),
    ],
)
def test_a_message_in_a_run_that_went_on_is_a_harmless_warning(log):
    [finding] = explain_text(log)
    assert finding.kind == "warning" and "harmless" in finding.cause


@pytest.mark.parametrize(
    "log",
    [
        NO_PAIRING,
        NO_PAIRING + steps(4) + DIED,
        NO_LIBRARY + steps(4),
        NO_LIBRARY + steps(40) + DIED,
        "Total wall time: 0:00:03\n" + NO_LIBRARY,
        "rank 0 of 1\nrank 0 of 1\n" + steps(40) + "Total wall time: 0:00:03\n",
    ],
)
def test_it_is_the_cause_where_the_run_did_not_go_on_or_is_wrong_all_the_same(log):
    assert kinds(log)[0][1] == "cause"


@pytest.mark.parametrize(
    "line",
    [
        "# without this, make says: error: no such target",
        "libibverbs: Warning: couldn't load driver 'libmlx4-rdmav34.so': libmlx4-rdmav34.so: "
        "cannot open shared object file: No such file or directory",
        "ibv_query_device(mlx5_0) returned 28: No space left on device",
    ],
)
def test_a_line_that_only_looks_like_a_failure_gives_no_cause(line):
    assert {kind for _, kind in kinds(f"{line}\n{steps(2)}")} <= {"warning"}


def test_a_notice_long_before_a_failure_is_not_its_cause():
    log = NO_PAIRING + steps(200) + "KeyError: 'size'\n" + DIED
    assert kinds(log) == [("unknown", "unknown"), ("tcp-connect-failed", "warning")]


def test_a_caller_who_knows_that_it_failed_gets_the_cause():
    assert explain_text(NO_LIBRARY + steps(40), failed=True)[0].kind == "cause"


@pytest.mark.parametrize(
    "header", ["", "This file contains any messages produced by compilers while\n"]
)
def test_no_probe_of_a_configure_that_succeeded_counts(header):
    probe = (
        "configure:10: checking for a compiler\n./configure: line 11: icc: command not found\n"
        "configure:12: error: expected ';' before 'x'\n"
    )
    assert kinds(header + probe * 2 + "configure: exit 0\n") == []


@pytest.mark.parametrize(
    "command",
    [
        "ompi_info --all",
        "ompi_info --all --parsable",
        "mpirun --allow-run-as-root --help all",
        "gcc --help -v",
    ],
)
def test_a_real_help_text_gives_no_cause(distro_prefix, env, command):
    text = subprocess.check_output(command.split(), env=env, text=True, stderr=subprocess.STDOUT)
    assert {kind for _, kind in kinds(text)} <= {"warning"}


@pytest.mark.parametrize("log", KEPT_LOGS, ids=lambda log: f"{log.parent.name}/{log.name}")
def test_our_own_good_logs_give_no_cause_even_without_their_heading(log):
    assert explain_path(log) == []
    if "verify" not in log.name:  # which provokes crashes
        lines = log.read_text().splitlines(keepends=True)
        bare = "".join(line for line in lines if not line.startswith(("#", "$")))
        assert {kind for _, kind in kinds(bare)} <= {"warning"}


@pytest.mark.parametrize(
    ("log", "where"),
    [
        ("[n1:7] *** Process received signal ***\n[n1:7] [ 0] a(f+0x1)[0x1]\n", "in a backtrace"),
        ('Traceback (most recent call last):\n  File "a.py", line 1, in f\n', "in a traceback"),
        (
            f"{'-' * 74}\nSomething went wrong, and the reason why it did so is that the\n",
            "messages",
        ),
        ("checking for gcc... gcc\nchecking for cuda.h...", "configure"),
        ("  CC       a.lo\n  CC       b.lo\n", "make"),
        ("# make\n# Look for: errors\nall is well\n", "exit status"),
    ],
)
def test_a_log_that_is_cut_off_says_where(log, where):
    last = explain_text(log)[-1]
    assert (last.id, last.kind) == ("log-cut-off", "warning")
    assert where in last.cause


def test_a_cut_off_archive_says_so_after_what_it_held():
    packed = gzip.compress((NO_LIBRARY + DIED + steps(9000)).encode())
    found = explain_stream(io.BytesIO(packed[:-500]))
    assert (found[0].id, found[-1].id) == ("library-not-found", "log-cut-off")


def test_an_empty_log_is_not_passed_off_as_a_good_one(ompibuild):
    assert "the input is empty" in ompibuild("explain", "-", input="").stderr
