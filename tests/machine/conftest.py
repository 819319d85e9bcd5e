"""Real ELF libraries, toolkit folders and stand-in programs for the machine tests."""

import shutil
import subprocess

import pytest


@pytest.fixture
def cc():
    """Compile C text into a file with the real compiler."""
    if not shutil.which("gcc"):
        pytest.skip("needs gcc")

    def build(output, source, *flags):
        output.parent.mkdir(parents=True, exist_ok=True)
        argv = ["gcc", "-o", output, "-Wl,--no-as-needed", "-x", "c", "-", "-x", "none", *flags]
        subprocess.run(list(map(str, argv)), input=source, text=True, check=True)
        return output

    return build


@pytest.fixture
def library(cc):
    def build(path, source="int nothing;", *flags):
        return cc(path, source, "-shared", "-fPIC", f"-Wl,-soname,{path.name}", *flags)

    return build


@pytest.fixture
def script():
    def write(path, body):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return path

    return write


@pytest.fixture
def tree():
    """Make files under a folder. A value that starts with `-> ` makes a link."""

    def make(top, files):
        for name, content in files.items():
            path = top / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content.startswith("-> "):
                path.symlink_to(content[3:])
            else:
                path.write_text(content)
        return top

    return make
