"""Megatron-LM's memory and traffic, against bytes derived by hand and against measured peaks."""

import pytest

from shardwise import estimate
from shardwise.estimator.execution import AMONG_SHARDS
from shardwise.frameworks.megatron import FRAMEWORK
from shardwise_site.training.measured.records import records_of

D, F, KV, V, LAYERS, TOKENS = 4096, 14336, 1024, 128256, 32, 8192  # LLaMA-3 8B
MATRICES = LAYERS * (2 * D * D + 2 * D * KV + 3 * D * F)
PARAMETERS = MATRICES + 2 * V * D + (2 * LAYERS + 1) * D
# Two norms' inputs and outputs, queries, keys and values, attention's output, and SwiGLU's input and output.
LAYER = 2 * (4 * D + D + 2 * KV + D + 2 * F + F)

EXPERTS = {
    "layers": 4, "hidden": 1024, "ffn": 4096, "heads": 8, "vocab": 1024, "experts": 16, "top_k": 2,
    "expert_ffn": 512,
}  # fmt: skip
MLA = {
    "q_lora_rank": 256,
    "kv_lora_rank": 128,
    "qk_nope_head_dim": 128,
    "qk_rope_head_dim": 64,
    "v_head_dim": 128,
}


def priced(model="llama-3-8b", hardware="h100", optimizer="adamw", chips=8, **layout):
    job = {"model": model, "hardware": hardware, "chips": chips, "seq_len": TOKENS, "global_batch": 64}
    result = estimate(
        {**job, "framework": "megatron", "optimizer": optimizer, "layout": {"microbatch": 1, **layout}}
    )
    assert result.framework == "megatron", result.warnings
    return result


def kept_by_a_layer(model="llama-3-8b", **layout):
    """Bytes for each token."""
    result = priced(model, **layout)
    return result.memory.activations / (result.job.model.layers * TOKENS)


@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        ({}, LAYER),
        ({"tp": 4}, LAYER / 4),
        ({"tp": 4, "sequence_parallel": False}, 2 * 4 * D + (LAYER - 2 * 4 * D) / 4),
        # The norms' outputs and SwiGLU's go only into fp8 matmuls. Attention still needs its output in bf16.
        ({"precision": "fp8"}, LAYER - 2 * D - F),
        # Both norms are fused into matmuls, and fused attention has no scores to drop.
        ({"recompute_modules": ["layernorm"]}, LAYER),
        ({"recompute_modules": ["core_attn"]}, LAYER),
        ({"recompute_modules": ["mlp"]}, LAYER - 2 * (D + 3 * F)),
        ({"recompute_layers": 8}, (8 * 2 * D + 24 * LAYER) / 32),
        ({"offload_layers": 8}, 24 * LAYER / 32),
        ({"cp": 2}, LAYER / 2),
        ({"cp": 2, "overlap": False}, (LAYER + 2 * D) / 2),
        # The softmax of 32 heads, and keys and values repeated from 8 heads to 32.
        ({"flash_attention": False}, LAYER + 2 * 32 * TOKENS + 2 * 2 * (D - KV)),
    ],
)
def test_what_a_dense_layer_keeps(layout, expected):
    assert kept_by_a_layer(**layout) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("model", "modules", "saved"),
    [
        (EXPERTS, ["moe_act"], 2 * 2 * 512),
        (EXPERTS, ["layernorm"], 2 * 1024),
        (EXPERTS, ["moe"], 2 * 2 * (1024 + 3 * 512) + 16 * 16),
        ({**EXPERTS, "shared_experts": 1}, ["shared_experts"], 2 * 3 * 512),
        ({**EXPERTS, "mla": MLA}, ["layernorm"], 2 * 2 * 1024),
        ({**EXPERTS, "mla": MLA}, ["mla_up_proj"], 2 * (256 + 128 + 8 * (192 + 192 + 128))),
    ],
)
def test_what_each_module_saves_in_an_expert_layer(model, modules, saved):
    model = {**model, "layers": 32}  # so that the peak comes with every activation kept
    assert kept_by_a_layer(model) - kept_by_a_layer(model, recompute_modules=modules) == pytest.approx(saved)


def test_offloaded_activations_of_experts_wait_on_the_host():
    result = priced(EXPERTS, offload=["activations"])
    assert result.host_memory_bytes == 4 * TOKENS * 2 * 2 * (1024 + 2 * 512)


@pytest.mark.parametrize(
    ("choices", "weights", "gradients", "optimizer"),
    [
        ({"zero": 0}, 2, 4, 12),
        ({}, 2, 4, 12 / 8),
        ({"replicas": 2}, 2, 4, 12 / 4),
        ({"zero": 2, "grad_dtype": "bf16"}, 2, 2 / 8, 12 / 8),
        ({"zero": 3}, 2 / 8, 4 / 8, 12 / 8),
        # Two bytes complete each bf16 weight to fp32, except where the master weights are stored apart.
        ({"optimizer": "adamw-bf16"}, 2, 4, (2 + 2 + 2) / 8),
        ({"optimizer": "adamw-bf16", "zero": 3}, 2 / 8, 4 / 8, (4 + 2 + 2) / 8),
        ({"optimizer": "adamw-8bit"}, 2, 4, (2 + 1 + 1) / 8),
        ({"offload": ["optimizer"]}, 2, 4, 0),
    ],
)
def test_bytes_of_state_for_each_parameter(choices, weights, gradients, optimizer):
    memory = priced(**choices).memory
    expected = [PARAMETERS * width for width in (weights, gradients, optimizer)]
    assert [memory.weights, memory.gradients, memory.optimizer] == pytest.approx(expected)


def test_muon_has_one_moment_but_for_the_tables_and_owns_whole_matrices():
    expected = (8 * PARAMETERS + 4 * 2 * V * D) / 8 + 8 * 2 * F * D
    assert priced(optimizer="muon").memory.optimizer == pytest.approx(expected)


@pytest.mark.parametrize(("hardware", "copies"), [("h100", 2), ("b200", 1)])
def test_fp8_caches_copies_beside_the_bf16_weights(hardware, copies):
    assert priced(hardware=hardware, precision="fp8").memory.weights == 2 * PARAMETERS + copies * MATRICES


@pytest.mark.parametrize(
    ("hardware", "layout", "width"),
    [
        ("h100", {"precision": "fp8", "block_scaling": True}, 1 + 1),
        ("b200", {"precision": "fp8", "block_scaling": True}, 2 * (1 + 1 / 32)),
        ("b200", {"precision": "fp8", "block_scaling": True, "zero": 0}, 2 + 2 * (1 + 1 / 32)),
        ("b200", {"precision": "fp4"}, 2 + 2 * (1 / 2 + 1 / 16)),
    ],
)
def test_bytes_of_a_matrix_with_scales_for_blocks(hardware, layout, width):
    weights = priced(hardware=hardware, **layout).memory.weights
    assert weights == pytest.approx(2 * (PARAMETERS - MATRICES) + width * MATRICES)


def test_fp8_adds_over_4_gb_of_weights_to_a_sixteenth_of_llama_70b():
    bf16, fp8 = (
        priced("llama-3-70b", chips=64, tp=4, pp=4, recompute="selective", precision=precision).memory.weights
        for precision in ("bf16", "fp8")
    )
    assert fp8 - bf16 == pytest.approx(2 * 20 * 855.6e6 / 4, rel=1e-3)


def test_fsdp_stores_fp8_matrices_in_one_byte():
    assert priced(zero=3, precision="fp8").memory.weights == pytest.approx((2 * PARAMETERS - MATRICES) / 8)


@pytest.mark.parametrize(("precision", "width"), [("bf16", 2), ("fp16", 2 + 4)])
def test_the_width_of_the_logits(precision, width):
    assert priced(tp=2, precision=precision).memory.logits == width * TOKENS * V / 2


def test_bf16_gradients_are_widened_for_the_update():
    job = {"model": "llama-3-8b", "hardware": "h100", "chips": 1, "seq_len": 16, "global_batch": 1}
    result = estimate({**job, "framework": "megatron", "layout": {"grad_dtype": "bf16"}})
    stand_ins = 2 * (MATRICES / LAYERS + V * D)
    assert result.peak_memory_bytes == pytest.approx((2 + 2 + 12 + 4) * PARAMETERS + stand_ins)


@pytest.mark.parametrize(
    ("layout", "each_microbatch", "once"),
    [
        ({"zero": 0}, 0, 4 + 4),
        ({"zero": 1}, 0, 4 + 2),
        ({"zero": 2}, 4, 2),
        ({"zero": 3}, 4 + 2 + 2, 0),
        ({"zero": 3, "grad_dtype": "bf16"}, 2 + 2 + 2, 0),
        ({"zero": 3, "precision": "fp8"}, 4 + 1 + 1, 0),
    ],
)
def test_bytes_sent_for_each_parameter(layout, each_microbatch, once):
    result = priced(**layout)
    sent = [one for one in FRAMEWORK.transfers(result.job, result.layout) if one.route == AMONG_SHARDS]
    assert sum(one.bytes_each for one in sent if one.each_microbatch) == each_microbatch
    assert sum(one.bytes_each for one in sent if not one.each_microbatch) == once


LLAMA_12_LAYERS = {"layers": 12, "hidden": 8192, "ffn": 28672, "heads": 64, "kv_heads": 8, "vocab": 128256}
DEEPSEEK_4_LAYERS = {
    "layers": 4, "hidden": 7168, "ffn": 18432, "heads": 128, "vocab": 129280, "experts": 256, "top_k": 8,
    "shared_experts": 1, "expert_ffn": 2048, "dense_layers": 1,
    "mla": {**MLA, "q_lora_rank": 1536, "kv_lora_rank": 512},
}  # fmt: skip


# Allocated bytes on 8 B200, from docs/b200 in github.com/MooreThreads/SimuMax (commit 4dcaae5).
@pytest.mark.parametrize(
    ("model", "seq_len", "layout", "measured"),
    [
        (LLAMA_12_LAYERS, 4096, {"pp": 2}, 71_457_518_387),
        (LLAMA_12_LAYERS, 4096, {"tp": 2}, 65_154_653_880),
        (LLAMA_12_LAYERS, 4096, {"tp": 8}, 30_376_156_201),
        (LLAMA_12_LAYERS, 131072, {"cp": 8}, 158_903_052_534),
        (LLAMA_12_LAYERS, 131072, {"tp": 2, "cp": 4}, 120_978_491_310),
        (DEEPSEEK_4_LAYERS, 4096, {"ep": 8}, 111_991_272_243),
        (DEEPSEEK_4_LAYERS, 4096, {"ep": 4, "pp": 2}, 122_406_567_936),
    ],
)
def test_measured_peaks(model, seq_len, layout, measured):
    job = {"model": model, "hardware": "b200", "chips": 8, "seq_len": seq_len, "global_batch": 32}
    pins = {"microbatch": 1, "virtual_stages": 1, "overlap": False, **layout}
    result = estimate({**job, "framework": "megatron", "layout": pins})
    assert result.peak_memory_bytes == pytest.approx(measured, rel=0.01)


@pytest.mark.parametrize(
    ("hardware", "layout"),
    [
        ("h100", {"tp": 4, "pp": 8, "virtual_stages": 5}),
        ("gb200", {"zero": 3, "microbatch": 2, "offload_layers": 40}),
    ],
)
def test_megatron_bridge_recipes_for_llama_70b_fit(hardware, layout):
    job = {"model": "llama-3-70b", "hardware": hardware, "chips": 64, "seq_len": 8192, "global_batch": 256}
    result = estimate(
        {**job, "framework": "megatron", "layout": {"precision": "fp8", "grad_dtype": "bf16", **layout}}
    )
    assert (result.framework, result.fits) == ("megatron", True)


def run_of(model, **job):
    sizes = {"hardware": "h100", "chips": 8, "seq_len": TOKENS, "global_batch": 64, "routing_imbalance": 1}
    layout = {"microbatch": 1, "expert_overlap": False, **job.pop("layout", {})}
    return estimate({"model": model, "framework": "megatron", **sizes, **job, "layout": layout})


def test_release_0_11_keeps_a_softmax_and_the_output_of_the_experts():
    old, new = (run_of({**EXPERTS, "vocab": V}, software_date=date) for date in ("2025-02", "2026-04"))
    assert (old.memory.logits, new.memory.logits) == (6 * TOKENS * V, 2 * TOKENS * V)
    assert old.memory.activations - new.memory.activations == 4 * TOKENS * 2 * 1024 * 2


def test_experts_whose_activation_is_recomputed_offload_only_their_input():
    layout = {"ep": 8, "recompute_modules": ["moe_act"]}
    kept, moved = (run_of(EXPERTS, layout=layout | more) for more in ({}, {"offload": ["activations"]}))
    assert kept.memory.activations - moved.memory.activations == 4 * TOKENS * 2 * 1024 * 2


def test_graphs_leave_the_room_of_the_routed_experts_to_the_update():
    """Megatron Bridge's recipe for Qwen3-30B-A3B runs so on eight B300s."""
    model = {
        "layers": 48, "hidden": 2048, "ffn": 6144, "heads": 32, "kv_heads": 4, "head_dim": 128,
        "vocab": 151936, "experts": 128, "top_k": 8, "expert_ffn": 768, "qk_norm": "head",
    }  # fmt: skip
    layout = {"ep": 8, "microbatch": 8, "grad_dtype": "bf16", "dispatcher": "deepep", "cuda_graphs": True}
    assert run_of(model, hardware="b300", seq_len=4096, global_batch=512, layout=layout).fits


@pytest.mark.parametrize(
    ("model", "job", "unchecked"),
    [
        ("llama-3-8b", {"layout": {"pp": 2, "virtual_stages": 2, "recompute": "full"}}, False),
        ("llama-3-8b", {"layout": {"zero": 3}}, False),
        ("llama-3-8b", {"layout": {"precision": "fp8"}}, False),
        ("llama-3-8b", {"layout": {"zero": 3, "precision": "fp8"}}, True),
        ("llama-3-8b", {"layout": {"offload": ["optimizer"]}}, True),
        ("llama-3-8b", {"layout": {"cuda_graphs": True}}, True),
        ("llama-3-8b", {"software_date": "2025-11"}, True),
        (EXPERTS, {"layout": {"ep": 8}}, False),
        (EXPERTS, {"layout": {"ep": 8}, "routing_imbalance": None}, True),
        (EXPERTS, {"layout": {"ep": 8, "recompute": "full"}}, True),
        ("glm-5.2", {}, True),
        ("deepseek-v4-pro", {}, True),
    ],
)
def test_memory_counts_as_checked_only_where_a_trace_shows_it(model, job, unchecked):
    result = run_of(model, **job)
    assert FRAMEWORK.memory_is_unchecked(result.job, result.layout) == unchecked


@pytest.mark.parametrize(
    "record", [one for one in records_of("megatron") if one.peak_memory_bytes], ids=lambda one: one.id
)
def test_a_traced_peak_is_under_the_top_of_the_stated_range(record):
    assert record.memory_error >= -record.estimate.error.peak_memory


def test_the_ring_keeps_the_keys_and_values_that_recomputation_drops():
    model = {**EXPERTS, "mla": MLA}
    kept, remade = (
        run_of(model, layout={"cp": 2, "recompute_modules": ["moe_act", *more]})
        for more in ([], ["mla_up_proj"])
    )
    queries = 8 * (128 + 64)
    assert kept.memory.activations - remade.memory.activations >= 4 * TOKENS / 2 * 2 * queries
    assert kept.memory.activations - remade.memory.activations < 4 * TOKENS / 2 * 2 * (queries + 8 * 128)
