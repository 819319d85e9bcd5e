"""What a release stored must open in every later one. The files beside this are never rewritten."""

import gzip
import shutil
from pathlib import Path

from ompibuild.events import Reporter
from ompibuild.prefix.access import Prefix
from ompibuild.prefix.packs import read_pack, stage_pack
from ompibuild.prefix.stage import staged
from ompibuild.prefix.transaction import JOURNAL
from ompibuild.prefix.uninstall import uninstall
from ompibuild.records.manifest import MANIFEST_PATH, read_manifest
from ompibuild.records.run_record import read_run
from ompibuild.watch.summary import find_summary

FIRST = Path(__file__).parent / "1"
HOME = Path("/opt/openmpi-of-the-first-format")


def unpacked(folder, prefix):
    stage_pack(read_pack(FIRST / "tiny.pack"), folder, prefix)
    return staged(folder, prefix)


def test_a_pack_moves(tmp_path):
    root = unpacked(tmp_path, Path("/mpi"))
    assert (root / "lib/pkgconfig/ompi.pc").read_text() == "prefix=/mpi\n"
    assert (root / "lib/link").read_bytes().split(b"\0")[1] == b"/mpi/lib"


def test_an_install_is_described_and_removed(tmp_path, env):
    root = unpacked(tmp_path, HOME)
    shutil.copy(FIRST / "manifest.json", root / MANIFEST_PATH)
    build = read_manifest(root).build
    assert (build.version, build.toolkit["root"]) == ("5.0.7", "/usr/local/cuda")
    assert uninstall(Prefix(root, env), Reporter()).removed == 4
    assert not root.exists()


def test_an_interrupted_swap_is_undone(tmp_path, env):
    root = unpacked(tmp_path, HOME)
    shutil.copy(FIRST / "journal.json", root / JOURNAL)
    with Prefix(root, env).exclusive(Reporter()):
        assert not root.exists()


def test_a_run_is_read_and_reported(ompibuild, tmp_path):
    report = read_run(FIRST)[1].verify
    assert [check.id for check in report.checks if check.status == "fail"] == ["plugin-path"]
    assert ompibuild("report", FIRST, "--output", "run.html").returncode == 0
    assert "PMIx hides the plug-ins" in (tmp_path / "run.html").read_text()


def test_a_watched_job_opens_from_its_records_and_from_its_summary(tmp_path):
    record = gzip.decompress((FIRST / "watch/rank.watch.gz").read_bytes())
    (tmp_path / "rank-0-1-1.watch").write_bytes(record)
    (call,) = find_summary(tmp_path, {}).calls
    assert (call.call, call.site, call.bytes) == ("MPI_Bcast", "<string>:1", 24)
    assert find_summary(FIRST / "watch", {}) == find_summary(tmp_path, {})
