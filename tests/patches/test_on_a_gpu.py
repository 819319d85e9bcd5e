"""The cases that count nothing, with the real driver compiling and running our kernels."""

import pytest

from tests.patches.routes import DATATYPES, EARLY_KERNELS, FAULTS, REDUCTIONS, ROUTES

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("route", ROUTES)
def test_every_route(passes, route):
    passes(
        3, *FAULTS, *DATATYPES, *REDUCTIONS, "paced_reductions", **ROUTES[route], **EARLY_KERNELS
    )


def test_every_kernel(passes):
    cases = ["every_kernel", "every_gather_kernel", "more_strips_than_one_batch"]
    cases += ["device_atomics", "atomics_of_threads_in_one_epoch"]
    passes(2, *cases, *REDUCTIONS, **EARLY_KERNELS)
