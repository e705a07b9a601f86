"""Each block's operators, against sizes worked out from the models' papers."""

import pytest

from shardwise.catalog.blocks.operator import LAYER_INPUT
from shardwise.catalog.layers import layer_stack
from shardwise.catalog.model_presets import MODELS
from shardwise.catalog.shape import model_from_shape
from shardwise.estimator.memory.checkpointing import checkpoint, saved_tensors


def sizes(preset, layer):
    """By operator: the width of its output, and its multiply-adds with weights, for one token."""
    operators = layer_stack(MODELS[preset])[layer].operators
    return {name: (operator.width, operator.multiply_adds) for name, operator in operators.items()}


def test_a_llama_3_8b_layer():
    D, F, KV = 4096, 14336, 8 * 128
    assert sizes("llama-3-8b", 0) == {
        "attn_norm": (D, 0),
        "q_proj": (D, D * D),
        "kv_proj": (2 * KV, D * 2 * KV),
        "core_attn": (D, 0),
        "out_proj": (D, D * D),
        "attn_residual": (D, 0),
        "mlp_norm": (D, 0),
        "mlp_up": (2 * F, D * 2 * F),
        "mlp_act": (F, 0),
        "mlp_down": (D, F * D),
        "mlp_residual": (D, 0),
    }


def test_a_deepseek_v3_expert_layer():
    D, H, F = 7168, 128, 2048
    expected = {
        "q_down": (1536, D * 1536),
        "q_proj": (H * 192, 1536 * H * 192),
        "kv_down": (512 + 64, D * 576),
        # Keys of 128 and values of 128 are expanded; the rotary 64 are copied to every head.
        "kv_proj": (H * (192 + 128), 512 * H * 256),
        "core_attn": (H * 128, 0),
        "out_proj": (D, H * 128 * D),
        "router": (256, D * 256),
        "dispatch": (8 * D, 0),
        "expert_up": (8 * 2 * F, 8 * D * 2 * F),
        "expert_act": (8 * F, 0),
        "expert_down": (8 * D, 8 * F * D),
        "combine": (D, 0),
        "shared_up": (2 * F, D * 2 * F),
        "shared_down": (D, F * D),
    }
    assert expected.items() <= sizes("deepseek-v3", 3).items()


@pytest.mark.parametrize(
    ("modules", "covered"),
    [
        (["layernorm"], {"attn_norm", "mlp_norm"}),
        (["mla_up_proj"], {"q_down_norm", "q_proj", "kv_down_norm", "kv_proj"}),
        (["moe_act"], {"expert_act"}),
        (["expert_up"], {"expert_up"}),
        (["shared_experts"], {"shared_up", "shared_act", "shared_down"}),
        (["mlp"], set()),
    ],
)
def test_a_module_covers_the_operators_that_its_name_says(modules, covered):
    assert layer_stack(MODELS["deepseek-v3"])[3].operators_of(modules) == covered


@pytest.mark.parametrize("preset", MODELS)
def test_an_operator_reads_only_what_comes_before_it(preset):
    for layer in set(layer_stack(MODELS[preset])):
        made = {LAYER_INPUT}
        for operator in (operator for half in layer.sublayers for operator in half.operators):
            assert operator.name not in made
            assert set(operator.reads) <= made
            made.add(operator.name)
            assert set(operator.saves) <= made


def test_hyper_connections_keep_every_stream():
    """Each of two blocks also keeps four streams and its own output, two bytes an element."""
    shape = {"layers": 1, "hidden": 512, "ffn": 1024, "heads": 8, "vocab": 1000}
    (plain,), (mixed,) = (layer_stack(model_from_shape(shape | {"residual_streams": n})) for n in (1, 4))
    one, four = (checkpoint(layer, saved_tensors(layer, False, True)).kept for layer in (plain, mixed))
    assert sum(four.values()) - sum(one.values()) == 2 * (4 + 1) * 2
    assert checkpoint(mixed, saved_tensors(mixed, False, True), mixed.operators).kept == {
        "layer_input": 4 * 2
    }
