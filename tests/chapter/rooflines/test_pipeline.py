"""The pipeline's quantities on a stage of DP × TP chips, worked by hand."""

import pytest
from pytest import approx

from shardwise.chapter.subject import TRAINING
from shardwise.explorable.declaration import scope_of

LLAMA_405B = "model=llama-3-405b hardware=h100 B=16777216 DP=128 TP=8 PP=16 microbatches=16"


def values(settings):
    scope = scope_of(TRAINING, {})
    assert not scope.change(tuple(word.split("=")) for word in settings.split())
    return scope.value


def test_tp_inside_a_node_does_not_help_zero_3_in_a_pipeline():
    value = values(LLAMA_405B)
    assert value("pipeline.gather_tokens") == 2**24 / (1024 * 16)
    assert value("pipeline.gather_floor") == approx(990e12 / 400e9)
    assert value("pipeline.gather_batch") == approx(2475 * 1024 * 16)


@pytest.mark.parametrize(
    ("settings", "floor"),
    [
        ("DP=512 TP=8", 2550 / (2 * 8)),  # two axes of a v5p, and an eighth of the weights
        ("DP=1 TP=8", 0),
        ("hardware=tpu-v5e DP=512 TP=16", 63_040 / 256),  # between pods
    ],
)
def test_the_floor_of_a_stage_on_a_torus(settings, floor):
    assert values(settings)("pipeline.gather_floor") == approx(floor)


def test_a_hop_hides_up_to_the_most_stages():
    value = values("model=gpt-oss-120b hardware=tpu-v6e PP=32")
    assert value("pipeline.max_stages") == approx(32 / (115 / 40.6), rel=0.01)
    assert values("model=gpt-oss-120b hardware=tpu-v6e PP=11")("pipeline.compute_bound")
    assert not values("model=gpt-oss-120b hardware=tpu-v6e PP=12")("pipeline.compute_bound")


def test_what_a_microbatch_and_a_copy_of_the_weights_take():
    value = values(LLAMA_405B)
    # A microbatch is one sequence a rank. A stage has 126/16 layers, and TP leaves a GPU an eighth of each.
    assert value("pipeline.microbatch_bytes") == approx(8192 * 126 / 16 * 2 * (16_384 + 2 * 53_248) / 8)
    assert value("pipeline.weight_bytes") == approx(2 * 405.85e9 / 128, rel=1e-3)
