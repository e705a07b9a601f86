"""Layers, presets and their counts."""

from dataclasses import replace

import pytest

from shardwise.catalog.layers import layer_stack
from shardwise.catalog.model_presets import MODELS
from shardwise.catalog.parameters import active_params, embedding_params, total_params

# D, F, L, E, k and shared experts, as Edward Z. Yang compiled them. E and k count the shared experts.
COMPILED = {
    "llama-3-70b": (8192, 28672, 80, 1, 1, 0),
    "llama-2-13b": (5120, 13824, 40, 1, 1, 0),
    "gemma-7b": (3072, 24576, 28, 1, 1, 0),
    "deepseek-v3": (7168, 2048, 61, 257, 9, 1),
    "kimi-k3": (7168, 3072, 93, 898, 18, 2),
    "glm-5.2": (6144, 2048, 78, 257, 9, 1),
    "deepseek-v4-pro": (7168, 3072, 61, 385, 7, 1),
    "qwen3.8-2.4t": (8192, 2048, 92, 513, 11, 1),
    "inkling": (6144, 3072, 66, 258, 8, 2),
    "minimax-m3": (6144, 3072, 60, 129, 5, 1),
    "gpt-oss-120b": (2880, 2880, 36, 128, 4, 0),
}
WITH_PREDICTION_LAYER = {"deepseek-v3", "glm-5.2", "deepseek-v4-pro", "qwen3.8-2.4t"}


@pytest.mark.parametrize("preset", COMPILED)
def test_presets_have_their_published_shape(preset):
    model = MODELS[preset]
    shared = model.shared_experts
    held, used = (model.experts + shared, model.top_k + shared) if model.is_moe else (1, 1)
    assert (model.hidden, model.expert_ffn or model.ffn, model.layers, held, used, shared) == COMPILED[preset]


@pytest.mark.parametrize("preset", MODELS)
def test_presets_reach_their_published_total(preset):
    model = MODELS[preset]
    total = total_params(model)
    if preset in WITH_PREDICTION_LAYER:
        assert any("prediction layer" in warning for warning in model.warnings)
        total += layer_stack(model)[-1].total_params
    assert total == pytest.approx(model.published_params, rel=0.006)


def test_published_active_counts():
    assert active_params(MODELS["mixtral-8x7b"]) == pytest.approx(12.9e9, abs=0.05e9)
    assert active_params(MODELS["qwen3.8-2.4t"]) == pytest.approx(95e9, abs=0.5e9)
    oss = MODELS["gpt-oss-120b"]
    assert active_params(oss) - embedding_params(oss) == pytest.approx(5.13e9, abs=0.005e9)


def test_a_dense_model_given_experts_copies_its_mlp():
    dense = MODELS["llama-3-8b"]
    moe = replace(dense, experts=8)
    mlp, router = 3 * 4096 * 14336, 4096 * 8
    assert total_params(moe) - total_params(dense) == 32 * (7 * mlp + router)
    assert active_params(moe) - active_params(dense) == 32 * router


def test_an_moe_without_its_experts_is_dense():
    dense = replace(MODELS["deepseek-v3"], experts=0, ffn=1000)
    assert {
        sum(layer.operators[name].matrices for name in ("mlp_up", "mlp_down")) for layer in layer_stack(dense)
    } == {3 * 7168 * 1000}
    assert active_params(dense) == total_params(dense)


@pytest.mark.parametrize("preset", MODELS)
@pytest.mark.parametrize("field", ["hidden", "layers", "experts"])
def test_more_of_anything_is_more_parameters(preset, field):
    models = [replace(MODELS[preset], **{field: size}) for size in (1, 2, 7, 64, 200)]
    totals = [total_params(model) for model in models]
    assert totals == sorted(set(totals))
    assert all(0 < active_params(model) <= total_params(model) for model in models)


def test_a_pattern_repeats_over_more_layers():
    stack = layer_stack(replace(MODELS["qwen3.8-2.4t"], layers=200))
    assert [i for i, layer in enumerate(stack) if not layer.attention.window] == list(range(3, 200, 4))


def test_a_linear_layer_is_priced_as_its_chunked_kernel():
    layer = layer_stack(MODELS["qwen3.8-2.4t"])[0]
    state_products, chunk_products = 3 * 2 * 128 * 128, 5 * 2 * 64 * 128
    assert 2 * layer.attention.window * (layer.attention.qk_width + layer.attention.v_width) == 128 * (
        state_products + chunk_products
    )


def test_sparse_layers_are_priced_by_what_a_token_reads():
    assert [layer.attention.window for layer in layer_stack(MODELS["minimax-m3"])[2:4]] == [0, 16 * 128]
    assert {layer.attention.window for layer in layer_stack(MODELS["glm-5.2"])} == {2048}
    heavy, selective = layer_stack(MODELS["deepseek-v4-pro"])[1:3]
    for length in (2**15, 2**20):
        # The mean token is half way along. The selection is full from its 1,024th entry, of 4 tokens each.
        assert heavy.attention.keys_seen(length) == pytest.approx(128 + length / 2 / 128, abs=0.3)
        filling = 4 * 1024 / length
        assert selective.attention.keys_seen(length) == pytest.approx(128 + 1024 * (1 - filling / 2), abs=0.3)
