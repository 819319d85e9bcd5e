"""A student at a shell, in a fresh copy of the lab."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parent.parent.parent
SYSTEM_PATH = "/usr/bin:/bin"


@dataclass(frozen=True)
class Result:
    command: str
    status: int
    output: str
    seconds: float

    def __str__(self):
        return f"$ {self.command}    # status {self.status}, {self.seconds:.1f} s\n{self.output}"


class Shell:
    """Runs commands in the folder `lab`. `identity` is the user and groups, for subprocess."""

    def __init__(self, lab, env, **identity):
        self.lab, self.env, self.identity = lab, env, identity

    def keep(self, command):
        """Run a command, and keep the variables and the folder that it leaves."""
        dump = self.must(f"{{ {command}; }} && printf '\\0' && env -0").output
        self.env = dict(entry.split("=", 1) for entry in dump.split("\0")[1:-1])
        self.lab = Path(self.env["PWD"])

    def run(self, command, seconds=900):
        started = time.monotonic()
        done = subprocess.run(
            ["timeout", "-k", "5", str(seconds), "bash", "-c", command],
            cwd=self.lab,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            **self.identity,
        )
        return Result(command, done.returncode, done.stdout, time.monotonic() - started)

    def must(self, command):
        result = self.run(command)
        assert result.status == 0, str(result)
        return result

    def edit(self, name, old, new):
        file = self.lab / name
        text = file.read_text()
        assert text.count(old) == 1, f"{name} should hold this once: {old}"
        file.write_text(text.replace(old, new))


class Student(Shell):
    """Has run `ompibuild lab`, and `eval "$(ompibuild env)"` for `prefix`, if there is one."""

    def __init__(self, folder, prefix, env, *, teacher=False):
        tools = folder / "bin"
        tools.mkdir(parents=True)
        python = shlex.quote(sys.executable)
        # In the scripts, since ompibuild-python hands no PYTHONPATH to the programs that it starts.
        path = shlex.quote(os.pathsep.join(filter(None, [str(CHECKOUT), env.get("PYTHONPATH")])))
        for name, line in {"python3": python, "ompibuild": f"{python} -m ompibuild"}.items():
            (tools / name).write_text(f'#!/bin/sh\nPYTHONPATH={path} exec {line} "$@"\n')
            (tools / name).chmod(0o755)
        env = {
            **{name: value for name, value in env.items() if not name.startswith("MAKE")},
            "PATH": f"{tools}:{env['PATH']}",
        }
        super().__init__(folder, env)
        self.must("ompibuild lab 'my lab'" + " --teacher" * teacher)
        self.lab = folder / "my lab"
        if prefix:
            self.keep(f'eval "$(ompibuild env --prefix {prefix} 2>/dev/null)"')


def plain_env(home, path=SYSTEM_PATH):
    return {"HOME": str(home), "PATH": path, "LANG": "C.UTF-8", "OMPIBUILD_CONFIG": os.devnull}


def need(*tools):
    if missing := [tool for tool in tools if not shutil.which(tool)]:
        pytest.skip(f"needs {' and '.join(missing)} on PATH")


def assert_shows(result, patterns, status=0):
    assert status in (None, result.status), str(result)
    for pattern in patterns:
        assert re.search(pattern, result.output, re.MULTILINE), f"no {pattern!r} in\n{result}"
