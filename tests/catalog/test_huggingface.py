import json
import random
from dataclasses import replace
from pathlib import Path

import pytest

from shardwise.catalog.huggingface import model_from_config
from shardwise.catalog.layers import attention_kinds, layer_stack
from shardwise.catalog.load import load_model
from shardwise.catalog.model_presets import MODELS
from shardwise.catalog.parameters import active_params, total_params
from shardwise.catalog.shape import model_from_shape, shape_of
from shardwise.catalog.usual import without_hyperparameters
from shardwise.errors import InputError

# Written by record_counts.py.
LINES = Path(__file__).with_name("transformers_counts.jsonl").read_text().splitlines()
RECORDED = {case["name"]: case for case in map(json.loads, LINES)}
# Families with small vectors that a shape has no key for. Every other count is exact.
NEARLY = {"deepseek_v4": 2e-6, "inkling_text": 1e-4, "apertus": 1e-7, "phi": 3e-6, "bitnet": 2e-4}
NEARLY |= {"mllama_text_model": 4e-6, "apertus1p5_text": 1e-7}
NEARLY["ernie4_5_moe"] = 1e-3  # with use_bias, transformers leaves the routed experts without biases

SIZES = {"num_hidden_layers": 4, "hidden_size": 512, "num_attention_heads": 8, "vocab_size": 1000}
LLAMA = SIZES | {"model_type": "llama", "intermediate_size": 1536}


@pytest.mark.parametrize("name", RECORDED)
def test_counts_match_transformers(name):
    case = RECORDED[name]
    # Only a nested config may leave out the main sizes.
    config = {"text_config": case["config"]} if "window" in case else case["config"]
    model, model_type = model_from_config(config), case["config"]["model_type"]
    assert abs(total_params(model) - case["params"]) <= NEARLY.get(model_type, 0) * case["params"]
    assert not any("is unknown" in warning for warning in model.warnings)
    assert not model.not_understood
    if case.get("window") and model.sliding_layers:
        assert model.sliding_window == case["window"]
    # DeepSeek-V4's compressed layers keep a local window too, which their type does not say.
    if "local_layers" in case and model_type != "deepseek_v4":
        assert model.sliding_layers == case["local_layers"]
        assert sum(map(attention_kinds(model).count, "LMG")) == case["linear_layers"]


@pytest.mark.parametrize(
    ("preset", "name"),
    [
        ("deepseek-v3", "DeepSeek-V3"),
        ("deepseek-v4-pro", "DeepSeek-V4-Pro"),
        ("glm-5.2", "GLM-5.2"),
        ("gpt-oss-120b", "gpt-oss-120b"),
        ("inkling", "Inkling"),
        ("minimax-m3", "MiniMax-M3"),
        ("qwen3.8-2.4t", "Qwen3.8 2.4T"),
    ],
)
def test_presets_are_what_their_configs_import_as(preset, name):
    """These configs state only the sizes."""
    model = replace(model_from_config(RECORDED[name]["config"]), name=MODELS[preset].name)
    assert without_hyperparameters(model) == without_hyperparameters(MODELS[preset])


def test_maverick_alternates_dense_and_moe_layers():
    model = model_from_config(RECORDED["Llama 4 Maverick"]["config"])
    assert [layer.kind.moe * model.experts for layer in layer_stack(model)] == [0, 128] * 24
    assert active_params(model) == pytest.approx(17e9, abs=0.5e9)


def test_a_nested_config_takes_defaults_and_says_so():
    text = {
        "model_type": "gemma3_text",
        "hidden_size": 2560,
        "intermediate_size": 10240,
        "num_hidden_layers": 34,
    }
    model = model_from_config({"model_type": "gemma3", "text_config": text, "vision_config": {}})
    assert (model.heads, model.kv_heads, model.head_dim, model.vocab) == (8, 4, 256, 262208)
    assert "vision" in model.warnings[1]
    assert "vocab_size 262,208" in model.warnings[0]


def test_a_nested_config_inherits_tying():
    assert model_from_config({"text_config": LLAMA, "tie_word_embeddings": True}).tied_embeddings


def test_families_with_their_own_code():
    qwen = model_from_config(LLAMA | {"model_type": "qwen"})
    glm = model_from_config(
        LLAMA | {"model_type": "chatglm", "multi_query_attention": True, "multi_query_group_num": 2}
    )
    assert (qwen.ffn, qwen.qkv_bias, glm.kv_heads) == (768, True, 2)
    assert "not checked" in qwen.warnings[0]


def test_an_unknown_family_lists_what_was_assumed():
    model = model_from_config(LLAMA | {"model_type": "newt", "hidden_act": "silu", "num_ghost_experts": 3})
    assert total_params(model) == total_params(model_from_config(LLAMA))
    for part in ("“newt” is unknown", "gated MLP", "untied embeddings", "as many KV heads", "heads 64 wide"):
        assert part in model.warnings[1]
    assert "num_ghost_experts" in model.warnings[0]
    assert not model_from_config(SIZES | {"hidden_act": "gelu"}).gated


def test_a_class_name_stands_in_for_an_unknown_type():
    model = model_from_config(
        LLAMA | {"model_type": "newt", "architectures": ["Qwen2ForCausalLM"], "num_key_value_heads": 2}
    )
    assert model.qkv_bias
    assert "structure of “qwen2”" in model.warnings[0]


def test_a_key_that_the_family_does_not_read_is_named():
    model = model_from_config(LLAMA | {"num_local_experts": 8})
    assert not model.is_moe
    assert "num_local_experts is ignored" in model.warnings[1]
    assert model.not_understood == ("num_local_experts",)


def test_values_may_be_strings():
    config = RECORDED["GLM-4.5"]["config"]
    assert model_from_config({key: str(value) for key, value in config.items()}) == model_from_config(config)


def test_a_name_is_plain_text_without_the_savers_folders():
    assert model_from_config(LLAMA | {"_name_or_path": "/runs/me/big\x1b\nrun/"}).name == "big run"
    assert len(model_from_config(LLAMA | {"_name_or_path": "x" * 9999}).name) == 80


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (SIZES | {"model_type": "roberta"}, "is an encoder;"),
        (SIZES | {"model_type": "newt", "architectures": ["NewtForMaskedLM"]}, "is an encoder;"),
        (LLAMA | {"model_type": "gemma3_text", "use_bidirectional_attention": True}, "bidirectional"),
        ({"model_type": "clip", "text_config": SIZES}, "is an encoder;"),
        (SIZES | {"model_type": "newt", "is_encoder_decoder": True}, "encoder-decoder"),
        ({"is_encoder_decoder": True, "text_config": LLAMA}, "encoder-decoder"),
        ({"model_type": "mamba2", "hidden_size": 512}, "state-space"),
        (SIZES | {"model_type": "zamba2"}, "hybrid"),
        (SIZES | {"model_type": "newt", "mamba_d_state": 16}, "hybrid"),
        (SIZES | {"model_type": "newt", "layer_types": ["mamba", "attention"] * 2}, "hybrid"),
        (SIZES | {"model_type": "newt", "layer_types": ["conv"] * 4}, "convolution"),
        (SIZES | {"model_type": "vit", "patch_size": 16}, "images"),
        ({"peft_type": "LORA", "base_model_name_or_path": "a/b"}, "adapter.*base model$"),
        ({"dim": 4096, "n_layers": 32}, "params.json"),
        ({"temperature": 0.6}, "not the config of a language model"),
        (LLAMA | {"block_configs": [{}]}, "every layer"),
        (LLAMA | {"hidden_size": None}, "needs hidden_size"),
        (LLAMA | {"num_attention_heads": 0}, "num_attention_heads must be 1 or more"),
        (LLAMA | {"num_hidden_layers": 10**12}, "more than 4,096 layers"),
        (LLAMA | {"vocab_size": float("nan")}, "vocab_size must be a finite"),
        (LLAMA | {"layer_types": ["full_attention"]}, "1 entries for 4 layers"),
    ],
)
def test_refusals_name_their_cause(config, cause):
    with pytest.raises(InputError, match=cause):
        load_model(config)


JUNK = [
    None,
    True,
    False,
    0,
    -1,
    1,
    3,
    64,
    10**7,
    10**400,
    2.5,
    float("nan"),
    float("inf"),
    "",
    "12",
    "x\n\0",
]
JUNK += [
    [],
    [1],
    [None] * 99,
    [[]] * 99,
    [4] * 99,
    ["linear_attention"] * 99,
    {},
    {"a": []},
    LLAMA,
    "mpt",
    "opt",
]
KEYS = sorted(
    {key for case in RECORDED.values() for key in case["config"]}
    | {"text_config", "architectures", "_name_or_path", "expansion_ratio", "no_rope_layers", "hc_mult"}
    | {"kv_lora_rank", "o_lora_rank", "indexer_types", "index_topk_pattern", "mlp_layer_types", "hidden_act"}
)


def test_a_mangled_config_gives_a_model_or_a_refusal():
    rng, configs, loaded = random.Random(0), [case["config"] for case in RECORDED.values()], 0
    for _ in range(3000):
        config = dict(rng.choice(configs))
        for _ in range(rng.randint(1, 3)):
            config[rng.choice(rng.choice([KEYS, list(config)]))] = rng.choice(JUNK)
        if rng.random() < 0.3:
            del config[rng.choice(list(config))]
        try:
            model = load_model(config)
        except InputError as refusal:
            assert str(refusal).isprintable(), config
            assert len(str(refusal)) < 300, config
        else:
            loaded += 1
            assert 0 < active_params(model) <= total_params(model), config
            assert model_from_shape(shape_of(model)) == model, config
            assert all(text.isprintable() for text in (model.name, *model.warnings)), config
    assert 300 < loaded < 2700
