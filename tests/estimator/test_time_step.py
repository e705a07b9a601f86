"""A step's parts, worked out by hand on a chip of 1e14 FLOP/s with nothing but arithmetic to pay for."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from estimator.round_chip import CHIP, HOW, MODEL, MOE, workload
from pytest import approx

from shardwise.estimator.execution import AMONG_SHARDS, Checkpoint, Shards, Transfer
from shardwise.estimator.time.step_time import StepTime, step_time
from shardwise.parallel.layout import Layout

# For 1,000 tokens: 12e6 weights at 6 FLOPs each, and 500 keys for each of 8 heads at 3 × 500 FLOPs.
LAYER_S, HEAD_S = (72e9 + 6e9) / 1e14, 12e9 / 1e14
NOTHING = StepTime(*[0.0] * len(StepTime._fields))
NO_HOPS = {**CHIP, "W_ici": 1e15}
KEEPS_ALL = Checkpoint({}, {}, {}, frozenset())


def step(work, checkpoint=KEEPS_ALL, transfers=(), how=HOW, **keys):
    how = how._replace(checkpoints=(checkpoint,), other_checkpoints=(KEEPS_ALL,))
    executor = SimpleNamespace(layers=lambda job, layout: how, transfers=lambda job, layout: transfers)
    return step_time(work, executor, Layout(**keys))


def test_a_step_is_its_microbatches_its_gradients_and_its_wait_for_the_slowest_chip():
    work = workload(constants={"straggling": 0.01, "step_overhead_s": 0.5}, chips=32, global_batch=96)
    time = step(work, transfers=(Transfer(AMONG_SHARDS, 4, Shards(8, 8)),), dp=32)
    compute_s, gradients_s = 3 * (4 * LAYER_S + HEAD_S), 4 * 52_009_000 * 7 / 8 / 1e11
    parts = {"compute": compute_s, "dp": gradients_s, "optimizer": 0.5, "stragglers": 2 * 0.01 * compute_s}
    assert time == approx(NOTHING._replace(**parts))
    assert time.total == approx(sum(parts.values()))


@pytest.mark.parametrize(("chunks", "schedule"), [(1, "1f1b"), (2, "interleaved")])
def test_a_pipeline_runs_at_its_last_stages_pace_and_fills_at_the_others(chunks, schedule):
    time = step(workload(chips=2), pp=2, virtual_stages=chunks, schedule=schedule)
    hops_s = 2 * chunks * 2e6 / 1e11
    parts = {
        "compute": 8 * (2 * LAYER_S + HEAD_S),
        "pp": 8 * hops_s,
        "bubble": (2 * LAYER_S + hops_s) / chunks,
    }
    assert time == approx(NOTHING._replace(**parts))


@pytest.mark.parametrize(("chunks", "schedule", "exposed"), [(1, "1f1b", 1.0), (2, "interleaved", 0.25)])
def test_some_frameworks_hide_their_sends_only_when_interleaved(chunks, schedule, exposed):
    work = workload(constants={"activation_overlap": 0.75}, chips=2)
    how = HOW._replace(pp_overlap=1.0, sends_need_chunks=True)
    time = step(work, how=how, pp=2, virtual_stages=chunks, schedule=schedule)
    assert time.pp == approx(exposed * 8 * 2 * chunks * 2e6 / 1e11)


@pytest.mark.parametrize(("recompute_layers", "layers"), [(0, 4), (3, 3)])
def test_recomputation_repeats_forward_passes_and_their_collectives(recompute_layers, layers):
    again = replace(KEEPS_ALL, recomputed=frozenset({"mlp_up", "mlp_down"}))
    time = step(workload(chips=2, global_batch=1), again, tp=2, recompute_layers=recompute_layers)
    assert time.recompute == approx(layers * 16e9 / 2 / 1e14)
    assert time.tp == approx((4 * 8 + 2 + 2 * layers) * 1e6 / 1e11)


@pytest.mark.parametrize(("chips", "one_way_s"), [(8, 400e-6), (1, 200e-6)])
def test_offloaded_activations_hide_behind_each_pass_and_gpus_share_a_slow_link(chips, one_way_s):
    leaves = replace(KEEPS_ALL, offloaded={"mlp_up": 1})  # 4e6 bytes
    work = workload(constants={"weight_overlap": 0.8}, chips=chips, global_batch=chips)
    hidden_s = 0.8 * (min(one_way_s, LAYER_S / 3) + one_way_s)
    assert step(work, leaves, dp=chips).offload == approx(4 * (2 * one_way_s - hidden_s))


def test_offloading_also_hides_behind_the_layers_that_offload_nothing():
    work = workload(constants={"weight_overlap": 1.0}, model={**MOE, "dense_layers": 3}, routing_imbalance=1)
    leaves = replace(KEEPS_ALL, offloaded={"dispatch": 4})  # 8e6 bytes, which take 800 µs each way
    how = HOW._replace(checkpoints=(KEEPS_ALL, leaves), other_checkpoints=(KEEPS_ALL,) * 2)
    executor = SimpleNamespace(layers=lambda job, layout: how, transfers=lambda job, layout: ())
    # The three dense layers' forward passes take 780 µs, and the last layer's own takes 140 µs.
    assert step_time(work, executor, Layout(dp=8)).offload == approx(0)


def test_uneven_chunks_hold_each_other_up():
    """Each stage holds three layers either way. tests/parallel/test_replay.py works out the second."""
    work = workload(model={**MODEL, "layers": 6, "vocab": 1}, chips=2, global_batch=4, hardware=NO_HOPS)
    even, uneven = (
        step(work, pp=2, virtual_stages=2, schedule="gpipe", stage_layers=layers).total
        for layers in ((2, 2, 1, 1), (2, 1, 1, 2))
    )
    assert (even, uneven) == approx((14 * LAYER_S, 17 * LAYER_S), rel=1e-3)


def test_a_one_hot_embedding_is_two_of_the_heads_three_matmuls():
    time = step(workload(), how=HOW._replace(one_hot_embedding=True), dp=8)
    assert time.compute == approx(4 * LAYER_S + HEAD_S + 2 / 3 * HEAD_S)


def test_every_residual_stream_crosses_to_the_next_stage():
    plain, wide = (workload(model={**MODEL, "residual_streams": n}, chips=2) for n in (1, 4))
    assert step(wide, pp=2).pp == approx(4 * step(plain, pp=2).pp)


def test_a_prediction_layer_adds_a_layer_a_head_and_the_matmul_that_joins_its_inputs():
    work = workload(mtp_layers=1)
    compute_s = 5 * LAYER_S + 2 * HEAD_S + 6 * 2e6 * 1000 / 1e14
    assert step(work, dp=8).compute == approx(compute_s)
    assert work.flops_per_token.total * 1000 == approx(compute_s * 1e14)


def test_the_loss_makes_its_passes_over_the_logits():
    plain, costly = (workload(constants={"fused_passes": 1.5, "loss_passes": n}) for n in (0.0, 8.0))
    assert step(costly, dp=8).compute - step(plain, dp=8).compute == approx(1.5 * 8 * 2 * 2e6 / 1e12)
