"""mpi4py's own tests: whatever passes on stock Open MPI with ob1 passes on our default."""

import pytest

from tests.mpi4py_suite.suite import Suite, fetched_tests
from tests.real.builds import RealBuild

# What fails on stock Open MPI with ob1 too, as FILE.CLASS.TEST.
FAIL_ON_STOCK = []

# The files whose calls our patches or UCX change most. The whole takes too long for CI.
QUICK_FILES = [
    "test_comm",
    "test_comm_inter",
    "test_p2p_buf_matched",
    "test_p2p_obj_matched",
    "test_session",
    "test_util_pkl5",
    "test_win",
]


@pytest.fixture(scope="session")
def folder():
    return fetched_tests()


@pytest.mark.real
@pytest.mark.parametrize("ranks", [2, 3])
@pytest.mark.parametrize("file", QUICK_FILES)
def test_a_part(folder, default_prefix, env, file, ranks):
    failure = Suite(folder, default_prefix, env).failure(file, ranks, without=FAIL_ON_STOCK)
    assert not failure, failure


@pytest.mark.mpi4py
@pytest.mark.parametrize("ranks", [2, 3])
def test_the_whole(folder, default_prefix, env, ranks):
    suite = Suite(folder, default_prefix, env)
    assert set(QUICK_FILES) < set(suite.files())
    failures = [suite.failure(file, ranks, without=FAIL_ON_STOCK) for file in suite.files()]
    assert not any(failures), "\n\n".join(filter(None, failures))


@pytest.mark.variants
@pytest.mark.parametrize("name", FAIL_ON_STOCK)
def test_what_is_left_out_fails_on_stock_open_mpi_with_ob1(folder, env, name):
    stock = RealBuild("stock", "--stock", "--ucx", "no")
    stock.install()
    assert any(Suite(folder, stock.prefix, env).failure(name, ranks) for ranks in (2, 3))
