"""Start a job of a real install, with a time limit."""

import subprocess


def run_job(argv, seconds, *, around=(), **options):
    """stderr is in stdout. `around` is a command that the job is started through."""
    # mpirun's own --timeout does not end a job that has spawned another.
    limit = ["timeout", "--kill-after", 5, seconds]
    return subprocess.run(
        list(map(str, [*around, *limit, *argv])),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
        **options,
    )
