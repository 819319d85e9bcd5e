"""ompibuild list"""

import json
from dataclasses import replace

from ompibuild.records import installs
from ompibuild.records.manifest import MANIFEST_PATH, read_manifest
from ompibuild.support.files import write_json
from tests.standin.prefixes import make_prefix


def test_builds_of_one_release_are_told_apart_and_the_default_is_marked(ompibuild, tmp_path, env):
    builds = {
        "plain": {
            "key": "1" * 16,
            "builtin_patches": {"a": ""},
            "dependencies": {"ucx": "bundled"},
        },
        "debug": {"key": "2" * 16, "configure_args": ["--enable-debug", "API_TOKEN=hunter2"]},
    }
    for name, choices in builds.items():
        manifest = read_manifest(prefix := make_prefix(tmp_path / name))
        manifest = replace(manifest, build=replace(manifest.build, **choices))
        write_json(prefix / MANIFEST_PATH, manifest.to_json())
        installs.remember(prefix, env)
    (tmp_path / "site.toml").write_text(f'prefix = "{tmp_path}/plain"')
    env["OMPIBUILD_CONFIG"] = str(tmp_path / "site.toml")
    assert sorted(
        " ".join(row.split()[2:]) for row in ompibuild("list").stdout.splitlines()[1:]
    ) == [
        f"{tmp_path}/debug 22222222 stock, --enable-debug, API_TOKEN=***",
        f"{tmp_path}/plain * 11111111 our patches, ucx",
    ]
    env["OMPIBUILD_PREFIX"] = str(tmp_path / "debug")
    rows = json.loads(ompibuild("list", "--json").stdout)["installs"]
    assert [row["prefix"] for row in rows if row["default"]] == [str(tmp_path / "debug")]


def test_a_sites_install_is_listed_once_its_module_is_loaded(ompibuild, tmp_path, env):
    prefix = make_prefix(tmp_path / "site")
    env["PATH"] = f"{prefix}/bin:{env['PATH']}"
    assert f"{prefix}  *" in ompibuild("list").stdout
    installs.remember(prefix, env)
    assert ompibuild("list").stdout.count(str(prefix)) == 1
