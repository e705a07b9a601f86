"""MaxText's export, against what its base.yml and configs/types.py say of each setting."""

import re
import shlex
from math import prod

import pytest
import yaml

from shardwise import estimate, plan
from shardwise.reports.export import export

V5P = {"model": "llama-3-8b", "hardware": "tpu-v5p", "chips": 64, "seq_len": 8192, "global_batch": 64}
DENSE = {"layers": 8, "hidden": 1024, "ffn": 4096, "heads": 8, "kv_heads": 4, "vocab": 1024}
EXPERTS = {**DENSE, "experts": 8, "top_k": 2, "expert_ffn": 512}


def exported(layout=None, **job):
    return export("maxtext", [estimate({**V5P, **job, "framework": "maxtext", "layout": layout or {}})])


def settings(layout=None, **job):
    return yaml.safe_load(exported(layout, **job))


def best(model, hardware, chips, global_batch, **more):
    job = {
        "model": model,
        "hardware": hardware,
        "chips": chips,
        "seq_len": 8192,
        "global_batch": global_batch,
    }
    found = plan({**job, **more, "framework": "maxtext"}, top=1).best
    text = export("maxtext", [found])
    assert found.framework == "maxtext" and found.fits
    assert "CANNOT EXPRESS" not in text and "ONLY NEARLY" not in text
    return text, yaml.safe_load(text)


def degrees(keys, network):
    named = ((re.fullmatch(rf"{network}_(\w+)_parallelism", key), value) for key, value in keys.items())
    return {match[1]: value for match, value in named if match and value > 1}


def test_cudnn_attention_bounds_the_packed_documents():
    text, keys = best("llama-3-8b", "h100", 8, 64)
    assert (keys["hardware"], keys["attention"]) == ("gpu", "cudnn_flash_te")
    assert keys["max_segments_per_seq"] > 0
    assert "NNODES=1 " in text and "train_compile" not in text


def test_deepseeks_best_plan_has_an_expert_axis_that_the_mesh_holds():
    _, keys = best("deepseek-v3", "tpu-v5p", 512, 512)
    assert prod(degrees(keys, "ici").values()) == 512
    assert (keys["decoder_block"], keys["first_num_dense_layers"], keys["kv_lora_rank"]) == (
        "deepseek",
        3,
        512,
    )


def test_no_layer_of_405b_is_left_outside_a_pipeline():
    _, keys = best("llama-3-405b", "tpu-v6e", 1024, 2048)
    assert keys["ici_pipeline_parallelism"] == keys["dcn_pipeline_parallelism"] == 1
    _, keys = best("llama-3-405b", "tpu-v5p", 1024, 512, layout={"pp": 2})
    assert 2 * keys["num_pipeline_repeats"] * keys["num_layers_per_pipeline_stage"] == 126


def test_a_pipeline_gets_a_remat_policy():
    dictated = estimate({**V5P, "layout": {"pp": 4, "recompute": "none"}})
    text = export("maxtext", [dictated])
    assert yaml.safe_load(text)["remat_policy"] == "custom"
    assert "need a remat policy" in text


@pytest.mark.parametrize(
    ("model", "hardware", "chips", "batch", "target", "in_slice", "slices"),
    [
        ("llama-3-70b", "tpu-v6e", 384, 768, "v6e-128", 128, 3),
        ("llama-3-405b", "tpu-v5p", 8192, 2048, "v5p-8192", 4096, 2),
        ("llama-2-13b", "tpu-v5e", 256, 256, "v5e-256", 256, 1),
    ],
)
def test_the_slices_exist(model, hardware, chips, batch, target, in_slice, slices):
    text, keys = best(model, hardware, chips, batch)
    assert f"compile_topology={target} compile_topology_num_slices={slices}\n" in text
    assert (prod(degrees(keys, "ici").values()), prod(degrees(keys, "dcn").values())) == (in_slice, slices)
    assert keys["allow_split_physical_axes"]


def commands(text):
    return [shlex.split(line.removeprefix("#")) for line in text.splitlines() if "python3 -m" in line]


def test_glm_needs_no_model_name_that_could_change_the_attention():
    text, keys = best("glm-5.2", "tpu-v5p", 1024, 1024, layout={"pp": 1, "tp": 1})
    assert (keys["decoder_block"], keys["attention"], keys["use_tokamax_splash"]) == ("glm5", "flash", True)
    assert keys["index_share_pattern"] == "FF" + "FSSS" * 19
    assert "model_name" not in keys and "override_model_config" not in text


def test_the_command_repeats_what_the_file_of_a_model_name_would_change():
    """deepseek4-1600b.yml sets attention to dot_product."""
    text, keys = best("deepseek-v4-pro", "tpu-v5p", 2048, 2048)
    assert (keys["model_name"], keys["attention"]) == ("deepseek4-1600b", "flash")
    assert len(commands(text)) == 2
    for *_, override, attention, rules in commands(text):
        assert (override, attention) == ("override_model_config=true", "attention=flash")
        assert ["o_lora_up_proj", ["fsdp", "expert"]] in yaml.safe_load(
            rules.removeprefix("logical_axis_rules=")
        )


def test_a_slice_that_train_compile_has_no_name_for_gets_no_such_command():
    """Its table of Ironwood slices goes from 12,288 devices to 13,824."""
    job = {"hardware": "tpu-v7", "model": {**DENSE, "hidden": 25 * 512}}
    assert "compile_topology=tpu7x-12288 " in exported(chips=6144, global_batch=12288, **job)
    assert len(commands(exported(chips=6400, global_batch=12800, **job))) == 1


def test_the_expert_axis_and_the_replicas_come_out_of_dp():
    layout = {"tp": 2, "cp": 2, "dp": 128, "ep": 4, "replicas": 2}
    keys = settings(layout, model="mixtral-8x7b", hardware="tpu-v6e", chips=512, global_batch=128)
    assert degrees(keys, "ici") == {"tensor": 2, "context": 2, "expert": 4, "fsdp": 16}
    assert degrees(keys, "dcn") == {"data": 2}


def test_the_batch_is_counted_by_the_chip_and_the_pass():
    keys = settings({"tp": 4, "microbatch": 2}, global_batch=128)
    assert (keys["per_device_batch_size"], keys["gradient_accumulation_steps"]) == (16 * 2 / 64, 4)


def test_rounding_down_loses_no_sequence():
    model = {**DENSE, "hidden": 49 * 128, "ffn": 49 * 128, "vocab": 49 * 128, "heads": 49, "kv_heads": 49}
    keys = settings({"tp": 49}, model=model, chips=49 * 64)
    assert int(64 / (49 * 64) * 49 * 64) == 63
    assert int(keys["per_device_batch_size"] * (49 * 64)) == 64


def test_a_pipeline_takes_the_whole_batch_in_one_pass():
    keys = settings({"pp": 4, "virtual_stages": 4, "microbatch": 1}, global_batch=128)
    assert (keys["num_layers_per_pipeline_stage"], keys["num_pipeline_repeats"]) == (2, 4)
    assert (keys["num_pipeline_microbatches"], keys["gradient_accumulation_steps"]) == (128 // 16, 1)
    assert keys["per_device_batch_size"] == 2


QKV = {"query_proj", "key_proj", "value_proj"}


@pytest.mark.parametrize(
    ("model", "modules", "kept"),
    [
        (DENSE, "layernorm,mlp_act", {*QKV, "context", "out_proj", "mlpwi_0", "mlpwi_1", "mlpwo"}),
        (DENSE, "core_attn,mlp", {*QKV, "out_proj"}),
        (DENSE, "qkv_proj,out_proj,mlp", {"context"}),
        ({**DENSE, "gated": False}, "qkv_proj,core_attn,out_proj", {"mlpwi", "mlpwo"}),
        (EXPERTS, "qkv_proj,core_attn,out_proj", {"mlpwi_0", "mlpwi_1", "moe_mlpwi_1", "mlpwo"}),
        ("deepseek-v3", "mla_up_proj,moe", {"query_wa_proj", "kv_wa_proj", "context", "out_proj"}),
    ],
)
def test_a_custom_policy_names_what_is_not_recomputed(model, modules, kept):
    keys = settings({"recompute": "selective", "recompute_modules": modules}, model=model)
    assert keys["remat_policy"] == "custom"
    assert {key for key, value in keys.items() if value == "device"} == {"decoder_layer_input", *kept}


def test_only_a_layers_input_and_attentions_tensors_are_offloaded():
    keys = settings({"recompute": "selective", "recompute_modules": "layernorm", "offload": "activations"})
    offloaded = {key for key, value in keys.items() if value == "offload"}
    assert offloaded == {"decoder_layer_input", *QKV, "context"}
    assert keys["out_proj"] == keys["mlpwi_0"] == "device"


def test_a_tile_of_the_loss_has_4096_tokens_of_each_chip():
    assert settings({"chunked_loss": True, "microbatch": 4}, global_batch=256)["num_vocab_tiling"] == 8
    assert settings()["num_vocab_tiling"] == 1


def test_attentions_blocks_divide_the_sequence():
    assert "sa_block_q" not in settings()
    assert settings(seq_len=3840)["sa_block_kv_dq"] == 256
    assert settings({"cp": 32})["sa_block_q"] == 8192 // 64


@pytest.mark.parametrize(
    ("job", "layout", "expected"),
    [
        ({}, {}, {"weight_dtype": "float32", "grad_dtype": "float32", "opt_type": "adamw"}),
        ({"optimizer": "adamw-bf16"}, {"grad_dtype": "bf16"},
         {"weight_dtype": "bfloat16", "grad_dtype": "bfloat16"}),
        ({"optimizer": "muon"}, {"offload": "optimizer"},
         {"opt_type": "muon", "optimizer_memory_host_offload": True}),
        ({}, {"zero": 1}, {"shard_optimizer_over_data": True, "ici_data_parallelism": 64}),
        ({"hardware": "tpu-v6e"}, {"precision": "fp8"}, {"quantization": "int8"}),
        ({"hardware": "tpu-v6e", "model": EXPERTS}, {"precision": "fp8"},
         {"quantization": "int8", "use_qwix_quantization": False, "quantization_local_shard_count": 64}),
        ({"hardware": "tpu-v7", "model": EXPERTS}, {"precision": "fp8"},
         {"quantization": "fp8_full", "use_qwix_quantization": True, "quantize_router_proj": False}),
        ({"model": {**EXPERTS, "expert_ffn": 1536}}, {"precision": "fp8"},
         {"wo_tile_drhs_mlp_dim": 768, "wi_tile_fwd_embed_dim": None}),
        ({"hardware": "h100"}, {"precision": "fp8"}, {"quantization": "te_fp8_currentscaling"}),
        ({"hardware": "b200"}, {"precision": "fp8", "block_scaling": True}, {"quantization": "te_mxfp8"}),
        ({"hardware": "b200"}, {"precision": "fp4"}, {"quantization": "te_nvfp4"}),
        ({"hardware": "h100"}, {"cp": 2}, {"context_parallel_strategy": "ring"}),
        ({"hardware": "h100", "model": EXPERTS}, {}, {"megablox": False}),
        ({}, {"tp": 2}, {"use_iota_embed": True}),
        ({"mtp_layers": 1}, {}, {"mtp_num_layers": 1}),
    ],
)  # fmt: skip
def test_a_choice_is_spelt_as_maxtext_spells_it(job, layout, expected):
    keys = settings(layout, **job)
    assert {key: keys.get(key) for key in expected} == expected


# The values are those of MaxText's own configs/models.
@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("llama-3-8b", {"decoder_block": "llama2", "base_mlp_dim": 14336, "base_num_kv_heads": 8}),
        ("mixtral-8x7b", {"decoder_block": "mixtral", "num_experts": 8, "num_experts_per_tok": 2}),
        ("qwen3-235b", {"decoder_block": "qwen3_moe", "base_mlp_dim": 1536, "base_moe_mlp_dim": 1536}),
        ("gpt-oss-120b", {"decoder_block": "gpt_oss", "sliding_window_size": 128, "attention_sink": True}),
        ("deepseek-v3", {"base_mlp_dim": 18432, "base_moe_mlp_dim": 2048, "shared_experts": 1}),
        ("qwen3.8-2.4t", {"inhomogeneous_layer_cycle_interval": 4, "gdn_num_value_heads": 128}),
        ({**DENSE, "qkv_bias": True}, {"decoder_block": "qwen2", "attention_bias": True}),
        (
            {**DENSE, "layer_norms": 4, "sliding_window": 512, "sliding_layers": 4},
            {"decoder_block": "gemma2", "base_num_decoder_layers": 4},
        ),
    ],
)
def test_the_model_is_written_out(model, expected):
    keys = settings(model=model)
    assert {key: keys.get(key) for key in expected} == expected


@pytest.mark.parametrize(
    "name", ["${oc.env:HOME}\nsteps: 1", "a\u2028steps: 1", "a\x85steps: 1\rsteps: 2", "$(id) `id`; '\\"]
)
@pytest.mark.parametrize("model", [DENSE, {**DENSE, "extras": ["${oc.env:HOME}\nsteps: 1"]}])
def test_a_users_text_reaches_no_setting_and_no_command(name, model):
    text = exported(model={**model, "name": name}, hardware={"base": "tpu-v5p", "name": name})
    plain = exported(model=model)
    assert yaml.safe_load(text) == yaml.safe_load(plain)
    assert commands(text) == commands(plain)
    assert "$" not in str(yaml.safe_load(text))
