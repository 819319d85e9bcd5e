import os
import signal
import subprocess
import sys
import time

import pytest

from ompibuild.records.rank_watch import NANOSECOND
from ompibuild.running.preload import CONTEXT, WATCH, obtain_library
from ompibuild.watch.folder import read_latest_job, record_files
from tests.conftest import CHECKOUT
from tests.watch.cases import saved_summary


@pytest.fixture(scope="session")
def library_cache(tmp_path_factory):
    cache = tmp_path_factory.mktemp("libraries")
    for library in (CONTEXT, WATCH):
        obtain_library(library, cache, os.environ)
    return cache


def wait_until_blocked(records, count=2):
    """Until that many ranks have been in one call, or polling, for over a second."""
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        time.sleep(0.1)
        files = record_files(records)
        waits = [
            (rank.last_seen - call.since) * NANOSECOND
            for rank in (read_latest_job(files).ranks if files else ())
            for call in rank.threads
            if rank.ready and (call.polling or not call.until)
        ]
        if sum(seconds > 1.1 for seconds in waits) >= count:
            return
    pytest.fail("the job never got stuck")


@pytest.fixture
def watch(library_cache, tmp_path):
    """`run --watch`. With `blocked`, Ctrl-C ends it once that many ranks are."""

    def run(prefix, env, *words, blocked=0):
        argv = [sys.executable, "-m", "ompibuild", "run", "--watch", "--prefix", prefix]
        argv += ["--cache-dir", library_cache, *map(str, words)]
        (tmp_path / "logs/latest").unlink(missing_ok=True)
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        env = {**env, "PYTHONPATH": f"{CHECKOUT}:{env.get('PYTHONPATH', '')}"}
        with subprocess.Popen(
            argv,
            env=env,
            cwd=tmp_path,
            text=True,
            errors="replace",
            start_new_session=True,
            **pipes,
        ) as job:
            try:
                if blocked:
                    wait_until_blocked(tmp_path / "logs/latest/ranks", blocked)
                    job.send_signal(signal.SIGINT)
                job.output, job.errors = job.communicate(timeout=120)
            finally:
                job.terminate()
        print(job.output, job.errors)
        assert "Traceback" not in job.errors
        saved = (tmp_path / "logs/latest/watch.json").exists()
        job.summary = saved_summary(tmp_path) if saved else None
        return job

    return run
