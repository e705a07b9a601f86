"""What MaxText holds and moves, in bytes worked out by hand."""

import pytest
from planner.sample_jobs import DEEPSEEK_16B

from shardwise import estimate
from shardwise.estimator.execution import AMONG_REPLICAS, AMONG_SHARDS, BACKWARD
from shardwise.estimator.memory.peak import peak_memory
from shardwise.estimator.workload import Workload
from shardwise.frameworks.maxtext import FRAMEWORK

L, D, F, V, T = 16, 1024, 4096, 256, 4096
DENSE = {"layers": L, "hidden": D, "ffn": F, "heads": 8, "kv_heads": 2, "vocab": V}
EXPERTS = {**DENSE, "experts": 8, "top_k": 2, "expert_ffn": 512}
KV = 2 * 2 * 128
MATRICES = L * (2 * D * D + D * KV + 3 * D * F)
PARAMETERS = MATRICES + 2 * V * D + (2 * L + 1) * D


def priced(layout=None, **job):
    sizes = {"model": DENSE, "hardware": "tpu-v5p", "chips": 8, "seq_len": T, "global_batch": 8}
    result = estimate({**sizes, **job, "framework": "maxtext", "layout": layout or {}})
    assert result.framework == "maxtext"
    return result


def peak(layout=None, **job):
    result = priced(layout, **job)
    found = peak_memory(Workload(result.job), FRAMEWORK, result.layout)
    assert found.moment == BACKWARD
    return found


def selective(modules):
    return {"recompute": "selective", "recompute_modules": modules}


@pytest.mark.parametrize(("optimizer", "width"), [("adamw", 4), ("adamw-bf16", 2)])
def test_the_state_has_the_weights_width_and_the_layers_a_copy_in_16_bits(optimizer, width):
    memory = peak(optimizer=optimizer).memory
    assert memory.weights == (width * PARAMETERS + 2 * MATRICES) / 8
    assert memory.optimizer == 2 * width * PARAMETERS / 8
    assert memory.gradients == width * (MATRICES + V * D) / 8


def test_accumulation_holds_a_second_set_of_gradients():
    added = peak({"microbatch": 1}, global_batch=16).memory.gradients - peak().memory.gradients
    assert added == 4 * PARAMETERS / 8


def test_muon_has_one_moment_except_for_the_vocabulary():
    assert peak(optimizer="muon").memory.optimizer == 4 * (PARAMETERS + 2 * V * D) / 8


def test_the_context_axis_shards_weights_without_fsdp():
    assert peak({"zero": 0, "cp": 2, "microbatch": 2}).memory.optimizer == 8 * PARAMETERS / 2


@pytest.mark.parametrize(
    ("layout", "elements"),
    [
        ({"recompute": "full"}, D),
        (selective("qkv_proj,out_proj,mlp"), D + D),
        (selective("qkv_proj,mlp"), D + D + D),
        (selective("mlp"), D + D + KV + D + D),
        (selective("layernorm,mlp_act"), D + D + KV + D + D + 2 * F),
        # XLA stacks four norm tensors in 32 bits and four in 16, queries twice, and six tensors of the MLP.
        ({"recompute": "none"}, 12 * D + 2 * D + KV + D + 6 * F),
    ],
)
def test_a_policy_keeps_its_named_tensors(layout, elements):
    assert peak(layout).memory.activations == 2 * elements * T * L


def test_narrow_heads_are_padded_to_128():
    model = {**DENSE, "heads": 16, "head_dim": 64}
    assert (
        peak(selective("qkv_proj,out_proj,mlp"), model=model).memory.activations == 2 * (D + 16 * 128) * T * L
    )


@pytest.mark.parametrize(("ep", "room"), [(1, 1), (2, 2), (8, 8 // 2)])
def test_kept_expert_tensors_have_room_for_the_worst_routing(ep, room):
    memory = peak({"ep": ep, **selective("qkv_proj,core_attn,out_proj")}, model=EXPERTS).memory
    assert memory.activations == 2 * (D + room * 2 * (2 * 512 + D)) * T * L


def test_offloaded_activations_are_on_the_host():
    found = peak({"offload": "activations"})
    assert (found.memory.activations, found.host_bytes) == (0, 2 * D * T * L)
    found = peak({"offload": "activations", **selective("mlp")})
    assert (found.memory.activations, found.host_bytes) == (2 * D * T * L, 2 * (3 * D + KV) * T * L)


def test_the_logits_gradient_outlives_the_loss_only_where_there_is_room():
    roomy, logits = peak().memory, 2 * V * T
    assert roomy.logits == logits

    def with_room_for(tensor_bytes):
        hardware = {"base": "tpu-v5p", "HBM": tensor_bytes * 1.06 + 0.3e9}
        return peak(hardware=hardware).memory.logits, priced(hardware=hardware).fits

    assert with_room_for(roomy.total - logits / 4) == (pytest.approx(3 / 4 * logits, abs=2), True)
    assert with_room_for(roomy.total - 2 * logits) == (0, False)


def test_a_pipeline_keeps_the_input_of_every_turn_of_its_loop():
    """8 microbatches go round 4 stages 4 times in 35 turns. It stores 8 between rounds, and 2 at each end."""
    memory = peak({"pp": 4, "virtual_stages": 4, "microbatch": 1}, global_batch=16).memory
    assert memory.activations == 2 * D * T * (35 + 8 + 2 + 2)


@pytest.mark.parametrize(
    ("model", "layout", "matmuls"),
    [
        (DENSE, {"recompute": "full"}, {"q_proj", "kv_proj", "core_attn", "out_proj", "mlp_up"}),
        (DENSE, selective("mlp"), {"mlp_up"}),
        (DENSE, selective("layernorm"), set()),
        ({**DENSE, "qk_norm": "head"}, selective("layernorm"), {"q_proj", "kv_proj"}),
        (EXPERTS, selective("moe"), {"router", "expert_up", "expert_down"}),
    ],
)
def test_only_what_the_backward_pass_needs_is_recomputed(model, layout, matmuls):
    result = priced(layout, model=model)
    (checkpoint,) = FRAMEWORK.layers(result.job, result.layout).checkpoints
    operators = result.job.layer_kinds[0].operators
    assert {
        name for name in checkpoint.recomputed if operators[name].matrices or operators[name].attention
    } == matmuls


def test_every_microbatch_gathers_twice_and_reduces_in_16_bits():
    result = priced({"replicas": 2})
    moved = [one for one in FRAMEWORK.transfers(result.job, result.layout) if one.each_microbatch]
    assert [(one.route, one.bytes_each) for one in moved] == [(AMONG_SHARDS, 2)] * 3 + [(AMONG_REPLICAS, 2)]


def test_the_published_70b_run_on_32_v6e_fits_with_its_optimizer_and_offloading():
    job = {"model": "llama-3-70b", "hardware": "tpu-v6e", "chips": 32, "seq_len": 8192, "global_batch": 64}
    layout = {"zero": 3, "microbatch": 2, "recompute": "full", "grad_dtype": "bf16"}
    assert not priced(layout, **job).fits
    assert priced({**layout, "offload": "activations"}, optimizer="adamw-bf16", **job).fits


def test_the_published_deepseek_run_on_4_v5p_fits():
    job = {"model": DEEPSEEK_16B, "chips": 4, "seq_len": 2048, "global_batch": 96}
    assert priced({"zero": 3, "microbatch": 24, "recompute": "full"}, **job).fits


def test_a_run_that_ran_out_of_memory_near_the_limit_is_not_sure_to_fit():
    """From pull request 2957 of AI-Hypercomputer/maxtext: 4 sequences a chip failed, and 2 ran."""
    model = {"layers": 80, "hidden": 8192, "ffn": 28672, "heads": 64, "kv_heads": 8, "vocab": 32000}
    runs = {
        sequences: priced(
            {"microbatch": sequences, **selective("layernorm,core_attn,mlp")},
            model=model,
            chips=64,
            global_batch=64 * sequences,
        )
        for sequences in (2, 4)
    }
    assert runs[2].leaves_headroom and not runs[4].leaves_headroom


def test_hyper_connections_keep_every_stream_and_the_scan_copies_the_weights_whole():
    """A trace of DeepSeek-V4's step stacks [layers, tokens, 4, 7168] in 16 bits, and its weights in 32."""
    memory = peak({"ep": 8, "recompute": "full"}, model="deepseek-v4-pro", chips=512, global_batch=512).memory
    assert memory.activations == 2 * 61 * T * 4 * 7168
    assert memory.weights == pytest.approx((4 + 4) * 1573e9 / 512, rel=0.005)


@pytest.mark.parametrize(
    ("job", "layout", "unchecked"),
    [
        ({}, {}, False),
        ({"model": EXPERTS}, {"ep": 2}, False),
        ({"hardware": "tpu-v7"}, {}, True),
        ({"hardware": "tpu-v4"}, {}, True),
        ({"model": "gpt-oss-120b"}, {}, True),
        ({"model": "kimi-k3"}, {}, True),
        ({"mtp_layers": 1}, {}, True),
        ({}, {"tp": 2}, True),
        ({"hardware": "tpu-v6e", "chips": 512, "global_batch": 512}, {}, True),
        ({"model": EXPERTS}, {"cp": 2}, True),
    ],
)
def test_a_layout_unlike_the_compiled_ones_is_unchecked(job, layout, unchecked):
    result = priced(layout, **job)
    assert FRAMEWORK.memory_is_unchecked(result.job, result.layout) == unchecked
