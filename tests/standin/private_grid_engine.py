"""A private Grid Engine cell: a qmaster on the head, and an execd with two slots on each node.

It runs from Debian's packages, unpacked. Installed, they would start daemons, and their qrsh on
PATH would change every build on the machine.
"""

import os
import re
import shlex
import subprocess

from tests.real.builds import REAL
from tests.standin.hosts import wait_until, write_program

UNPACKED = REAL / "gridengine"
PROGRAMS = UNPACKED / "usr/lib/gridengine"
SHARE = UNPACKED / "usr/share/gridengine"
BOOTSTRAP = """\
admin_user none
default_domain none
ignore_fqdn true
spooling_method berkeleydb
spooling_lib libspoolb
spooling_params {root}/spooldb
binary_path {root}/bin
qmaster_spool_dir {root}/qmaster
security_mode none
scheduler_threads 1
"""


def with_values(text, **values):
    """One of Grid Engine's files of `name value` lines, with other values."""
    for name, value in values.items():
        text, count = re.subn(rf"(?m)^{name}\s(.*\\\n)*.*", f"{name} {value}", text)
        assert count, name
    return text


class PrivateGridEngine:
    """Its daemons end with the hosts. `bin` holds qsub, as run on the head node."""

    def __init__(self, folder, hosts):
        self.root, self.bin, self.hosts = folder / "sge", folder / "bin", hosts
        self.nodes = [name for name in hosts if name != "head"]
        self.variables = {"SGE_ROOT": str(self.root), "SGE_CELL": "default"}
        self.variables |= {"SGE_QMASTER_PORT": "6444", "SGE_EXECD_PORT": "6445"}
        self._arch = subprocess.check_output([SHARE / "util/arch"], text=True).strip()
        self._env = {"PATH": os.environ["PATH"], "LD_LIBRARY_PATH": str(PROGRAMS), **self.variables}
        for name in ("default/common", "spooldb", "qmaster", "execd", "bin", "lib", "utilbin"):
            (self.root / name).mkdir(parents=True)
        for name in ("bin", "lib", "utilbin"):
            (self.root / name / self._arch).symlink_to(PROGRAMS)
        bootstrap = BOOTSTRAP.format(root=self.root)
        (self.root / "default/common/bootstrap").write_text(bootstrap)
        (self.root / "default/common/act_qmaster").write_text("head\n")
        qsub = shlex.join([*hosts["head"].login(), str(PROGRAMS / "qsub")])
        write_program(self.bin / "qsub", f'exec {qsub} "$@"')

    def start(self):
        self._make_spool()
        self.run("sge_qmaster")
        wait_until(lambda: self.run("qconf", "-sh", check=False), "sge_qmaster")
        self.run("qconf", "-as", "head")
        scheduling = self.run("qconf", "-ssconf")
        self.run("qconf", "-Msconf", self._file(scheduling, flush_submit_sec=1, flush_finish_sec=1))
        # This rule puts even a job of two slots on both nodes.
        parallel = (SHARE / "util/resources/pe/mpi").read_text()
        rules = {"allocation_rule": "$round_robin", "job_is_first_task": "FALSE"}
        self.run("qconf", "-Ap", self._file(parallel, **rules))
        for node in self.nodes:
            self.run("qconf", "-ah", node)
            self.run("sge_execd", host=node)
        queue = {"qname": "all.q", "hostlist": " ".join(self.nodes), "pe_list": "mpi", "slots": 2}
        # The hosts share /tmp, where one node's execd would remove the other's folder of a job.
        queue |= {"load_thresholds": "NONE", "shell": "/bin/sh", "tmpdir": "/dev/shm"}
        self.run("qconf", "-Aq", self._file(self.run("qconf", "-sq"), **queue))
        wait_until(lambda: not self.run("qselect", "-qs", "u", check=False), "the nodes")

    def run(self, name, *words, host="head", check=True):
        argv = self.hosts[host].argv(PROGRAMS / name, *words)
        done = subprocess.run(argv, env=self._env, capture_output=True, text=True, timeout=60)
        assert not (check and done.returncode), done.stdout + done.stderr
        return "" if done.returncode else done.stdout

    def _make_spool(self):
        # Debian's programs look for libspoolb only in /usr/lib. No other host sees this mount.
        layers = f"lowerdir={PROGRAMS.parent}:/usr/lib"
        mount = self.hosts["head"].argv("mount", "-t", "overlay", "-o", layers, "none", "/usr/lib")
        subprocess.run(mount, check=True)
        self.run("spoolinit", "berkeleydb", "libspoolb", self.root / "spooldb", "init")
        settings = {"execd_spool_dir": self.root / "execd", "min_uid": 0, "min_gid": 0}
        settings |= {"mailer": "/bin/true", "login_shells": "none", "load_report_time": "0:0:2"}
        configuration = self._file((SHARE / "default-configuration").read_text(), **settings)
        self.run("spooldefaults.bin", "configuration", configuration)
        self.run("spooldefaults.bin", "complexes", SHARE / "util/resources/centry")
        self.run("spooldefaults.bin", "usersets", SHARE / "util/resources/usersets")
        self.run("spooldefaults.bin", "managers", "root")

    def _file(self, text, **values):
        path = self.root / "to-load"
        path.write_text(with_values(text, **values))
        return path
