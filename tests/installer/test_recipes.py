"""recipe.toml and install --recipe."""

import json
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ompibuild.api import installing
from ompibuild.errors import UsageError
from ompibuild.events import Reporter
from ompibuild.installer.own_files import FAULTS_PATH, LIBRARY_PATH, WATCH_LIBRARY_PATH
from ompibuild.installer.recipes.applying import with_recipe
from ompibuild.installer.recipes.file import RecipeFile, read_recipe, recipe_text
from ompibuild.records.manifest import MANIFEST_PATH, RECIPE_PATH, WRAPPER_PATH, read_manifest
from ompibuild.source import releases
from ompibuild.support.files import sha256_of

DEBIANS = releases.with_name("openmpi_5.0.7.orig.tar.xz").sha256
PINNED = f"""\
version = "5.0.7"
source = "debian"
sha256 = "{DEBIANS}"
cuda = "cuda"
cuda-libdir = "/stubs"
ucx = "prebuilt"
ucc = "no"
configure_args = ["--libdir={{prefix}}/lib64", "--enable-debug"]
[variables]
CFLAGS = "-O1"
[pins]
"ucx.conda" = "{"0" * 64}"
"""


@pytest.fixture
def flags_for(tmp_path):
    def apply(text=PINNED, encoding="utf-8", **flags):
        (tmp_path / "recipe.toml").write_bytes(text.encode(encoding))
        flags |= {"recipe": tmp_path / "recipe.toml", "prefix": Path("/p")}
        flags, env = with_recipe(flags, {"CFLAGS": "-g"}, Reporter())
        return flags | {"env": env}

    return apply


def as_0_1_0_left_it(prefix):
    manifest = json.loads((prefix / MANIFEST_PATH).read_text())
    for name in (RECIPE_PATH, WRAPPER_PATH, LIBRARY_PATH, WATCH_LIBRARY_PATH, FAULTS_PATH):
        (prefix / name).unlink()
        del manifest["files"][name]
    del manifest["build"]["dependencies"], manifest["build"]["patches"]
    (prefix / MANIFEST_PATH).write_text(json.dumps(manifest))


def test_a_recipe_fills_in_the_flags_however_it_was_saved(flags_for, tmp_path):
    flags = flags_for()
    assert (flags["cuda"], flags["ucx"], flags["sha256"]) == (
        tmp_path / "cuda",
        "prebuilt",
        DEBIANS,
    )
    assert flags["configure_args"] == ("--libdir=/p/lib64", "--enable-debug")
    assert (flags["env"], flags["pins"]) == ({"CFLAGS": "-O1"}, ("0" * 64,))
    for encoding in ("utf-8-sig", "utf-16"):
        assert flags_for(PINNED.replace("\n", "\r\n"), encoding) == flags


@pytest.mark.parametrize(
    ("given", "kept", "dropped"),
    [
        ({"version": "5.0.7"}, "sha256 source pins", ""),
        ({"version": "4.1.4"}, "source ucx", "sha256 pins"),
        ({"version": "5.0.11"}, "ucx cuda", "sha256 source pins"),
        ({"source": "upstream"}, "version", "sha256"),
        ({"tarball": "x.tar.gz"}, "ucx", "version source sha256"),
        ({"ucx": "no"}, "sha256", "ucc pins"),
        ({"cuda": "wheel"}, "ucx", "cuda_libdir"),
    ],
)
def test_a_flag_overrides_its_key_and_those_that_go_with_it(flags_for, given, kept, dropped):
    flags = flags_for(**given)
    assert given.items() <= flags.items()
    assert flags.keys() >= set(kept.split()) and flags.keys().isdisjoint(dropped.split())


def test_hashes_and_keywords_are_taken_in_any_case(flags_for, tmp_path):
    (tmp_path / "a.patch").write_text("--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n")
    patch = sha256_of(tmp_path / "a.patch")
    text = PINNED.replace("0" * 64, "a" * 64).replace('"cuda"', '"wheel"')
    text += (
        f'[builtin_patches]\nx = "{"b" * 64}"\n[[patches]]\nfile = "a.patch"\nsha256 = "{patch}"'
    )
    loud = re.sub(r'"([0-9a-f]{64}|debian|wheel|prebuilt|no)"', lambda at: at[0].upper(), text)
    assert flags_for(loud) == flags_for(text)
    (tmp_path / "PREBUILT").mkdir()
    assert flags_for(loud)["ucx"] == tmp_path / "PREBUILT"
    assert flags_for(text.replace('"prebuilt"', '"./prebuilt"'))["ucx"] == tmp_path / "prebuilt"


def test_so_are_those_of_flags(monkeypatch, tmp_path):
    monkeypatch.setattr(installing.installer, "install", lambda options, *_: options)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "Auto").mkdir()
    options = installing.install("p", source="Debian", cuda="Wheel", ucx="Prebuilt", ofi="Auto")
    assert (options.source.source, options.cuda) == ("debian", "wheel")
    assert options.dependencies == {"ucx": "prebuilt", "ofi": tmp_path / "Auto"}


def test_arguments_for_configure_follow_the_recipes_once(flags_for):
    flags = flags_for(configure_args=("--enable-debug", "--disable-io"))
    assert flags["configure_args"] == ("--libdir=/p/lib64", "--enable-debug", "--disable-io")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('verison = "5.0.7"', "did you mean version?"),
        ('[variables]\nCFLAG = "-g"', "did you mean CFLAGS?"),
        ('[[patches]]\nfile = "a"\nsha = ""', "did you mean sha256?"),
        ('[pins]\nucx = "no"', "above the first"),
        ('prefix = "/x"', "give --prefix on the command line"),
        ("ucx = false", 'as in ucx = "auto"'),
        ('source = "debain"', "one of auto, upstream, debian"),
        ('patches = ["a.patch"]', "[[patches]]"),
        (PINNED.replace("5.0.7", "5.0.11"), "remove the lines sha256 and source"),
        ('settings = ["btl = self"]', 'and under it add = ["NAME = VALUE"]'),
        ('[settings."etc/a.conf"]\nad = []', "did you mean add?"),
        ('[settings."etc/../../a.conf"]', "is not a settings file"),
        ('[settings."bin/mpirun"]', "is not a settings file"),
        ('[settings."etc/a.conf"]\nadd = ["a\\nb"]', "holds a line break"),
        ("version = 5.0", "$.version"),
        ('cuda = "\\u0000"', "NUL"),
        ("format = 2\nnew = 1", "a newer ompibuild"),
        ('[[patches]]\nfile = "gone.patch"', "along with the recipe"),
        ("#" * (2 << 20), "larger than 1 MiB"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named(flags_for, text, message):
    with pytest.raises(UsageError) as caught:
        flags_for(text)
    assert message in " ".join(caught.value.lines())


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0")))
def test_any_text_comes_back_as_it_was(tmp_path, text):
    recipe = RecipeFile(tarball=text, configure_args=[text], variables={"CFLAGS": text})
    (tmp_path / "recipe.toml").write_text(recipe_text(recipe))
    assert read_recipe(tmp_path / "recipe.toml") == recipe


def test_a_recipe_gives_the_same_key_at_another_prefix(stand_in, tmp_path):
    with stand_in.warm().start(stand_in.argv("--json", "--", "--with-flavour=other")) as install:
        first = json.loads(install.communicate()[0])
    text = shutil.copy(first["recipe"], tmp_path / "mine.toml").read_text()
    assert str(tmp_path) not in text and "config.site" not in text
    del stand_in.env["FC"]
    stand_in.tool("install", "--recipe", "mine.toml", "--prefix", "two")
    assert read_manifest(tmp_path / "two").build.key == first["build"]["key"]
    assert (tmp_path / "two" / RECIPE_PATH).read_text() == text
    assert (first["schema"], first["exit_code"], first["verify"]["verdict"]) == (1, 0, "unproven")


@pytest.mark.stress
@pytest.mark.parametrize("plain", [[], ["--plain-make"]])
@pytest.mark.sample(0)
def test_an_install_of_0_1_0_has_a_recipe_in_its_manifest(stand_in, plain):
    stand_in.env["LDFLAGS"] = "-Wl,-O1"
    stand_in.install("--ucx", "no", *plain, "--", "--with-flavour=other", "CFLAGS=-O0 -g")
    as_0_1_0_left_it(stand_in.prefix)
    del stand_in.env["LDFLAGS"]
    output = stand_in.tool("install", "--recipe", stand_in.prefix)
    assert "already holds this build" in output and f"added {RECIPE_PATH}" in output
    assert WRAPPER_PATH in read_manifest(stand_in.prefix).files
    stand_in.tool("install", "--recipe", stand_in.prefix, "--replace", "--", "--with-flavour=third")
    assert "flavour:third" in stand_in.info()
    assert "CFLAGS=-O0 -g" in read_recipe(stand_in.prefix / RECIPE_PATH).configure_args
    stand_in.tool("uninstall", "--prefix", stand_in.prefix)
    assert not stand_in.prefix.exists()


@pytest.mark.stress
def test_no_secret_goes_into_a_recipe(stand_in):
    stand_in.install("--", "--with-flavour=other", "API_TOKEN=hunter2")
    assert read_recipe(stand_in.prefix / RECIPE_PATH).configure_args == ["--with-flavour=other"]


@pytest.mark.stress
@pytest.mark.sample(0)
def test_a_variable_or_the_sites_file_names_the_default_install(stand_in, tmp_path):
    stand_in.warm().install()
    (tmp_path / "site.toml").write_text(f'prefix = "{tmp_path}/site"')
    stand_in.env["OMPIBUILD_CONFIG"] = str(tmp_path / "site.toml")
    stand_in.tool("install", "--recipe", stand_in.prefix / RECIPE_PATH)
    stand_in.install(prefix=tmp_path / "last")
    assert f"MPI_HOME={tmp_path}/site" in stand_in.tool("env")
    stand_in.env["PATH"] += f":{tmp_path}/last/bin"
    assert f"MPI_HOME={tmp_path}/last" in stand_in.tool("env")
    stand_in.env["OMPIBUILD_PREFIX"] = str(stand_in.prefix)
    assert f"MPI_HOME={stand_in.prefix}" in stand_in.tool("env")
    assert "required: --prefix" in stand_in.tool("uninstall", expect=2)
