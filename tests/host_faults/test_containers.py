"""Containers that share their host's IPC, each with process ids of its own."""

import pytest

from tests.standin.hosts import write_program

pytestmark = [pytest.mark.cluster, pytest.mark.usefixtures("can_make_hosts")]

OWN_IDS = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
USERS_LISTS = [{}, {"UCX_TLS": "sm,self,tcp"}]


@pytest.fixture
def container(tmp_path):
    """A command for each container. Their ids differ, or a peer's could be found by chance."""
    skip_ids = 'echo $((1000 * $0 + 1000)) >/proc/sys/kernel/ns_last_pid && "$@"; exit $?'
    return write_program(
        tmp_path / "container", f"exec {' '.join(OWN_IDS)} sh -c '{skip_ids}' \"$@\""
    )


@pytest.fixture
def loopback_only():
    return ["unshare", "--net", "--mount", "sh", "-c", _OWN_NETWORK, "sh"]


_OWN_NETWORK = 'mount -t sysfs sys /sys && ip link set lo up && exec "$@"'


@pytest.mark.parametrize("variables", USERS_LISTS, ids=["no variable", "own UCX_TLS"])
def test_one_container_a_rank(right, program, container, loopback_only, variables):
    start = ["sh", "-c", 'exec "$0" "$PMIX_RANK" "$1"', container, program("everyday")]
    right("-n", 3, *start, around=loopback_only, **variables)


def test_two_containers_with_two_ranks_each(right, program, container, hosts, env, tmp_path):
    """They have one kernel, and names and addresses of their own."""
    cases = "".join(f'node{n}) set -- {hosts[f"node{n}"].pid} {n} "$*" ;;\n' for n in (1, 2))
    write_program(
        tmp_path / "bin/ssh",
        'while [ "${1#-}" != "$1" ]; do shift; done\nhost=$1; shift\n'
        f'case "$host" in\n{cases}esac\n'
        f'exec nsenter --target="$1" --net --uts {container} "$2" '
        'sh -c "mount -t sysfs sys /sys && $3 --leave-session-attached"',
    )
    env["PATH"] = f"{tmp_path}/bin:{env['PATH']}"
    words = ["--host", "node1:2,node2:2", "-n", 4, program("everyday")]
    right(*words, around=hosts["head"].login())


def test_ranks_of_one_container_keep_sysv(mpirun, program, loopback_only):
    """It is the transport that needs no room in /dev/shm."""
    around = [*loopback_only, *OWN_IDS]
    job = mpirun("-n", 2, program("matched_receive"), around=around, UCX_LOG_LEVEL="info")
    assert job.returncode == 0, job.stdout
    assert "tag(sysv/memory" in job.stdout
