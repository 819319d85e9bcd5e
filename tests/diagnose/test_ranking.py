"""The root cause comes first, and a good log gives nothing."""

import pytest

from ompibuild.diagnose.matcher import explain_text

NO_DRIVER = (
    "[n1:88] mca_base_component_repository_open: unable to open mca_accelerator_cuda: "
    "libcuda.so.1: cannot open shared object file: No such file or directory (ignored)\n"
)
GOOD = """\
checking for __attribute__(error)... yes
checking whether RLIMIT_MEMLOCK is declared... yes
checking for cuInit in -lcuda... no
configure: Could not find a suitable sphinx-build on your system.
configure: WARNING: unrecognized options: --with-prrte
CUDA support: yes
  CC       error.lo
libtool: compile:  gcc -Werror=implicit-function-declaration -c errhandler/error.c
pml.c:9:5: warning: assignment from incompatible pointer type [-Wincompatible-pointer-types]
   10 |     fprintf(stderr, "error: No space left on device");
make[3]: [Makefile:12: install-exec-hook] Error 1 (ignored)
Hello from rank 0 of 16
Hello from rank 0 of 16
pi is approximately 3.1415926544231318, Error is 0.0000000008333387
relative error: 1.2e-07
100% tests passed, 0 tests failed out of 12
# ERROR: 0
Result = PASS, errors: 0
"""
PROBES = """\
This file contains any messages produced by compilers while
configure:10: checking for C compiler version
gcc: error: unrecognized command-line option '-qversion'
configure:20: checking for ucp.h
conftest.c:9:10: fatal error: ucp.h: No such file or directory
configure:30: checking whether the C compiler works
/usr/bin/ld: cannot find -lfabric: No such file or directory
configure: failed program was:
"""


def ids(text):
    return [finding.id for finding in explain_text(text)]


def test_a_good_log_gives_nothing():
    assert ids(GOOD) == ids("") == []


def test_noise_from_many_ranks_is_one_finding_and_hides_no_cause():
    assert ids(NO_DRIVER * 200) == ["no-driver-for-plugins"]
    fatal = "./app: error while loading shared libraries: libcuda.so.1: cannot open shared object\n"
    assert ids(NO_DRIVER * 200 + fatal) == ["driver-library-missing", "no-driver-for-plugins"]


def test_the_first_of_two_causes_is_the_root():
    slots, root = (
        "There are not enough slots available\n",
        "has detected an attempt to run as root\n",
    )
    assert ids(slots + root) == ["not-enough-slots", "run-as-root"]
    assert ids(root + slots) == ["run-as-root", "not-enough-slots"]


def test_an_unknown_failure_shows_its_first_error_with_context():
    log = GOOD + "  CC a.lo\na.c:1:2: error: zork\nb.c:1:2: error: y\nmake: *** [a.lo] Error 1\n"
    [finding] = explain_text(log)
    assert (finding.id, finding.evidence) == ("unknown", "a.c:1:2: error: zork")
    assert finding.line == GOOD.count("\n") + 2
    assert "unknown" in finding.cause
    assert {"  CC a.lo", finding.evidence, "b.c:1:2: error: y"} <= set(finding.context)


def test_gits_complaint_in_a_tarball_is_not_the_first_error():
    noise = "fatal: not a git repository (or any of the parent directories): .git\n"
    assert ids(noise) == []
    assert explain_text(noise + "a.c:1:2: error: zork\n")[0].line == 2


def test_an_unknown_error_outranks_noise_and_the_abort_that_it_caused():
    log = NO_DRIVER + "KeyError: 'size'\nMPI_ABORT was invoked on rank 0 in communicator X\n"
    assert ids(log) == ["unknown", "mpi-abort", "no-driver-for-plugins"]


def test_a_build_without_cuda_does_not_hide_why_make_failed():
    assert ids("CUDA support: no\na.c:1:2: error: zork\n") == ["unknown", "cuda-support-off"]


@pytest.mark.parametrize(
    ("log", "name"),
    [
        ("app: libcudart.so.13: cannot open shared object file", "libcudart.so.13"),
        ("#error -- unsupported GNU version! gcc versions later than 13 are not", "g++-13"),
        ("cp: error writing '/Data/a.o': No space left on device", "/Data/a.o"),
        ("LD_LIBRARY_PATH=/a:/CUDA/stubs:/b\nCUDA driver is a stub library", "Remove /CUDA/stubs "),
    ],
)
def test_names_from_the_log_are_filled_in(log, name):
    [finding] = explain_text(log)
    assert name in finding.cause + finding.fix


def test_in_config_log_only_the_probe_that_ended_it_counts():
    assert ids(PROBES + "configure: exit 0\n") == []
    program = "| #define HAVE_SOMETHING 1\n" * 4000
    found = explain_text(
        f"{PROBES}{program}configure:40: error: C compiler cannot create executables"
    )
    assert [(finding.id, finding.line) for finding in found] == [
        ("link-library-missing", 7),
        ("c-compiler-broken", 4009),
    ]


def test_config_log_shows_the_cuda_probe_that_failed_in_silence():
    [finding] = explain_text(
        PROBES + "configure:5: checking for cuda library (cuda) in /cuda/lib64\n"
        "configure:6: result: not found\n"
        "configure:7: checking if have cuda support\nconfigure:8: result: no\nconfigure: exit 0\n"
    )
    assert (finding.id, finding.line) == ("cuda-library-not-found", 9)
    assert "/cuda/lib64 " in finding.cause


@pytest.mark.parametrize("padding", range(250, 300, 7))
def test_no_password_reaches_a_finding_wherever_a_long_line_is_cut(padding):
    url = "https://me:hunter2@proxy/x"
    log = f"{url}\n{url} {'x' * padding} error: zork {'x' * padding} {url}\n"
    [finding] = explain_text(log)
    assert "nter" not in str(finding.to_json())
