"""Mamba, linear, sparse, chunked and looped layers: their FLOPs, memory and limits, worked out by hand."""

import json
from pathlib import Path

import pytest
from pytest import approx

from shardwise import InputError, estimate, plan
from shardwise.catalog.layers import attention_kinds, layer_stack
from shardwise.catalog.load import load_model
from shardwise.catalog.parameters import active_params, total_params
from shardwise.estimator.flops import flops_per_token, layer_flops
from shardwise.frameworks import PRETRAINING_FRAMEWORKS, framework_named
from shardwise.job.load import load_job
from shardwise.reports.export import export
from shardwise_site.cli import main

LINES = Path(__file__).with_name("transformers_counts.jsonl").read_text().splitlines()
CONFIGS = {case["name"]: case["config"] for case in map(json.loads, LINES)}
# The sizes in these models' published configs. `transformers` does not have their code.
CONFIGS["Ouro 2.6B"] = {
    "model_type": "ouro", "num_hidden_layers": 48, "hidden_size": 2048, "intermediate_size": 5632,
    "num_attention_heads": 16, "head_dim": 128, "vocab_size": 49152, "total_ut_steps": 4,
}  # fmt: skip
CONFIGS["Ling 2.5"] = {
    "model_type": "bailing_hybrid", "architectures": ["BailingMoeV2_5ForCausalLM"], "num_hidden_layers": 80,
    "hidden_size": 8192, "intermediate_size": 18432, "num_attention_heads": 64, "head_dim": 128,
    "vocab_size": 157184, "layer_group_size": 8, "use_qk_norm": True, "q_lora_rank": 1536,
    "kv_lora_rank": 512, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128,
    "num_experts": 256, "num_experts_per_tok": 8, "num_shared_experts": 1, "moe_intermediate_size": 2048,
    "first_k_dense_replace": 4,
}  # fmt: skip
CONFIGS["ERNIE 4.5, from PaddlePaddle"] = {
    "model_type": "ernie", "architectures": ["ErnieForCausalLM"], "num_hidden_layers": 30,
    "remove_tail_layer": 2, "hidden_size": 2560, "intermediate_size": 12288, "num_attention_heads": 20,
    "num_key_value_heads": 4, "vocab_size": 103424, "rms_norm_eps": 1e-5, "moe_num_experts": 64, "moe_k": 6,
    "moe_num_shared_experts": 2, "moe_intermediate_size": 1536, "moe_layer_start_index": 1,
}  # fmt: skip
CONFIGS["LongCat-Flash-Lite"] = CONFIGS["LongCat-Flash-Lite, without n-grams"] | {
    "ngram_vocab_size_ratio": 78
}

PLAIN = {"layers": 4, "hidden": 1024, "ffn": 4096, "heads": 16, "vocab": 1024}
MAMBA = {"heads": 32, "head_dim": 64, "state": 128, "groups": 4}
HYBRID = PLAIN | {"attention_pattern": "MNAN", "mlp_pattern": "NF", "mamba": MAMBA}
LIGHTNING = PLAIN | {"attention_pattern": "G", "gated_linear": {"heads": 8, "head_dim": 128}}
RECENT = (
    "Nemotron 3 Nano", "Bamba 9B", "Falcon-H1 3B", "Gemma 4 26B", "Gemma 4 E4B", "MiMo-V2-Flash",
    "LongCat-Flash-Lite", "Ouro 2.6B", "Ling 2.5", "jamba, defaults", "lfm2_moe", "bailing_hybrid, defaults",
)  # fmt: skip


def job(model, chips=8, seq_len=4096, **layout):
    sizes = {"chips": chips, "seq_len": seq_len, "global_batch": 8}
    return {"model": model, "hardware": "h100", **sizes, "layout": {"framework": "generic", **layout}}


@pytest.mark.parametrize(
    ("name", "published", "tolerance"),
    [
        ("Ouro 2.6B", 2_667_974_657, 1e-9),
        ("Ling 2.5", 1_012_231_160_320 - 76 * 256, 0),  # less the routers' biases, which are buffers
        ("LongCat-Flash-Lite", 69_073_335_552, 0.01),  # the checkpoint's
        ("ERNIE 4.5, from PaddlePaddle", 21e9, 0.05),  # its name's
    ],
)
def test_models_that_ship_their_own_code_reach_their_published_total(name, published, tolerance):
    model = load_model(CONFIGS[name])
    assert total_params(model) == approx(published, rel=tolerance)
    assert not model.not_understood


@pytest.mark.parametrize(
    ("name", "published"),
    [("Gemma 4 26B", 3.8e9), ("Gemma 4 E4B", 4.5e9), ("Ling 2.5", 63e9), ("MiMo-V2-Flash", 15e9)],
)
def test_published_active_counts(name, published):
    assert active_params(load_model(CONFIGS[name])) == approx(published, rel=0.035)


def test_layers_are_of_the_kinds_that_their_configs_list():
    assert attention_kinds(load_model(CONFIGS["Ling 2.5"])) == "GGGGGGGA" * 10
    mimo = layer_stack(load_model(CONFIGS["MiMo-V2-Flash"]))
    assert [layer.attention.window for layer in mimo].count(0) == 9
    assert not any(layer.attention.chunked for layer in mimo)
    nemotron = layer_stack(load_model(CONFIGS["Nemotron 3 Nano"]))
    signs = ["E" if layer.kind.moe else "M" if layer.kind.attention == "M" else "*" for layer in nemotron]
    assert "".join(signs) == CONFIGS["Nemotron 3 Nano"]["hybrid_override_pattern"]
    assert {len(layer.sublayers) for layer in nemotron} == {1}


def test_only_layers_of_softmax_attention_have_a_window():
    stack = layer_stack(load_model(HYBRID | {"sliding_window": 64, "sliding_layers": 1}))
    assert [layer.kind.sliding for layer in stack] == [False, False, True, False]


@pytest.mark.parametrize("length", [64, 4096, 2**20])
def test_a_scan_costs_the_same_at_any_length(length):
    in_chunk = 128 * (4 * 128 + 32 * 64)  # a chunk's scores in each group, and its weighted inputs
    with_state = 2 * 32 * 64 * 128  # each head's state is written and read
    mamba, lightning = (layer_stack(load_model(shape))[0] for shape in (HYBRID, LIGHTNING))
    assert layer_flops(mamba, length).attention == approx(6 * (in_chunk + with_state), rel=0.005)
    assert layer_flops(lightning, length).attention == 6 * 8 * (64 * 2 * 128 + 2 * 128 * 128)


@pytest.mark.parametrize("length", [100, 256, 700, 4096])
def test_chunked_attention_sees_only_its_own_chunk(length):
    shape = layer_stack(load_model(PLAIN | {"sliding_window": 256, "chunked": True}))[0].attention
    assert shape.keys_seen(length) == approx(sum(place % 256 + 0.5 for place in range(length)) / length)
    assert load_model(CONFIGS["Llama 4 Maverick"]).chunked


def test_only_maxtext_builds_llama_4s_chunks():
    maverick = load_job(job(CONFIGS["Llama 4 Maverick"]) | {"hardware": "tpu-v5p"})
    assert [key for key in PRETRAINING_FRAMEWORKS if not framework_named(key).model_refusal(maverick)] == [
        "maxtext"
    ]


def test_the_indexer_scans_the_whole_context():
    """MaxText's calculate_indexer_tflops_per_device gives 22.7 GFLOP forward, on top of 273 for the rest."""
    assert flops_per_token(load_job(job("glm-5.2", seq_len=2**18))).total == approx(
        273e9 + 3 * 22.7e9, rel=2e-3
    )


def test_a_looped_model_does_its_layers_work_and_keeps_their_activations_each_time():
    once, looped = (
        estimate(job(PLAIN | {"loops": loops}, 1, recompute="none", microbatch=1)) for loops in (1, 4)
    )
    head = 6 * 1024 * 1024 * 8 * 4096
    assert looped.flops_per_step - head == approx(4 * (once.flops_per_step - head))
    assert looped.memory.activations == approx(4 * once.memory.activations)
    assert looped.memory.weights == once.memory.weights
    twice = estimate(job(PLAIN | {"loops": 2}, 1, recompute="none", microbatch=1))
    one_pass_s = twice.time.compute - once.time.compute
    assert looped.time.compute == approx(once.time.compute + 3 * one_pass_s)
    assert once.time.compute / 2 < one_pass_s < once.time.compute  # the head runs once
    redone = [estimate(job(PLAIN | {"loops": loops}, 1, recompute="full")).time.recompute for loops in (1, 4)]
    assert redone[1] == approx(4 * redone[0])


@pytest.mark.parametrize("flash_attention", [True, False])
def test_what_a_mamba_layer_keeps(flash_attention):
    alone = HYBRID | {"layers": 1, "attention_pattern": "M", "mlp_pattern": "N"}
    result = estimate(job(alone, 1, recompute="none", microbatch=1, flash_attention=flash_attention))
    width = 32 * 64
    projected = 2 * width + 2 * 4 * 128 + 32
    # The layer's input and its norm, the projection, the scan's output and the gate's.
    assert result.memory.activations == 2 * 4096 * (2 * 1024 + projected + 2 * width)


@pytest.mark.parametrize(
    ("model", "layout", "reason"),
    [
        (HYBRID, {"tp": 8}, "tp 8 does not divide the model's 4 Mamba groups"),
        (HYBRID, {"tp": 4, "cp": 16}, "tp·cp is 64, which does not divide the model's 32 Mamba heads"),
        (LIGHTNING, {"cp": 16}, "8 linear-attention heads"),
        ("qwen3.8-2.4t", {"tp": 4, "cp": 8}, "16 linear-attention key heads"),
        (
            PLAIN
            | {"sliding_window": 8, "sliding_layers": 2, "sliding_heads": 48, "heads": 32, "kv_heads": 8},
            {"tp": 32},
            "48 attention heads",
        ),
    ],
)
def test_each_block_limits_tp_and_cp(model, layout, reason):
    with pytest.raises(InputError, match=reason) as caught:
        estimate(job(model, 64, **layout))
    assert estimate(job(model, caught.value.nearest.chips, **caught.value.nearest._asdict())).step_time_s > 0


@pytest.mark.parametrize(("model", "trait"), [(HYBRID, "Mamba"), (PLAIN | {"loops": 2}, "looped layers")])
def test_no_measured_run_is_like_these(model, trait):
    assert any("No measured run" in warning and trait in warning for warning in estimate(job(model)).warnings)


def test_the_search_keeps_to_those_limits():
    plans = plan(job(HYBRID, 512, 2**17)).plans  # a sequence must be shared by 64 chips
    assert plans
    assert all(one.layout.tp <= 4 and one.layout.tp * one.layout.cp <= 32 for one in plans)


@pytest.mark.parametrize("name", RECENT)
def test_no_framework_exports_another_model_in_its_place(name, tmp_path, capsys):
    result = estimate(job(CONFIGS[name], 8))
    for framework in PRETRAINING_FRAMEWORKS:
        if framework == "megatron" and name in ("Nemotron 3 Nano", "Bamba 9B"):
            assert "--mamba-state-dim" in export(framework, [result])
            continue
        assert framework_named(framework).model_refusal(result.job)
        written = " ".join(export(framework, [result]).replace("#", "").split())
        assert "The model is yours to add" in written or "CANNOT EXPRESS" in written
    (tmp_path / "job.toml").write_text(export("job", [result]))
    again = estimate(tmp_path / "job.toml")
    assert (again.job.model, again.job.model.warnings) == (result.job.model, result.job.model.warnings)
    (tmp_path / "config.json").write_text(json.dumps(CONFIGS[name]))
    assert main(["model", str(tmp_path)]) == 0
    assert f"{total_params(result.job.model):,}" in capsys.readouterr().out
