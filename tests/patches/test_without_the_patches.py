"""Each case that stands for a patch fails on a stock install, and so can tell."""

import pytest

from tests.patches.conftest import RANKS
from tests.patches.routes import COUNTS, EARLY_KERNELS, OB1, UCX, UCX_WITHOUT_CUDA

pytestmark = pytest.mark.variants

CASES = {
    **dict.fromkeys(["unaligned_stride", "small_integer_sums", "device_bottom"], UCX),
    **dict.fromkeys(["device_bsend_buffer", "device_pack", "device_operands"], UCX),
    **dict.fromkeys(["in_place_reduce_scatter", "staging_holes", "device_atomics", *COUNTS], UCX),
    **dict.fromkeys(["bsend_restart", "ob1_device_get", "pointer_lookup", "heap_pointers"], OB1),
    "ucx_without_cuda": UCX_WITHOUT_CUDA,
}


@pytest.mark.parametrize("case", CASES)
def test_it_fails(python_job, stock_prefix, case):
    job = python_job(stock_prefix, 2, RANKS, "nothing", case, **CASES[case], **EARLY_KERNELS)
    assert "passed nothing\n" in job.stdout, job.stdout
    assert job.returncode != 0
