"""A scripted Slurm, whose jobs end at once with a real H100's result or with a changed copy."""

import json

import pytest

import ompibuild
from ompibuild.schedulers.follow import PollTimes
from ompibuild.verification.nodes import in_slurm_jobs
from tests.conftest import CHECKOUT
from tests.standin.hosts import write_program
from tests.standin.prefixes import make_prefix

# A node's job stays in the state that NODE.state holds, or else ends when squeue is next asked.
SBATCH = """\
node=${PWD##*/}
[ -e "$at/$node.sbatch" ] && . "$at/$node.sbatch"
echo "$node" >> "$at/jobs"; echo "$node" >> "$at/queue"; wc -l < "$at/queue" >> "$at/lengths"
echo "$PWD" > "$at/$node.folder"
[ -e "$at/$node.silent" ] && { echo 'Socket timed out on send/recv operation' >&2; exit 1; }
wc -l < "$at/jobs"
"""
SQUEUE = """\
id=0; : > "$at/queue"
while read -r node; do
    id=$((id + 1)); state=COMPLETED reason=None; read -r folder < "$at/$node.folder"
    if [ -e "$at/$node.state" ]; then read -r state reason < "$at/$node.state"
    elif [ -e "$folder/job-result.json" ]; then :
    elif [ -e "$at/$node.json" ]; then ln "$at/$node.json" "$folder/job-result.json"
    else ln "$at/sound.json" "$folder/job-result.json"; fi
    case $state in PENDING | RUNNING) echo "$node" >> "$at/queue" ;; esac
    echo "job|$id|$state|$node|gpu|$reason"
done < "$at/jobs"
"""


@pytest.fixture
def sample():
    """The sample run, with round times for the largest messages."""
    record = json.loads((CHECKOUT / "logs/example/verify.json").read_text())
    for series in record["bandwidth"]:
        series["points"][-1]["seconds"] = 400e-6
    return record | {"gpus": {"vm": 2}}


class ScriptedSlurm:
    def __init__(self, folder, env, sample):
        self.folder, self.env, self.sample = folder / "slurm", env, sample
        self.prefix, self.logs = make_prefix(folder / "mpi"), folder / "logs"
        bodies = {"sbatch": SBATCH, "squeue": SQUEUE, "scancel": "", "sinfo": 'cat "$at/nodes"'}
        for name, body in bodies.items():
            start = f'at={self.folder}\necho {name} "$@" >> "$at/calls"\n'
            write_program(self.folder / name, start + body)
        env["PATH"] = f"{self.folder}:{env['PATH']}"
        self.write("sound.json", json.dumps(sample))
        self.write("jobs", "")

    def write(self, name, text):
        (self.folder / name).unlink(missing_ok=True)
        (self.folder / name).write_text(text + "\n" * bool(text))

    def add(self, *names, state="idle", partition="gpu*", gres="gpu:2", features="a", why="none"):
        with (self.folder / "nodes").open("a") as file:
            for name in names:
                file.write(f"node|{name}|{partition}|up|{state}|{gres}|{features}|{why}\n")

    def result(self, node, *replacements, **keys):
        text = json.dumps(self.sample | keys)
        for old, new in replacements:
            text = text.replace(old, new)
        self.write(f"{node}.json", text)

    def calls(self, program):
        lines = (self.folder / "calls").read_text().splitlines()
        return [line for line in lines if line.startswith(program)]

    def verify(self, **keywords):
        self.write("jobs", "")
        keywords = {"slurm": True, "each_node": True, "log_dir": self.logs} | keywords
        return ompibuild.verify(self.prefix, env=self.env, **keywords)


@pytest.fixture
def cluster(tmp_path, env, sample, monkeypatch):
    quick = PollTimes(look=0.005, first_ask=0.005, longest_ask=0.05, late_files=0.05)
    monkeypatch.setattr(in_slurm_jobs, "TIMES", quick)
    return ScriptedSlurm(tmp_path, env, sample)
