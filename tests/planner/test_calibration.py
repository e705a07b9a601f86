"""Calibration finds a cluster's own terms, travels with the job, and questions what cannot be."""

import json
import tomllib

import pytest
from planner.sample_jobs import job
from pytest import approx

from shardwise import InputError, compare, estimate, export, plan, review
from shardwise.job.load import load_job


def layout(chips=32, **keys):
    stated = {"framework": "generic", "microbatch": 1, "recompute": "none", **keys}
    return job("llama-3-8b", "h100", chips, 4096, 64, **stated)


def entry(spec, slower=1.0):
    return {"job": spec, "measured": {"step_time_s": slower * estimate(spec).step_time_s}}


def on_slow_network(spec):
    return estimate(spec | {"hardware": {"base": "h100", "W_dcn": 5e10 / 6}}).step_time_s


def nccl(rate, chips=32, **more):
    test = {"collective": "all_gather", "chips": chips, "message_bytes": 2**33, "bus_bytes_per_s": rate}
    return {"nccl": test | more}


def calibrated(spec, *entries):
    return estimate(spec | {"calibration": list(entries)})


def test_one_measurement_pulls_its_estimate_most_of_the_way():
    spec = layout(tp=2)
    result = calibrated(spec, entry(spec, 1.4))
    assert 1.3 < result.step_time_s / estimate(spec).step_time_s < 1.4
    assert "lower" in result.job.corrections.moved[0]


def test_a_measurement_that_agrees_moves_nothing():
    spec = layout(tp=2)
    assert calibrated(spec, entry(spec)).step_time_s == approx(estimate(spec).step_time_s)


def test_a_slow_network_is_told_from_slow_chips():
    given = [layout(zero=3), layout(8, tp=2), layout(tp=8)]
    entries = [{"job": spec, "measured": {"step_time_s": on_slow_network(spec)}} for spec in given]
    wider, one_node = layout(64, zero=3), layout(8, tp=4)
    missed = on_slow_network(wider) - estimate(wider).step_time_s
    assert calibrated(wider, *entries).step_time_s == approx(on_slow_network(wider), abs=missed / 2)
    assert calibrated(one_node, *entries).step_time_s == approx(on_slow_network(one_node), rel=0.12)
    found = calibrated(wider, *entries).job.corrections
    assert found.scale_out < 0.7 * found.kernel_rate


def test_nccl_tests_set_the_link_that_they_cross_and_no_other():
    """Over 4 nodes, 3/4 of the bytes come in by 8 links at once, and the bus rate counts 31/32 of them."""
    rate = (31 / 32) / (3 / 4) * 8 * (0.85 * 5e10 / 4)
    across = calibrated(layout(), nccl(rate)).job.corrections
    assert (across.scale_out, across.fast_link, across.kernel_rate) == (approx(1 / 4, rel=0.1), 1, 1)
    inside = calibrated(layout(), nccl(1e11, chips=8)).job.corrections
    assert (inside.fast_link < 0.5, inside.scale_out) == (True, 1)


def test_an_all_reduce_in_the_switch_does_not_speed_up_the_other_collectives():
    assert calibrated(layout(), nccl(4.8e11, 8, collective="all_reduce")).job.corrections.fast_link == 1


def test_a_measured_peak_corrects_the_memory():
    spec = layout(tp=2, microbatch=2)
    peak = 1.15 * estimate(spec).peak_memory_bytes
    result = calibrated(spec, {"job": spec, "measured": {"peak_memory_bytes": peak}})
    assert result.peak_memory_bytes == approx(peak, rel=0.02)
    assert result.memory.weights == estimate(spec).memory.weights


@pytest.mark.parametrize("factor", [0.65, 0.9, 1])
def test_a_low_peak_makes_no_layout_smaller_and_no_error_narrower(factor):
    small, large = layout(tp=8, recompute="full"), layout(tp=2, microbatch=4)
    measured = {"peak_memory_bytes": factor * estimate(small).peak_memory_bytes}
    result, plain = calibrated(large, {"job": small, "measured": measured}), estimate(large)
    assert (result.peak_memory_bytes, result.error) == (approx(plain.peak_memory_bytes), plain.error)


@pytest.mark.parametrize("measured", [{"out_of_memory": True}, {"peak_memory_bytes": 60e9}])
def test_the_worst_that_was_seen_holds_however_many_runs_disagree(measured):
    spec = layout(tp=8, recompute="full")
    agreeing = {"job": spec, "measured": {"peak_memory_bytes": estimate(spec).peak_memory_bytes}}
    result = calibrated(spec, *[agreeing] * 5, {"job": spec, "measured": measured})
    assert result.peak_memory_range_bytes[1] >= 60e9 - 1
    assert not ("out_of_memory" in measured and result.fits)
    assert "Nothing explains the memory of calibration entry 6" in " ".join(result.job.corrections.moved)


def test_a_layout_that_overflowed_no_longer_fits():
    spec = layout(tp=2, microbatch=4)
    spec["hardware"] = {"base": "h100", "HBM": 1.1 * (estimate(spec).peak_memory_bytes + 2e9)}
    assert estimate(spec).fits
    assert not calibrated(spec, {"job": spec, "measured": {"out_of_memory": True}}).fits


@pytest.mark.parametrize(
    ("absurd", "said"),
    [
        (lambda spec: entry(spec, 1000), "too far"),
        (lambda spec: entry(spec, 0.01), "peak rate"),
        (lambda spec: entry(spec | {"hardware": "a100"}, 1.5), "another kind of chip"),
        (lambda spec: {"job": spec, "measured": {"peak_memory_bytes": "500GB"}}, "more than the chip has"),
        (lambda spec: {"job": spec, "measured": {"peak_memory_bytes": 61}}, "too far"),
        (lambda spec: nccl(9e12), "Check its unit"),
        (lambda spec: nccl(1e9, message_bytes=1024), "say little"),
        (lambda spec: nccl(1e11, hardware="a100"), "another kind of chip"),
        (lambda spec: nccl(1e11, chips=None), "two or more chips"),
    ],
)
def test_an_absurd_measurement_is_questioned_and_changes_nothing(absurd, said):
    spec = layout(tp=2)
    result, plain = calibrated(spec, absurd(spec)), estimate(spec)
    assert (result.time, result.memory) == (plain.time, plain.memory)
    assert said in " ".join(result.warnings)


def test_one_stray_step_does_not_drag_the_others():
    given = [layout(tp=2), layout(tp=2, microbatch=2), layout(tp=4), layout(tp=4, microbatch=2)]
    result = calibrated(given[0], *map(entry, given), entry(given[2], 2.5))
    assert result.step_time_s == approx(estimate(given[0]).step_time_s, rel=0.05)
    assert "entry 5" in result.job.corrections.moved[-1]


def test_it_travels_in_a_job_file():
    spec = layout(tp=2)
    result = calibrated(spec, entry(layout(tp=4), 1.3), nccl(1e11), entry(spec, 1.2))
    for written in (tomllib.loads(export("job", [result])), json.loads(json.dumps(result.job.to_dict()))):
        assert load_job(written).calibration == result.job.calibration
        assert estimate(written).time == result.time


def test_plans_reviews_and_comparisons_all_use_it():
    spec = layout(8, tp=2)
    slow = spec | {"calibration": [entry(spec, 1.5)]}
    for answer in (lambda one: plan(one).best, lambda one: review(one).estimate):
        assert answer(slow).step_time_s > 1.3 * answer(spec).step_time_s
    (same, other), (plain, untouched) = (compare(one, ["h100", "b200"]).rows for one in (slow, spec))
    assert same.plan.step_time_s > 1.3 * plain.plan.step_time_s
    assert other.plan.step_time_s == untouched.plan.step_time_s


@pytest.mark.parametrize(
    "entries",
    ["a", [1], [{}], [{"job": "job.toml", "measured": {"step_time_s": 1}}], [{"nccl": {}}], [nccl(1e9)] * 65],
)
def test_a_malformed_calibration_is_refused(entries):
    with pytest.raises(InputError, match="calibration"):
        estimate(layout() | {"calibration": entries})
