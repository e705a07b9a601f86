"""A verdict on memory is as sure as the estimate's range allows."""

from dataclasses import replace

import pytest

from shardwise import estimate
from shardwise.reports.wording import fit_words

JOB = {"model": "llama-3-8b", "hardware": "h100", "chips": 8, "seq_len": 8192, "global_batch": 8}
LAYOUT = {"tp": 2, "pp": 1, "zero": 1, "microbatch": 1, "recompute": "none"}


@pytest.mark.parametrize(
    ("room", "verdict"),
    [(0.5, "does not fit"), (0.99, "probably does not fit"), (1.01, "may fit"), (2, "fits")],
)
def test_a_margin_within_the_error_is_unsure_on_either_side(room, verdict):
    result = estimate(JOB | {"layout": LAYOUT})
    capacity = result.capacity._replace(chip=room * result.peak_memory_bytes)
    assert fit_words(replace(result, capacity=capacity)).startswith(verdict)
