"""The mix's best split and floor, and the checklist's answers, against trying every layout."""

import math
from functools import cache

import numpy as np
import pytest
from chapter.rooflines.sample_states import clears, factors, setups, value

from shardwise.catalog.hardware_presets import HARDWARE
from shardwise.estimator.validity import splits_blocks
from shardwise.job.job import Job


def shares_heads(s, width):
    """The planner's own rule."""
    return splits_blocks(job_of(s.model), width)


@cache
def job_of(model):
    return Job(model=model, hardware=HARDWARE["h100"], chips=1, seq_len=1, global_batch=1)


def mixes(s, chips):
    return [s.but(DP=chips / width, TP=width) for width in factors(chips) if shares_heads(s, width)]


def expert_groups(s, chips):
    widths = [width for width in factors(chips)[1:] if s.E_r % width == 0]
    return [s.but(DP=chips, TP=1, EP=width, axes=s.M_TP) for width in widths]


def fsdp_hides(s, chips):
    return value(s, "fsdp.compute_bound", DP=chips, axes=s.torus_axes or 1)


def weights_hide(group):
    return clears(group.B / group.DP, value(group, "ep.floor", axes=group.M_DP))


def some_layout_hides(s, chips):
    return (
        fsdp_hides(s, chips)
        or any(value(mix, "mixed.compute_bound") for mix in mixes(s, chips))
        or any(weights_hide(group) and value(group, "ep.compute_bound") for group in expert_groups(s, chips))
    )


def is_nearly_even(layers, stages):
    return stages <= layers and 8 * -(-layers // stages) * stages <= 9 * layers


def hops_hide(s, stages):
    """A token's 2·D bytes, against its 4·D·kF FLOPs in each of a stage's layers."""
    link = s.W_ici if s.N <= s.domain else s.W_dcn
    return stages == 1 or clears(s.L / stages * 4 * s.k_eff * s.F / s.C, 2 / link)


@pytest.fixture(scope="module")
def cases():
    """Up to a million chips, since trying every layout of more takes too long."""
    return [s for s in setups() if s.N <= 2**20]


def torus_seconds(s, widths):
    """The slower of the two transfers, for a TP that need not be whole."""
    weights = 4 * s.D * s.E_eff * s.F / (widths * s.W_ici * (s.torus_axes - s.M_TP))
    return np.maximum(weights, 4 * s.B * s.D * widths / (s.N * s.W_ici * s.M_TP))


def test_no_split_beats_the_best(cases):
    for s in cases:
        width = value(s, "mixed.best_whole_tp")
        least = min(value(mix, "mixed.comms_time") for mix in mixes(s, s.N))
        assert s.N % width == 0
        assert math.isclose(value(s, "mixed.comms_time", DP=s.N / width, TP=width), least)
        best = value(s, "mixed.best_dp")
        assert 1 <= best <= s.N
        if s.is_torus:
            assert clears(torus_seconds(s, np.geomspace(1, s.N, 2000)).min(), torus_seconds(s, s.N / best))
        else:
            assert best == s.N / width


def test_no_split_hides_below_the_floor(cases):
    for s in cases:
        if floor := value(s, "mixed.floor"):
            # The torus formula does not know N, so it leaves out the few chips that TP carries alone.
            splits = [mix for mix in mixes(s, s.N) if mix.DP > 1 or not s.is_torus]
            assert not any(value(mix, "mixed.compute_bound", B=0.999 * floor * s.N) for mix in splits), s


def test_the_best_split_hides_at_the_floor(cases):
    for s in cases:
        s = s.but(B=value(s, "mixed.floor") * s.N or 1)
        if not s.is_torus:
            assert any(value(mix, "mixed.compute_bound") for mix in mixes(s, s.N)), s
        elif s.N <= s.domain:
            best = value(s, "mixed.best_dp")
            assert any(value(s, "mixed.compute_bound", DP=dp, TP=s.N / dp) for dp in (1, best, s.N)), s


def test_the_narrowest_tp(cases):
    seen = set()
    for s in cases:
        assert value(s, "check.fsdp") == fsdp_hides(s, s.N)
        hiding = (mix.TP for mix in mixes(s, s.N) if value(mix, "mixed.compute_bound"))
        expected = 1 if fsdp_hides(s, s.N) else next(hiding, None)
        assert value(s, "check.tp") == expected
        # In a domain of one chip, the book's W still counts the fast link and the mix's does not.
        if s.domain > 1:
            assert (expected == 1) == value(s, "check.fsdp")
        seen.add(expected)
    assert {None, 1, 2, 4} <= seen


def test_the_narrowest_ep(cases):
    seen = set()
    for s in cases:
        answer = value(s, "check.ep"), value(s, "check.ep_ratio")
        if s.is_moe and fsdp_hides(s, s.N):
            assert answer == (1, 0)
        elif group := next(filter(weights_hide, expert_groups(s, s.N)), None):
            assert answer == (group.EP, pytest.approx(value(group, "ep.ratio")))
        else:
            assert answer == (None, None)
        seen.add(answer[0])
    assert {None, 1, 16, 64} <= seen


def test_the_lowest_floor_is_where_the_first_layout_hides(cases):
    for s in cases:
        batch = value(s, "check.floor") * s.N
        assert some_layout_hides(s.but(B=batch or 1), s.N), s
        assert not (batch and some_layout_hides(s.but(B=0.999 * batch), s.N)), s


def test_the_fewest_stages(cases):
    """A stage of N/PP chips sees the whole batch."""
    seen = set()
    for s in cases:
        stages = value(s, "check.pp")
        assert (stages == 1) == some_layout_hides(s, s.N), s
        counts = [count for count in factors(s.N) if is_nearly_even(s.L, count) and hops_hide(s, count)]
        working = [count for count in counts if some_layout_hides(s, s.N / count)]
        assert stages == min(working, default=None), s
        seen.add(stages)
    assert {None, 1, 2, 3} <= seen
