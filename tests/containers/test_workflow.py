"""The example workflow: its form, and its steps on the stand-in project and on a real build."""

import json
import shlex
import shutil
import subprocess
import zipfile
from functools import partial

import pytest
from junitparser import JUnitXml

from tests.conftest import CHECKOUT
from tests.containers.runner import WORKFLOW, Job, load, make_repository

VERIFY = "Verify Open MPI"


def test_actionlint_finds_nothing():
    if not (shutil.which("actionlint") and shutil.which("shellcheck")):
        pytest.skip("needs actionlint and shellcheck, which conda-forge has")
    result = subprocess.run(["actionlint", WORKFLOW], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")


def test_it_may_only_read_and_pastes_no_text_into_a_script():
    workflow, steps = load()
    assert workflow["permissions"] == {"contents": "read"}
    assert "permissions" not in workflow["jobs"]["test"]
    assert steps[0]["with"]["persist-credentials"] is False
    assert [step for step in steps if "${{" in step.get("run", "")] == []


def test_its_recipe_is_one_that_install_takes(ompibuild):
    recipe = WORKFLOW.with_name("openmpi.toml")
    result = ompibuild("install", "--recipe", recipe, "--prefix", "mpi", "--dry-run", "--json")
    assert json.loads(result.stdout)["build"]["dependencies"] == {"ucx": "bundled"}


def failures_in(job):
    (suite,) = JUnitXml.fromfile(str(job.artifact / "verify.xml"))
    assert suite.tests > 20
    return [case.name for case in suite if not (case.is_passed or case.is_skipped)]


def steps_of_install(job):
    (record,) = job.artifact.glob("*-install/run.json")
    return [step["name"] for step in json.loads(record.read_text())["steps"]]


def stand_in_wheel(stand_in):
    """Its ompibuild is that of the stand-in project. pip installs it with no network."""
    files = {
        "data/scripts/ompibuild": f'#!/bin/sh\nexec {shlex.join(stand_in.command())} "$@"\n',
        "dist-info/METADATA": "Metadata-Version: 2.1\nName: standin\nVersion: 1\n",
        "dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "dist-info/RECORD": "",
    }
    with zipfile.ZipFile(wheel := stand_in.folder / "standin-1-py3-none-any.whl", "w") as archive:
        for name, text in files.items():
            entry = zipfile.ZipInfo(f"standin-1.{name}")
            entry.external_attr = 0o100755 << 16
            archive.writestr(entry, text)
    return wheel


@pytest.mark.stress
def test_a_second_run_hits_the_cache_and_a_failed_verify_is_published(stand_in, tmp_path):
    (tool := tmp_path / "tool").mkdir()
    shutil.copytree(CHECKOUT / "examples/ci", tool / "examples/ci")
    repository = make_repository(tmp_path / "it's a $(repository)", tool)
    recipe = repository / ".github/openmpi.toml"
    source = f'tarball = "{stand_in.shared}/openmpi.tar.gz"\ncuda = "{stand_in.shared}/cuda"\n'
    recipe.write_text(f'{source}ucx = "no"\n')

    def start(argv, env):
        return subprocess.run(argv, cwd=repository, env=env, capture_output=True, text=True)

    def job(steps=None):
        made = Job(repository, stand_in.env, start)
        made.env["TOOL"], made.steps = str(stand_in_wheel(stand_in)), made.steps[:steps]
        return made.run()

    first = job()
    assert (first.hit, "make" in steps_of_install(first)) == (False, True)
    second = job()
    assert (second.hit, "make" in steps_of_install(second)) == (True, False)
    assert second.env["PATH"].startswith(f"{second.temp}/openmpi/bin:")
    assert second.failed == VERIFY  # The stand-in is no MPI.
    assert "verdict" in failures_in(second)

    recipe.write_text(f'{recipe.read_text()}configure_args = ["--with-flavour=other"]\n')
    changed = job(steps=4)
    assert (changed.failed, changed.hit) == (None, False)
    assert changed.key != first.key


@pytest.mark.containers
def test_on_a_real_build_every_step_passes(workshop, build_stage, tmp_path):
    """The Containerfile's first stage is the runner, and its cache saves the first compile."""
    repository = make_repository(tmp_path / "repository", workshop.clone)
    recipe = repository / ".github/openmpi.toml"
    recipe.write_text(recipe.read_text().replace('"upstream"', '"debian"'))

    def start(argv, env):
        network = "host" if "/bin/pip" in argv[-1] else "none"
        words = ["--network", network, "-v", f"{tmp_path}:{tmp_path}", "-w", repository]
        # The key holds the cache's path, which is /mnt in the Containerfile.
        (cache := tmp_path / "temp/cache").mkdir(exist_ok=True)
        words += ["-v", f"{cache}:/mnt"]
        env |= {"OMPIBUILD_CACHE_DIR": "/mnt"}
        words += [f"-e{name}={value}" for name, value in env.items()]
        docker = [workshop.folder / "bin/docker", "run", *words, "openmpi-build", *argv]
        return subprocess.run(docker, capture_output=True, text=True)

    job = partial(Job, repository, {"PATH": "/usr/bin:/bin"}, start)
    first = job()
    before, after = first.steps[:4], first.steps[4:]
    first.steps = before
    assert not first.run().hit
    shutil.copytree(workshop.cache, first.temp / "cache", dirs_exist_ok=True)
    first.steps = after
    assert (first.run().failed, "make" in steps_of_install(first)) == (None, False)

    second = job().run()
    assert (second.failed, second.hit, failures_in(second)) == (None, True, [])
    assert "make" not in steps_of_install(second)
    assert second.output["Run your own tests"].count(" of 4 on ") == 4
