"""An export is the named model. MaxText's own files for the models, and its source, say what that takes."""

import pytest
import yaml

from shardwise import estimate
from shardwise.catalog.model_presets import MODELS
from shardwise.catalog.shape import shape_of
from shardwise.frameworks.maxtext import FRAMEWORK
from shardwise.frameworks.maxtext.configs import model_files, weighty_defaults
from shardwise.job.load import load_job
from shardwise.planner.importing import import_files
from shardwise.reports.export import export

JOB = {"hardware": "tpu-v5p", "chips": 64, "seq_len": 4096, "global_batch": 64, "framework": "maxtext"}
DENSE = {"layers": 8, "hidden": 1024, "ffn": 4096, "heads": 8, "kv_heads": 4, "vocab": 1024}
EXPERTS = {**DENSE, "experts": 8, "top_k": 2, "expert_ffn": 512}
LATENT = {"q_lora_rank": 256, "kv_lora_rank": 128, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64}
DEEPSEEK = {
    **EXPERTS,
    "kv_heads": 8,
    "shared_experts": 1,
    "dense_layers": 1,
    "mla": LATENT | {"v_head_dim": 128},
}
YARN = {"base": 1e6, "scaling": "yarn", "factor": 4, "original_length": 2048}


def exported(model):
    return export("maxtext", [estimate(JOB | {"model": model})])


def settings(model):
    return yaml.safe_load(exported(model))


# Each preset, its file, and the keys on which they differ, with the reason.
@pytest.mark.parametrize(
    ("preset", "name", "others"),
    [
        ("llama-2-13b", "llama2-13b", ""),
        ("llama-3-8b", "llama3.1-8b", ""),
        ("llama-3-70b", "llama3.1-70b", ""),
        ("llama-3-405b", "llama3.1-405b", ""),
        ("gemma-7b", "gemma-7b", "vocab_size"),  # the file pads it
        ("mixtral-8x7b", "mixtral-8x7b", ""),
        ("gpt-oss-120b", "gpt-oss-120b", ""),
        ("qwen3-235b", "qwen3-235b-a22b", "rope_max_timescale"),  # the file is of a later checkpoint
        ("deepseek-v3", "deepseek3-671b", ""),
        # The job chooses these formats and kernels. Only a router that normalizes by softmax reads the last.
        ("glm-5.2", "glm5.2-744b", "weight_dtype attention norm_topk_prob"),
        ("qwen3.8-2.4t", "qwen3.8-2.4t-a95b", "gdn_chunk_size"),  # base.yml's is the same
        ("deepseek-v4-pro", "deepseek4-1600b", "attention"),
        ("kimi-k3", "kimi-k3", ""),
    ],
)
def test_a_preset_has_the_values_of_maxtexts_own_file(preset, name, others):
    file, keys = model_files()[name], settings(preset)
    merged = weighty_defaults() | (file if keys.get("model_name") == name else {}) | keys
    assert {key for key in file if merged.get(key) != file[key]} == set(others.split())


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        # layers/attentions.py scales for this type, and for any model_name of Llama 3.1.
        ("llama-3-70b", {"rope_type": "llama3.1"}),
        # layers/moe.py limits a token's groups, and keeps the bias out of its weights, only under this name.
        ("deepseek-v3", {"model_name": "deepseek3-671b", "n_routing_groups": 8, "topk_routing_group": 4}),
        ({**DEEPSEEK, "router": {"score": "sigmoid", "expert_bias": True}}, {"decoder_block": "glm5"}),
        # base.yml divides tied logits by the root of the width, which only Gemma's embeddings make up for.
        ({**DENSE, "tied_embeddings": True}, {"normalize_embedding_logits": False}),
        ("gemma-7b", {"normalize_embedding_logits": True, "mlp_activations": ["gelu", "linear"]}),
        ({**DENSE, "rope": YARN}, {"max_position_embeddings": 8192, "rope_attention_scaling": True}),
        ({**DENSE, "rope": {**YARN, "factor": 1.5}}, {"max_position_embeddings": 4096}),
        (
            {**DENSE, "rope": {"base": 5e4, "scaling": "linear", "factor": 2}},
            {"rope_linear_scaling_factor": 2},
        ),
        ({**DENSE, "norm": {"eps": 1e-12}}, {"normalization_layer_epsilon": 1e-12}),
    ],
)
def test_what_base_yml_would_get_wrong_is_written(model, expected):
    keys = settings(model)
    assert {key: keys.get(key) for key in expected} == expected


@pytest.mark.parametrize(
    "model", ["mixtral-8x7b", "gpt-oss-120b", "qwen3-235b", "deepseek-v3", "glm-5.2", EXPERTS, DEEPSEEK]
)
def test_the_router_is_balanced(model):
    keys = settings(model)
    assert keys.get("load_balance_loss_weight") or (keys["routed_bias"] and keys["routed_bias_update_rate"])


def test_kimis_block_refuses_any_balancing_and_the_export_says_so():
    assert not {"load_balance_loss_weight", "routed_bias_update_rate"} & settings("kimi-k3").keys()
    assert "cannot balance" in exported("kimi-k3")


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (
            {**DENSE, "rope": {"base": 5e5, "scaling": "llama3", "factor": 32, "original_length": 8192}},
            "llama3",
        ),
        ({**DENSE, "rope": {"base": 1e4, "share": 0.5}}, "part of each head"),
        ({**DENSE, "position_embedding": "alibi"}, "alibi"),
        ({**DENSE, "rope": {"base": 1e4}, "rope_pattern": "RRRN"}, "without rotary"),
        ({**DENSE, "norm": {"eps": 1e-5, "kind": "layer"}}, "LayerNorm"),
        ({**DENSE, "activation": {"kind": "relu2"}}, "relu2"),
        ({**DENSE, "scales": {"residual": 0.22}}, "each block's output"),
        ({**DENSE, "scales": {"embedding": 12}}, "embeddings"),
        ({**DENSE, "extras": ["clipped queries, keys and values"]}, "clipped"),
        ({**EXPERTS, "router": {"normalized": False}}, "normalization"),
        ({**EXPERTS, "router": {"score": "sigmoid"}}, "sigmoid"),
        ({**DEEPSEEK, "router": {"normalized": False, "groups": 4, "top_groups": 2}}, "groups"),
        (shape_of(MODELS["kimi-k3"]) | {"hidden": 4096}, "model_name"),
    ],
)
def test_a_model_that_the_block_would_change_is_refused(model, words):
    assert words in FRAMEWORK.refusal(load_job(JOB | {"model": model}))


@pytest.mark.parametrize(
    "model",
    [
        {**DENSE, "rope": YARN, "norm": {"eps": 1e-6}, "activation": {"kind": "relu"}},
        {**DENSE, "tied_embeddings": True, "scales": {"embedding": 32, "logit_cap": 30, "attention_cap": 50}},
        {**DEEPSEEK, "rope": {**YARN, "mscale": 0.707, "mscale_all_dim": 0.707, "interleaved": True}},
        {
            **DEEPSEEK,
            "router": {"score": "sigmoid", "scale": 2.5, "groups": 4, "top_groups": 2, "aux_loss": 0.1},
        },
    ],
)
def test_the_settings_alone_read_back_to_the_same_hyperparameters(model):
    bare = "\n".join(line for line in exported(model).splitlines() if not line.startswith("#"))
    back = load_job(import_files([("plan.yml", bare.encode())]).filled({"hardware": "tpu-v5p"}).job).model
    stated, keys = load_job(JOB | {"model": model}).model, model.keys() - DEEPSEEK.keys()
    assert {key: getattr(back, key) for key in keys} == {key: getattr(stated, key) for key in keys}
