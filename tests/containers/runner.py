"""Run the example workflow's steps as GitHub's runner does, with folders for its services."""

import re
import shutil
import subprocess

import yaml

from tests.conftest import CHECKOUT

WORKFLOW = CHECKOUT / "examples/ci/mpi.yml"
GUIDE = CHECKOUT / "docs/guides/ci.md"


def load(file=WORKFLOW):
    workflow = yaml.safe_load(file.read_text())
    (job,) = workflow["jobs"].values()
    return workflow, job["steps"]


def make_repository(folder, tool):
    """A user's repository, set up by the guide's lines."""
    shutil.copytree(tool, folder / "third_party/ompibuild", symlinks=True)
    (lines,) = re.findall(r"(?ms)^```sh\n(.*?)^```", GUIDE.read_text())
    subprocess.run(["bash", "-ec", lines], cwd=folder, check=True)
    return folder


def pairs_in(file):
    return dict(line.split("=", 1) for line in file.read_text().splitlines())


class Job:
    """One run on a new machine. `start(argv, env)` runs a step, and gives its CompletedProcess."""

    def __init__(self, repository, env, start):
        folder = repository.parent
        self.temp, self.artifact = folder / "temp", folder / "artifact"
        self.caches = folder / "caches"
        for old in (self.temp, self.artifact):
            shutil.rmtree(old, ignore_errors=True)
        self.temp.mkdir()
        workflow, self.steps = load(repository / ".github/workflows/mpi.yml")
        self.env = env | workflow["env"] | {"RUNNER_TEMP": str(self.temp)}
        self.start, self.path = start, []
        self.values, self.output, self.failed = {"runner.temp": str(self.temp)}, {}, None

    def run(self):
        for step in self.steps:
            if self._wanted(step):
                outputs = self._script(step) if "run" in step else self._action(step)
                self.values |= {f"steps.{step.get('id')}.outputs.{k}": outputs[k] for k in outputs}
        return self

    @property
    def key(self):
        return self.values["steps.build.outputs.key"]

    @property
    def hit(self):
        return self.values.get("steps.cache.outputs.cache-hit") == "true"

    def _wanted(self, step):
        return {
            None: not self.failed,
            "steps.cache.outputs.cache-hit != 'true'": not (self.failed or self.hit),
            "${{ !cancelled() }}": True,
        }[step.get("if")]

    def _script(self, step):
        files = {f"GITHUB_{name}": self.temp / name for name in ("ENV", "OUTPUT", "PATH")}
        for file in files.values():
            file.write_text("")
        env = self.env | {name: str(file) for name, file in files.items()}
        env["PATH"] = ":".join([*self.path, env["PATH"]])
        bash = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c"]
        result = self.start([*bash, step["run"]], env)
        self.output[step["name"]] = result.stdout + result.stderr
        print(f"--- {step['name']}\n{self.output[step['name']][-3000:]}")
        self.failed = step["name"] if result.returncode else self.failed
        self.env |= pairs_in(files["GITHUB_ENV"])
        self.path[:0] = files["GITHUB_PATH"].read_text().splitlines()
        return pairs_in(files["GITHUB_OUTPUT"])

    def _action(self, step):
        action = step["uses"].partition("@")[0].removeprefix("actions/")
        given = {
            name: re.sub(r"\$\{\{ (\S+) \}\}", lambda found: self.values[found[1]], str(value))
            for name, value in step["with"].items()
        }
        if action == "cache/restore" and (self.caches / given["key"]).exists():
            shutil.copytree(self.caches / given["key"], given["path"], dirs_exist_ok=True)
            return {"cache-hit": "true"}
        if action == "cache/save":
            shutil.copytree(given["path"], self.caches / given["key"])
        if action == "upload-artifact":
            shutil.copytree(given["path"], self.artifact)
        return {}
