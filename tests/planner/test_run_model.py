"""How the estimate responds to each choice, near the measured runs and far from them."""

import json
import math

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from planner.sample_jobs import TINY, TINY_MOE, job, run
from pytest import approx

from shardwise.catalog.hardware_presets import HARDWARE
from shardwise.catalog.model_presets import MODELS
from shardwise.catalog.parameters import total_params
from shardwise.estimator.stages import split_layers
from shardwise.estimator.validity import nearest_layout
from shardwise.job.load import load_job
from shardwise.parallel.layout import KEYS, Layout
from shardwise.planner.estimate import estimate

# With next to no vocabulary and free links, stages are equal and a schedule's formula holds exactly.
EVEN = {
    "model": {**TINY, "vocab": 1},
    "hardware": {"base": "h100", "W_ici": 1e17},
    "chips": 4,
    "pp": 4,
    "batch": 8,
}


@pytest.mark.parametrize(
    ("schedule", "chunks", "share"),
    [("1f1b", 1, 3 / 11), ("interleaved", 2, 3 / 19), ("zero-bubble", 1, 3 / 27)],
)
def test_each_schedule_has_its_bubble(schedule, chunks, share):
    result = run(**EVEN, seq_len=2**18, schedule=schedule, virtual_stages=chunks)
    assert result.time.bubble / result.step_time_s == approx(share, rel=0.02)


def test_layers_are_spread_as_llama_3_spread_them():
    assert split_layers(126, "1f1b", 16, 1) == (7, *[8] * 14, 7)


def test_interleaving_costs_traffic_and_memory():
    plain, woven = run(tp=8, pp=4), run(tp=8, pp=4, virtual_stages=4)
    assert woven.time.pp == approx(4 * plain.time.pp)
    # The first stage warms up with 2·(4 − 1) + (4 − 1)·4 + 1 chunks, each a quarter of the stage.
    assert woven.memory.activations / plain.memory.activations == approx(19 / 4 / 4)


@pytest.mark.parametrize(("zero", "per_param"), [(0, 18), (1, 6 + 12 / 16), (2, 2 + 16 / 16), (3, 18 / 16)])
def test_zero_shards_state_within_a_replica_and_over_cp(zero, per_param):
    result = run(zero=zero, cp=2, replicas=4)
    assert sum(result.memory[:3]) == approx(per_param * total_params(result.job.model))


def test_activations_match_korthikanti_et_al():
    # 34·s·b·h + 5·a·s²·b bytes a layer, less the 2·s·b·h of dropout masks that today's models lack.
    gpt = {**TINY, "gated": False}
    layer = run(gpt, chips=1, flash_attention=False).memory.activations / 8
    assert layer == 4096 * (32 * 1024 + 5 * 16 * 4096)
    assert run(gpt, chips=4, tp=4).memory.activations / 8 == 4096 * 32 * 1024 / 4
    assert run(gpt, chips=4, tp=4, sequence_parallel=False).memory.activations / 8 == 4096 * 1024 * (
        8 + 24 / 4
    )
    assert run(gpt, chips=1, recompute="full").memory.activations / 8 == 4096 * 2 * 1024


@pytest.mark.parametrize("flash", [True, False])
def test_recomputing_trades_time_for_memory(flash):
    none, some, full = (
        run(tp=8, recompute=policy, flash_attention=flash) for policy in KEYS["recompute"].words
    )
    assert 0 == none.time.recompute < some.time.recompute < full.time.recompute
    assert none.peak_memory_bytes > some.peak_memory_bytes > full.peak_memory_bytes
    assert full.time.recompute / full.time.compute == approx(1 / 3, rel=0.05)
    assert full.flops_per_step == none.flops_per_step


def test_zero_3_gathers_again_for_each_microbatch():
    few, many = (run(zero=3, microbatch=size, overlap=False) for size in (4, 1))
    assert many.time.dp == approx(4 * few.time.dp)
    assert run(zero=1, microbatch=4, overlap=False).time.dp == run(zero=1, overlap=False).time.dp


def test_tiny_microbatches_and_thin_shards_lose_efficiency():
    assert run(seq_len=256, tp=8).time.compute > 1.5 * run(seq_len=256, tp=8, microbatch=32).time.compute
    assert run(hardware="gb200", tp=64).time.compute > 1.5 * run(hardware="gb200", tp=4).time.compute


def test_leaving_the_node_is_expensive():
    assert run(tp=16).time.tp > 4 * run(tp=8).time.tp
    assert run("qwen3-235b", ep=64).time.ep > 3 * run("qwen3-235b", ep=8).time.ep
    assert run(cp=16).time.cp > 4 * run(cp=8).time.cp > 0


def test_leaving_the_pod_costs_time():
    one, two = (
        run("llama-3-8b", "tpu-v5e", 256 * pods, batch=256 * pods, zero=3, replicas=pods) for pods in (1, 2)
    )
    # Each chip reduces its 1/256 of the fp32 gradients with one other, at no more than 3.125 GB/s.
    assert two.time.dp - one.time.dp > 4 * 8.03e9 / 256 / 3.125e9


def test_overlap_hides_some_traffic_on_every_axis_but_never_all():
    layout = {"tp": 2, "cp": 2, "pp": 2, "ep": 4}
    on, off = (run("mixtral-8x7b", **layout, overlap=overlap).time for overlap in (True, False))
    for axis in ("tp", "cp", "ep", "pp", "dp"):
        assert 0 < getattr(on, axis) < getattr(off, axis)


def test_fp8_is_faster_but_not_twice_as_fast():
    assert 1.1 < run(tp=8).step_time_s / run(tp=8, precision="fp8").step_time_s < 2
    assert run(tp=8, precision="fp16").step_time_s == run(tp=8).step_time_s


def test_days_and_cost_follow_from_the_step():
    result = estimate({**job(tp=8), "tokens": 256 * 4096 * 1000, "price_per_chip_hour": 2.5})
    assert result.days == approx(1000 * result.step_time_s / 86400)
    assert result.cost == approx(2.5 * 64 * 1000 * result.step_time_s / 3600)
    assert run(tp=8).days is run(tp=8).cost is None


def test_a_layout_that_does_not_fit_is_still_estimated():
    result = run("llama-3-405b", chips=8, tp=8)
    assert not result.fits
    assert result.step_time_s > 0
    assert result.bottleneck.kind == "memory"


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("compute", {"model": "llama-3-8b", "tp": 2, "microbatch": 2}),
        ("recompute", {"model": "llama-3-8b", "zero": 3, "recompute": "full"}),
        ("tp", {"tp": 32}),
        ("cp", {"model": "llama-2-13b", "zero": 3, "cp": 64, "seq_len": 32768, "microbatch": 4}),
        (
            "ep",
            {
                "model": TINY_MOE,
                "ep": 16,
                "microbatch": 4,
                "hardware": {"base": "h100", "W_dcn": 1e9},
                "chips": 16,
            },
        ),
        ("dp", {"zero": 3, "seq_len": 512}),
        ("bubble", {"tp": 4, "pp": 16, "batch": 16}),
        ("optimizer", {"model": "llama-3-8b", "hardware": "b200", "chips": 1, "batch": 1, "seq_len": 512}),
    ],
)
def test_the_bottleneck_is_the_largest_loss(kind, keys):
    assert run(**keys).bottleneck.kind == kind


def test_a_run_unlike_any_measured_one_is_warned_of_and_gets_a_wider_range():
    usual, unusual = run(tp=8, pp=4), run(hardware="mi300x", tp=8, pp=4, schedule="zero-bubble")
    assert usual.error.like_measured_runs
    assert not usual.warnings
    assert "MI300X" in unusual.warnings[0]
    assert "zero-bubble" in unusual.warnings[0]
    assert unusual.error.step_time > usual.error.step_time
    low, high = usual.step_time_range_s
    assert (usual.step_time_s / low - 1, 1 - usual.step_time_s / high) == approx((usual.error.step_time,) * 2)


degrees = st.sampled_from([1, 1, 2, 3, 4, 8, 12, 64])
layouts = st.builds(
    lambda **keys: Layout(**keys),
    **dict.fromkeys(
        ("tp", "pp", "dp", "cp", "ep", "expert_tp", "replicas", "microbatch", "virtual_stages"), degrees
    ),
    **{
        key: st.sampled_from(KEYS[key].words)
        for key in ("schedule", "recompute", "precision", "grad_dtype", "framework")
    },
    **dict.fromkeys(("sequence_parallel", "flash_attention", "overlap"), st.booleans()),
    zero=st.integers(0, 3),
)


@settings(max_examples=300, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
@given(
    st.sampled_from(sorted(MODELS)),
    st.sampled_from(sorted(HARDWARE)),
    st.sampled_from([1, 7, 8, 24, 576, 1000, 16384, 2**20]),
    st.sampled_from([1, 1000, 4096, 2**20]),
    st.sampled_from([1, 12, 1024, 15360]),
    layouts,
)
def test_the_nearest_layout_always_runs_and_gives_sane_figures(
    model, hardware, chips, seq_len, batch, wanted
):
    layout = nearest_layout(load_job(job(model, hardware, chips, seq_len, batch)), wanted)
    result = estimate(job(model, hardware, layout.chips, seq_len, batch, **layout._asdict()))
    assert all(0 <= part < math.inf for part in (*result.time, *result.memory))
    assert 0 < result.mfu < 1
    # Some chip holds at least the mean share of the weights and two moments, which Trainer leaves in bf16.
    each = 3 * (2 if result.framework == "transformers" else 4)
    assert result.peak_memory_bytes >= 0.999 * each * total_params(result.job.model) / layout.chips
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False)) == result.to_dict()
