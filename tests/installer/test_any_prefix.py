"""A default build fits every prefix, and holds no HTML."""

import json
from dataclasses import replace

import pytest

from ompibuild.limits import MAX_PREFIX_BYTES
from ompibuild.prefix.packs import write_pack
from ompibuild.prefix.placing import digests
from ompibuild.prefix.relocate import find_sites
from ompibuild.prefix.stage import SITES_PATH
from ompibuild.records.manifest import MANIFEST_PATH, read_manifest
from ompibuild.support.files import write_json


def of_length(folder, length):
    return folder / ("p" * (length - len(str(folder)) - 1))


def html_in(prefix):
    return list(prefix.rglob("*.html"))


def test_the_cache_serves_the_longest_prefix_with_no_flag(stand_in):
    longest = of_length(stand_in.folder, MAX_PREFIX_BYTES)
    assert "==> Configure" not in stand_in.warm().install("--no-verify", prefix=longest)
    assert f"path:prefix:{longest}\n" in stand_in.info(longest)
    assert (longest / "lib/pkgconfig/ompi.pc").read_text().startswith(f"prefix={longest}\n")
    assert not html_in(longest)
    assert "already holds" in stand_in.install("--no-verify", "--relocatable", prefix=longest)


@pytest.mark.stress
def test_the_html_manuals_come_on_request_and_a_recipe_repeats_that(stand_in):
    stand_in.warm().install("--no-verify", "--html-docs")
    assert html_in(stand_in.prefix)
    again = stand_in.folder / "again"
    said = stand_in.tool("install", "--recipe", stand_in.prefix, "--prefix", again, "--no-verify")
    assert "==> Configure" not in said and html_in(again)
    assert "HTML manuals: yes there, none now" in stand_in.install(expect=2)


@pytest.fixture
def earlier_cache(stand_in):
    """As releases before 0.2.0 left it: a build for one short prefix, with its HTML."""
    home = stand_in.folder / "first-home"
    stand_in.warm().install("--no-verify", prefix=home)
    build = replace(read_manifest(home).build, relocatable=False)
    (home / MANIFEST_PATH).unlink()
    (home / SITES_PATH).unlink()
    (home / "share/doc/openmpi/html").mkdir(parents=True, exist_ok=True)
    (home / "share/doc/openmpi/html/index.html").write_text("the manual")
    write_json(home / SITES_PATH, find_sites(home, home).to_json())
    for pack in stand_in.cache.glob("builds/*.pack"):
        pack.unlink()
    old = stand_in.cache / f"builds/{build.key}-{'0' * 16}.pack"
    write_pack(home, build, digests(home), old, "gz")
    return stand_in


@pytest.mark.stress
def test_an_earlier_releases_build_serves_where_it_fits_and_its_pack_says_so(earlier_cache):
    stand_in = earlier_cache
    assert "==> Configure" not in stand_in.install("--no-verify")
    assert "flavour:plain" in stand_in.info() and not html_in(stand_in.prefix)
    assert "already holds this build" in stand_in.install("--no-verify")
    said = stand_in.tool("pack", "--prefix", stand_in.prefix, "--output", "mpi.pack")
    assert "the pack fits only a prefix of up to" in said

    fix = said.partition("pack that: ompibuild ")[2].splitlines()[0].split()
    assert "==> Configure" in stand_in.tool(*fix, "--no-verify")
    assert "warning" not in stand_in.tool("pack", "--prefix", stand_in.prefix, "--output", "2.pack")
    result = stand_in.start(stand_in.argv("--no-verify", "--json", prefix=stand_in.folder / "b"))
    assert json.loads(result.communicate()[0])["build"]["relocatable"]
