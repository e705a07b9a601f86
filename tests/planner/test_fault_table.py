"""Faults reported against public estimators. The two about collectives are in tests/parallel."""

import pytest
from planner.sample_jobs import LLAMA_2_7B, TINY, TINY_MOE, job, run
from pytest import approx

from shardwise import estimate
from shardwise.errors import InputError
from shardwise.estimator.flops import flops_per_token
from shardwise.job.load import load_job

D, F, L, V = 1024, 4096, 8, 1000
TINY_LAYER = 4 * D * D + 3 * D * F + 2 * D
TINY_PARAMS = L * TINY_LAYER + 2 * V * D + D
EXPERTS = L * 16 * 3 * D * 512
BESIDE_EXPERTS = L * (4 * D * D + 16 * D + 2 * D) + 2 * V * D + D


def flops(shape, seq_len=4096):
    return flops_per_token(load_job(job(shape, seq_len=seq_len)))


def test_attention_is_counted_with_its_causal_mask():
    per_token = flops(LLAMA_2_7B, 8192)
    assert 4 * 8192 * per_token.weights == approx(1299.0e12, rel=1e-4)
    assert 4 * 8192 * per_token.attention == approx(211.1e12, rel=1e-4)
    assert run(LLAMA_2_7B, chips=4, seq_len=8192, batch=4).flops_per_step == approx(1510.1e12, rel=1e-4)


def test_a_token_sees_at_most_its_window():
    windowed = {**TINY, "sliding_window": 512}
    seen = sum(min(position + 0.5, 512) for position in range(65536)) / 65536
    assert flops(windowed, 65536).attention == approx(12 * L * D * seen)
    assert flops(windowed, 256) == flops(TINY, 256)
    slid, full = (run(shape, chips=1, seq_len=65536, batch=1) for shape in (windowed, TINY))
    assert slid.step_time_s < full.step_time_s / 3
    assert slid.mfu < 1


@pytest.mark.parametrize("tied", [False, True])
def test_only_the_output_head_costs_flops(tied):
    larger = flops({**TINY, "vocab": V + 500, "tied_embeddings": tied})
    assert larger.weights - flops(TINY).weights == 6 * 500 * D


def test_mfu_is_of_the_dense_peak():
    result = run("llama-3-8b", "h200")
    achieved = result.flops_per_step / (64 * result.step_time_s)
    assert result.mfu * 420e12 / achieved == approx(0.424, abs=5e-4)


def test_grouped_query_attention_is_counted():
    shape = {"layers": 80, "hidden": 8192, "ffn": 28672, "heads": 64, "kv_heads": 8, "vocab": 32000}
    assert run(shape, chips=1).memory.weights == 2 * 68_976_648_192


def test_a_gated_mlp_has_three_matrices():
    assert flops(TINY).weights == 6 * (L * (4 * D * D + 3 * D * F) + V * D)
    assert flops({**TINY, "gated": False}).weights == 6 * (L * (4 * D * D + 2 * D * F) + V * D)


def test_experts_replace_the_dense_mlp_and_the_router_counts():
    assert flops(TINY_MOE).weights == 6 * (L * (4 * D * D + 2 * 3 * D * 512 + 16 * D) + V * D)


def test_routed_experts_are_divided_by_ep_and_expert_tp_but_not_by_tp():
    def weights(**layout):
        return run(TINY_MOE, chips=16, tp=2, **layout).memory.weights

    assert weights() - weights(ep=4) == approx(2 * EXPERTS * (1 - 1 / 4))
    assert weights() - weights(ep=4, expert_tp=2) == approx(2 * EXPERTS * (1 - 1 / 8))


def test_experts_optimizer_state_is_divided_by_the_remaining_replicas():
    assert run(TINY_MOE, chips=16, ep=8, zero=1).memory.optimizer == approx(
        12 * (BESIDE_EXPERTS / 16 + EXPERTS / 8 / 2)
    )


def test_ep_leaves_activations_as_they_are():
    even = estimate(job(TINY_MOE, chips=16, ep=8, microbatch=1) | {"routing_imbalance": 1})
    assert even.memory.activations == run(TINY_MOE, chips=16).memory.activations


def test_the_heaviest_stage_has_the_spare_layer():
    # Eight layers on three stages are 3, 3 and 2.
    assert run(TINY, chips=3, pp=3).memory.weights == 2 * (3 * TINY_LAYER + V * D)


def test_the_heaviest_stage_holds_the_most_microbatches():
    one_layer = run(TINY, chips=1).memory.activations / L
    assert run(TINY, chips=4, pp=4).memory.activations == approx(4 * 2 * one_layer)
    assert run(TINY, chips=4, pp=4, batch=3).memory.activations == approx(3 * 2 * one_layer)


def test_the_heaviest_stage_can_be_the_one_with_the_head_and_logits():
    wordy = {**TINY, "vocab": 250_000}
    result = run(wordy, chips=4, pp=4)
    assert result.memory.weights == 2 * (2 * TINY_LAYER + 250_000 * D + D)
    assert result.memory.logits >= 2 * 4096 * 250_000
    assert result.time.compute > run(wordy, chips=1).time.compute / 2
    assert result.bottleneck.kind == "imbalance"


def test_norms_count_twice_a_layer_and_stay_whole_under_tp():
    norms = (2 * L + 1) * D
    assert run(TINY, chips=8, tp=8).memory.weights == 2 * ((TINY_PARAMS - norms) / 8 + norms)


@pytest.mark.parametrize(("grad_dtype", "unsharded"), [("fp32", 6), ("bf16", 4)])
def test_zero_1_state_follows_the_gradient_width(grad_dtype, unsharded):
    memory = run(TINY, chips=8, zero=1, grad_dtype=grad_dtype).memory
    assert memory.weights + memory.gradients + memory.optimizer == approx(TINY_PARAMS * (unsharded + 12 / 8))


def test_a_data_parallel_rank_needs_a_whole_sequence():
    with pytest.raises(InputError, match=r"whole sequence.*context parallelism.*dp 8, cp 32"):
        run(chips=256, batch=8, dp=256)
