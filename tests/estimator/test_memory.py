"""What is kept, and when memory peaks, in bytes worked out by hand."""

from types import SimpleNamespace

import pytest
from planner.sample_jobs import TINY, TINY_MOE, job, run
from pytest import approx

from shardwise import estimate
from shardwise.estimator.execution import (
    BACKWARD,
    BYTES,
    EMBEDDING,
    HEAD,
    LAST_BACKWARD,
    LAYER,
    LOGITS,
    LOSS,
    MATRICES,
    PARAMETERS,
    UPDATE,
    Allocation,
    Reserve,
    Shards,
)
from shardwise.estimator.memory.checkpointing import checkpoint, saved_tensors
from shardwise.estimator.memory.peak import capacity, peak_bytes, peak_memory, stage_peaks
from shardwise.estimator.stages import split_layers
from shardwise.estimator.workload import Workload
from shardwise.frameworks import framework_named
from shardwise.job.load import load_job
from shardwise.parallel.layout import Layout

D, F, L, V, T = 1024, 4096, 8, 1000, 4096
MATRICES_A_LAYER = 4 * D * D + 3 * D * F
# In 16 bits: the input, its norm, q, k, v, attention's output, the sum, its norm, gate and up, their product.
WHOLE_LAYER = 2 * (8 * D + 3 * F)
(LAYER_OF_TINY,) = load_job(job(TINY)).layer_kinds


def kept_by_a_layer(model=TINY, chips=1, **layout):
    return run(model, chips=chips, **layout).memory.activations / L / T


@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        ({}, WHOLE_LAYER),
        ({"recompute": "full"}, 2 * D),
        ({"recompute_modules": ["layernorm"]}, WHOLE_LAYER - 2 * 2 * D),
        ({"recompute_modules": ["mlp_act"]}, WHOLE_LAYER - 2 * F),
        ({"recompute_modules": ["mlp"]}, WHOLE_LAYER - 2 * 3 * F),
        ({"recompute_modules": ["qkv_proj"]}, WHOLE_LAYER - 2 * 3 * D),
        ({"recompute_layers": 3}, (3 * 2 * D + 5 * WHOLE_LAYER) / 8),
        ({"offload_layers": 6}, 2 * WHOLE_LAYER / 8),
        # The norms' and the activation function's outputs feed matmuls alone, so they take one byte.
        ({"precision": "fp8"}, WHOLE_LAYER - 2 * D - F),
        ({"chips": 2, "cp": 2}, WHOLE_LAYER / 2),
    ],
)
def test_what_a_layer_keeps(layout, expected):
    assert kept_by_a_layer(**layout) == expected


def test_beyond_one_rank_for_each_kv_head_the_ranks_hold_copies():
    shared = {**TINY, "kv_heads": 2}
    assert kept_by_a_layer(shared, chips=8, tp=8) == 2 * (6 * D + 3 * F) / 8 + 2 * 2 * 64


def test_routed_tokens_are_kept_once_for_each_expert_and_whole_under_expert_tp():
    attention, routed, inner = 8 * D + 16, 2 * D, 2 * 3 * 512
    assert kept_by_a_layer(TINY_MOE) == 2 * (attention + routed + inner)
    assert kept_by_a_layer(TINY_MOE, chips=2, tp=2, expert_tp=2) == 2 * ((attention + inner) / 2 + routed)


def test_only_what_the_backward_pass_needs_runs_again_unless_it_is_replayed():
    saved, everything = saved_tensors(LAYER_OF_TINY, False, True), set(LAYER_OF_TINY.operators)
    needed = checkpoint(LAYER_OF_TINY, saved, dropped=everything)
    assert needed.recomputed == everything - {"mlp_down", "mlp_residual"}
    assert (dict(needed.kept), set(needed.rebuilt)) == ({"layer_input": 2}, set(saved) - {"layer_input"})
    assert checkpoint(LAYER_OF_TINY, saved, everything, replayed=everything).recomputed == everything


@pytest.mark.parametrize(
    ("stage_layers", "layers"), [((3, 2, 1, 2), 4 * 3 + 1), ((2, 2, 2, 2), 5 * 2), ((1, 2, 3, 2), 5 * 2)]
)
def test_a_stage_keeps_more_where_its_longer_chunk_stays_in_flight(stage_layers, layers):
    """The first of two stages holds five chunks at once, and at times four of them are its first.

    Where the first is the shorter one, the mean chunk stands in: three of the first and two of the second
    would be 9 layers.
    """
    spec = job(TINY, chips=2, pp=2, microbatch=1, virtual_stages=2, stage_layers=stage_layers)
    found = estimate(spec)
    first, _ = stage_peaks(Workload(found.job), framework_named("generic"), found.layout)
    assert first.memory.activations == approx(layers * T * WHOLE_LAYER)


@pytest.mark.parametrize(
    ("keys", "each"),
    [
        ({}, 14),
        ({"hardware": "tpu-v5e"}, 6),
        ({"software_date": "2023-10"}, 6),
        ({"software_date": "2023-10", "finetune": "lora", "framework": "generic"}, 6),
        ({"finetune": "lora", "framework": "generic"}, 14),
    ],
)
def test_the_generic_loss_is_plain_pytorchs_unless_it_was_compiled_or_fused(keys, each):
    found = estimate({**job({**TINY, "vocab": 50_000}, chips=1, microbatch=1), **keys})
    assert found.memory.logits == approx(each * T * 50_000)


def test_a_looped_model_gathers_its_weights_on_every_pass():
    def gathers(loops):
        found = run({**TINY, "loops": loops}, chips=4, zero=3)
        return len(framework_named("generic").transfers(found.job, found.layout))

    assert gathers(3) - gathers(1) == 2 * 2


def test_sharded_gradients_follow_offloaded_weights_to_the_host():
    kept, moved = (run(TINY, chips=4, zero=3, offload=parts) for parts in ([], ["weights"]))
    assert moved.host_memory_bytes == approx(kept.memory.weights + kept.memory.gradients)
    assert moved.memory.gradients == 0


def test_offloaded_activations_wait_on_the_host_for_every_microbatch_in_flight():
    result = run(TINY, chips=4, pp=4, offload=["activations"])
    assert (result.memory.activations, result.host_memory_bytes) == (0, 4 * 2 * T * WHOLE_LAYER)


def executing(*allocations, reserve=None):
    generic = framework_named("generic")
    return SimpleNamespace(
        layers=generic.layers, states=lambda *_: (), buffers=lambda *_: allocations, reserve=lambda _: reserve
    )


@pytest.mark.parametrize(
    ("sized_by", "first_stage", "last_stage"),
    [
        (
            PARAMETERS,
            4 * (MATRICES_A_LAYER / 2 + 2 * D) + V * D / 2,
            4 * (MATRICES_A_LAYER / 2 + 2 * D) + V * D / 2 + D,
        ),
        (MATRICES, 4 * MATRICES_A_LAYER / 2, 4 * MATRICES_A_LAYER / 2),
        (LAYER, MATRICES_A_LAYER / 2 + 2 * D, MATRICES_A_LAYER / 2 + 2 * D),
        (EMBEDDING, V * D / 2, 0),
        (HEAD, 0, V * D / 2),
        (LOGITS, 0, 3 * T * V / 2),
        ("mlp_up", 3 * T * F, 3 * T * F),
        (BYTES, 1, 1),
    ],
)
def test_what_an_allocation_is_sized_by(sized_by, first_stage, last_stage):
    work = Workload(load_job(job(TINY, chips=4, batch=12)))
    peaks = stage_peaks(work, executing(Allocation("weights", sized_by, 5)), Layout(tp=2, pp=2, microbatch=3))
    assert [peak.memory.weights for peak in peaks] == [5 * first_stage, 5 * last_stage]


def test_dense_and_routed_weights_are_sharded_apart():
    work = Workload(load_job(job(TINY_MOE, chips=4)))
    executor = executing(Allocation("weights", MATRICES, 1, Shards(dense=4, expert=2)))
    held = peak_memory(work, executor, Layout(dp=4, ep=2)).memory.weights
    assert held == L * ((4 * D * D + 16 * D) / 4 + 8 * 3 * D * 512 / 2)


@pytest.mark.parametrize(
    ("moment", "microbatches"), [(LOSS, 4), (BACKWARD, 4), (LAST_BACKWARD, 3), (UPDATE, 0)]
)
def test_a_buffer_meets_only_the_activations_of_its_moment(moment, microbatches):
    work, layout = Workload(load_job(job(TINY, chips=4))), Layout(pp=4)
    executor = executing(Allocation("buffers", BYTES, 1e12, during=(moment,)))
    peak = peak_memory(work, executor, layout)
    assert (peak.moment, peak.memory.activations) == (moment, microbatches * 2 * T * WHOLE_LAYER)
    assert peak_bytes(work, executor, layout) == (peak.memory.total, 0)


def test_the_layer_that_is_recomputed_is_whole_again_in_the_backward_pass():
    peak = peak_memory(Workload(load_job(job(TINY, chips=1))), executing(), Layout(recompute="full"))
    assert (peak.moment, peak.memory.buffers) == (BACKWARD, T * (WHOLE_LAYER - 2 * D))


def test_tensors_get_what_the_runtime_and_the_slack_leave():
    task = load_job(job(TINY, {"base": "h100", "HBM": 80e9, "host_memory": 100e9}))
    assert capacity(task, executing(reserve=Reserve(3e9, 0.1))) == approx((70e9, 80e9))


def test_a_layout_fits_only_if_the_host_holds_its_part_too():
    def offloaded(host_memory):
        return run(TINY, {"base": "h100", "host_memory": host_memory}, chips=1, offload=["optimizer"])

    state = 12 * (L * (MATRICES_A_LAYER + 2 * D) + 2 * V * D + D)
    assert offloaded(2 * state).host_memory_bytes == state
    assert offloaded(2 * state).fits
    assert not offloaded(state).fits
    assert "on the host" in offloaded(state).bottleneck.sentence


@pytest.mark.parametrize(
    ("optimizer", "width"), [("adamw", 12), ("adamw-bf16", 4), ("adamw-8bit", 2), ("muon", 8)]
)
def test_each_optimizer_has_its_width(optimizer, width):
    memory = estimate({**job(TINY, chips=1), "optimizer": optimizer}).memory
    assert memory.optimizer == width * memory.weights / 2


@pytest.mark.parametrize(
    ("arguments", "chunks"),
    [
        ((61, "1f1b", 4, 1), (15, 15, 16, 15)),
        # A rank's short chunk is its first, but that of the rank with the head is its last.
        ((14, "interleaved", 2, 2), (3, 4, 4, 3)),
        ((32, "1f1b", 4, 1, 6), (8, 9, 9, 6)),
        # In a V the first rank holds both ends.
        ((9, "zbv", 2, 2), (2, 2, 3, 2)),
    ],
)
def test_layers_are_dealt_to_chunks(arguments, chunks):
    assert split_layers(*arguments) == chunks
