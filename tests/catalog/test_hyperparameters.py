"""What a config's model computes, by the formulas of the papers, against what transformers computes."""

import json
import math
from pathlib import Path

import pytest

from shardwise.catalog.huggingface import model_from_config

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
