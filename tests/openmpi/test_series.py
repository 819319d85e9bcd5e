"""A series is a row of series.toml, and nothing else."""

from dataclasses import replace

import pytest

from ompibuild.build.spec import PADDED_PREFIX
from ompibuild.errors import UsageError
from ompibuild.openmpi import layout, series
from ompibuild.prefix.settings import MCA_CONF, default_lines, machine_profile
from ompibuild.source.releases import require_supported
from tests.build.test_plan import SPEC


@pytest.mark.parametrize(
    ("version", "reason"),
    [("4.0.7", "retired"), ("5.0.1", "links to the NVIDIA driver"), ("6.0.0", "does not know")],
)
def test_a_release_outside_the_table_is_refused_with_its_reason(version, reason):
    with pytest.raises(UsageError, match=reason):
        require_supported(version)


def test_a_new_row_is_all_that_a_series_needs(monkeypatch, tmp_path):
    new = {"configure": ["--with-gpu={cuda}"], "libmpi": "libmpi.so.80"}
    rows = [*series.all_series()]
    rows.append(replace(rows[-1], name="6.0", oldest="", quiet_without_driver="hush = 1", **new))
    for module in (series, layout):
        monkeypatch.setattr(module, "all_series", lambda: rows)
    require_supported("6.0.0")
    spec = replace(SPEC, source=replace(SPEC.source, version="6.0.0"))
    assert spec.configure_args()[:2] == [f"--prefix={PADDED_PREFIX}", "--with-gpu=/cuda"]
    build = spec.describe()
    assert "hush = 1" in default_lines(build, machine_profile(build), use_shm=False)[MCA_CONF]
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/libmpi.so.80").touch()
    assert layout.libmpi_of(tmp_path, {}).name == "libmpi.so.80"
