"""What a config's model computes, by the formulas of the papers, against what transformers computes."""

import json
import math
import random
from pathlib import Path

import pytest

from shardwise.catalog.huggingface import model_from_config
from shardwise.catalog.hyperparameters import Rope, Router
from shardwise.catalog.layers import aligned_chunks, rotated_layers
from shardwise.catalog.model_presets import MODELS
from shardwise.catalog.shape import model_from_shape, shape_of
from shardwise.catalog.usual import assumed, completed
from shardwise.errors import InputError

# Written by record_hyperparameters.py.
LINES = Path(__file__).with_name("transformers_hyperparameters.jsonl").read_text().splitlines()
RECORDED = {case["name"]: case for case in map(json.loads, LINES)}
FUNCTIONS = {
    "silu": lambda x: x / (1 + math.exp(-x)),
    "gelu": lambda x: x * (1 + math.erf(x / math.sqrt(2))) / 2,
    "gelu_tanh": lambda x: x * (1 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
    "relu": lambda x: max(x, 0),
    "relu2": lambda x: max(x, 0) ** 2,
}
SCORES = {
    "softmax": math.exp,
    "sigmoid": lambda x: 1 / (1 + math.exp(-x)),
    "sqrtsoftplus": lambda x: math.sqrt(math.log1p(math.exp(x))),
}


def close(expected):
    return pytest.approx(expected, rel=2e-5)


def yarn_factor(rope, mscale):
    return 1 + 0.1 * mscale * math.log(rope.factor) if rope.scaling == "yarn" else 1


def kept_share(rope, width, pair):
    """How much of a frequency's own value stays; the rest is that value over the factor."""
    if rope.scaling == "llama3":
        turns = rope.original_length * rope.base ** (-2 * pair / width) / (2 * math.pi)
        return min(1, max(0, (turns - rope.low_freq_factor) / (rope.high_freq_factor - rope.low_freq_factor)))
    if rope.scaling == "yarn":
        low, high = (
            width * math.log(rope.original_length / (2 * math.pi * turns)) / (2 * math.log(rope.base))
            for turns in (rope.beta_fast, rope.beta_slow)
        )
        low, high = (math.floor(low), math.ceil(high)) if rope.truncate else (low, high)
        low, high = max(low, 0), min(high, width - 1)
        return 1 - min(1, max(0, (pair - low) / (high - low)))
    return 0


def frequencies(rope, head_dim):
    turned = int(head_dim * rope.share)
    width, count = head_dim if rope.scaling == "proportional" else turned, (turned + 1) // 2
    values = []
    for pair in (1, count // 2, count - 1):
        kept = kept_share(rope, width, pair)
        values.append(rope.base ** (-2 * pair / width) * (kept + (1 - kept) / rope.factor))
    return [count, *values, yarn_factor(rope, rope.mscale) / yarn_factor(rope, rope.mscale_all_dim)]


def routed(model):
    router, size = model.router, (model.experts + model.zero_experts) // model.router.groups
    scores = [SCORES[router.score](math.sin(expert)) for expert in range(size * router.groups)]
    if router.score == "softmax":
        scores = [score / sum(scores) for score in scores]
    groups = [range(start, start + size) for start in range(0, len(scores), size)]
    groups.sort(key=lambda group: -sum(sorted(scores[expert] for expert in group)[-2:]))
    allowed = [expert for group in groups[: router.top_groups] for expert in group]
    return scores, sorted(allowed, key=lambda expert: -scores[expert])


def cases(key):
    return pytest.mark.parametrize("name", [name for name, case in RECORDED.items() if key in case])


def read(name):
    return model_from_config(RECORDED[name]["config"]), RECORDED[name]


@cases("frequencies")
def test_rotary_frequencies(name):
    model, case = read(name)
    for kind, recorded in case["frequencies"].items():
        slides = kind in ("sliding_attention", "main")
        rope = (slides and model.sliding_rope) or model.rope
        width = (
            model.mla.qk_rope_head_dim if model.mla else (slides and model.sliding_head_dim) or model.head_dim
        )
        assert frequencies(rope, width) == close(recorded)


@cases("norm")
def test_norms(name):
    """The input alternates between 0.003 and 0.001, and the weights are one half."""
    model, case = read(name)
    value, square = (0.001, 1e-6) if model.norm.kind == "layer" else (0.003, 5e-6)
    weight = (1.5 if model.norm.zero_centered else 0.5) if model.outer_norms else 1
    assert weight * value / math.sqrt(square + model.norm.eps) == close(case["norm"])


@cases("activation")
def test_activations(name):
    model, case = read(name)
    assert [FUNCTIONS[model.activation.kind](x) for x in (-1.5, 0.7)] == close(case["activation"])


@cases("router")
def test_routers(name):
    model, case = read(name)
    experts, weights = zip(*case["router"]["weights"], strict=True)
    scores, ranked = routed(model)
    chosen = [scores[expert] for expert in ranked[: len(experts)]]
    total = sum(chosen) if model.router.normalized else 1
    assert [model.router.scale * score / total for score in chosen] == close(sorted(weights, reverse=True))
    assert chosen == close(sorted((scores[expert] for expert in experts), reverse=True))
    assert model.router.expert_bias or not case["router"]["bias"]


@cases("attention_scale")
def test_attention_scales(name):
    model, case = read(name)
    usual = model.head_dim**-0.5
    if mla := model.mla:
        usual = (mla.qk_nope_head_dim + mla.qk_rope_head_dim) ** -0.5
        usual *= yarn_factor(model.rope, model.rope.mscale_all_dim) ** 2 if model.rope else 1
    assert (model.scales.attention or usual) == close(case["attention_scale"])


@cases("embedding_scale")
def test_embedding_scales(name):
    model, case = read(name)
    assert model.scales.embedding == close(case["embedding_scale"])


SIZES = {"layers": 4, "hidden": 512, "ffn": 1024, "heads": 8, "vocab": 1000}
EXPERTS = SIZES | {"experts": 8, "top_k": 2}
CORE = {"num_hidden_layers": 8, "hidden_size": 512, "num_attention_heads": 8, "vocab_size": 1000}
READ_KEYS = (
    "rope_theta", "rope_scaling", "rope_parameters", "partial_rotary_factor", "rotary_dim", "rms_norm_eps",
    "hidden_act", "swiglu_limit", "scoring_func", "n_group", "topk_group", "routed_scaling_factor",
    "query_pre_attn_scalar", "logits_scaling", "no_rope_layers", "compress_rope_theta", "num_hash_layers",
    "partial_rotary_factors", "dim_model_base", "max_position_embeddings", "rope_local_base_freq",
)  # fmt: skip
ODD_VALUES = (
    None, 0, -1, 0.5, 1e300, True, "", "x", [], [0], ["x"], {}, {"type": 3}, {"rope_theta": 0},
    {"type": "yarn"}, {"type": "yarn", "factor": -1, "attention_factor": 2},
    {"type": "dynamic", "alpha": 1e300}, {"rope_type": "llama3", "factor": "x"}, {"full_attention": 1},
    {"sliding_attention": {}}, {"compress": {}},
)  # fmt: skip


@pytest.mark.parametrize("name", [name for name in RECORDED if name.endswith("defaults")])
def test_odd_values_give_a_model_or_an_error_for_the_user(name):
    draw = random.Random(name)
    for key in READ_KEYS:
        try:
            model = model_from_config(RECORDED[name]["config"] | {key: draw.choice(ODD_VALUES)})
        except InputError:
            continue
        assert model_from_shape(json.loads(json.dumps(shape_of(model)))) == model


def test_of_an_unknown_family_only_what_is_stated_is_known():
    model = model_from_config(CORE | {"model_type": "novel", "rope_theta": 5e5, "hidden_act": "silu"})
    assert (model.rope, model.activation.kind, model.norm, model.scales) == (
        Rope(base=5e5),
        "silu",
        None,
        None,
    )
    assert model_from_config(CORE | {"model_type": "novel", "rope_theta": [1, 2]}).rope is None


def test_a_hybrid_that_lists_a_rotary_base_may_have_no_positions():
    """Nemotron-H's code applies none, though its configs state a base."""
    config = CORE | {"model_type": "nemotron_h", "hybrid_override_pattern": "M*-", "rope_theta": 1e4}
    assert (model_from_config(config).position_embedding, model_from_config(config).rope) == ("none", None)


@pytest.mark.parametrize("model_type", ["smollm3", "llama4_text", "cohere2", "exaone4", "afmoe"])
def test_every_fourth_layer_of_these_families_has_no_positions(model_type):
    model = model_from_config(CORE | {"model_type": model_type, "num_key_value_heads": 8})
    assert rotated_layers(model) == [True, True, True, False] * 2


def test_windows_that_a_shape_cannot_place_keep_a_config_from_being_exported():
    config = CORE | {"model_type": "qwen2", "num_key_value_heads": 8, "use_sliding_window": True}
    assert "uneven" in model_from_config(config | {"max_window_layers": 4}).extras[0]
    assert not model_from_config(config | {"max_window_layers": 0}).extras


def test_a_family_with_code_of_its_own_takes_no_other_familys_sizes():
    config = {key: value for key, value in CORE.items() if key != "vocab_size"}
    with pytest.raises(InputError, match="needs vocab_size"):
        model_from_config(config | {"model_type": "RefinedWeb"})


def test_what_is_not_known_is_filled_in_and_named():
    model = model_from_shape(EXPERTS | {"rope": {"base": "5e5"}})
    assert (completed(model).rope.base, completed(model).router) == (5e5, Router(aux_loss=0.01))
    named = [
        key for key in ("rope", "norm", "activation", "scales", "router") if f"model.{key})" in assumed(model)
    ]
    assert named == ["norm", "activation", "scales", "router"]


@pytest.mark.parametrize("key", MODELS)
def test_nothing_of_a_preset_is_assumed_but_a_missing_balancing_loss(key):
    is_unbalanced = key == "gpt-oss-120b"
    assert (completed(MODELS[key]) != MODELS[key], bool(assumed(MODELS[key]))) == (is_unbalanced,) * 2


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"rope": {"base": 0}}, "rope.base must be above 0"),
        ({"rope": {"base": 1e4, "share": 25}}, "rope.share must be above 0 and at most 1"),
        ({"rope": {"base": 1e4, "factor": 8}}, "needs model.rope.scaling"),
        ({"rope": {"base": 1e4, "scaling": "yarn"}}, "needs original_length"),
        ({"rope": {"base": 1e4}, "positions": 2048}, "need each other"),
        ({"sliding_rope": {"base": 1e4}}, "need model.rope"),
        ({"activation": {"kind": "swish"}}, "must be one of silu"),
        ({"router": {"groups": 3}}, "must divide the experts"),
    ],
)
def test_hyperparameters_that_make_no_sense(keys, cause):
    with pytest.raises(InputError, match=cause):
        model_from_shape(EXPERTS | keys)


def test_chunks_start_at_an_indexer():
    """GLM-5.2 has one in layers 0, 1, 2, 6, 10 and so on."""
    assert aligned_chunks(MODELS["glm-5.2"], (19, 20, 20, 19)) == (18, 20, 20, 20)
