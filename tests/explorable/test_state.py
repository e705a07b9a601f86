import json
from itertools import permutations

import pytest

from shardwise import InputError
from shardwise.chapter.subject import TRAINING
from shardwise.explorable.state import State


def state_of(**values):
    return State.of(TRAINING).with_all((name, str(value)) for name, value in values.items())


def test_the_defaults_are_the_documented_ones():
    expected = {
        **{"model": "llama-3-70b", "hardware": "tpu-v5p", "numbers": "spec", "B": 2e6, "T": 8192},
        **{"DP": 512, "TP": 8, "PP": 4, "EP": 8, "CP": 1, "microbatches": 8, "MFU": 0.4, "axes": 1},
        **{"M_TP": 1, "D": 8192, "F": 28672, "L": 80, "E": 1, "k": 1, "shared": 0, "W_ici": 1.8e11},
    }
    assert {name: State.of(TRAINING)[name] for name in expected} == expected


@pytest.mark.parametrize(
    "entries", list(permutations([("F", "4096"), ("model", "DeepSeek-V3"), ("k", "12")]))
)
def test_a_preset_applies_first_in_any_order(entries):
    state = State.of(TRAINING).with_all(entries)
    assert [state[name] for name in ("D", "F", "E", "k")] == [7168, 4096, 257, 12]


def test_changing_a_presets_value_makes_it_custom_and_changing_it_back_does_not():
    changed = state_of(W_ici="90 GB/s")
    assert (changed.preset_name("hardware"), changed.preset_name("model")) == (
        "TPU v5p (custom)",
        "LLaMA-3 70B",
    )
    assert changed.with_all([("W_ici", "180 GB/s")]).given == {}


def test_choosing_a_preset_clears_only_its_own_values():
    state = state_of(D=1024, C="1e15", B="4M").with_all([("model", "llama-2-13b")])
    assert [state[name] for name in ("D", "C", "B")] == [5120, 1e15, 4e6]


def test_reset_keeps_presets_and_choices():
    state = state_of(model="deepseek-v3", hardware="h100", numbers="measured", F=512, B="4M")
    assert state.reset().given == {"model": "deepseek-v3", "hardware": "h100", "numbers": "measured"}


def test_blank_restores_the_presets_value():
    assert state_of(model="gemma-7b", F=1024).with_all([("F", " ")])["F"] == 24576


@pytest.mark.parametrize(
    ("start", "name", "text", "cause"),
    [
        ({}, "k", "2", "cannot use k = 2 experts when a layer holds only E = 1"),
        ({"model": "deepseek-v3"}, "E", "4", "cannot use k = 9"),
        ({"model": "deepseek-v3"}, "shared", "9", "no routed expert"),
        ({"hardware": "tpu-v5e"}, "axes", "3", "has only 2 axes"),
        ({"hardware": "tpu-v5e"}, "M_TP", "2", "FSDP needs one of them"),
    ],
)
def test_an_impossible_value_is_explained_and_the_old_one_stays(start, name, text, cause):
    before = state_of(**start)
    after, [remark] = before.changed([(name, text)])
    assert after == before
    assert (remark.name, remark.refused) == (name, True)
    assert cause in remark.text


def test_a_smaller_torus_takes_back_axes_and_says_so():
    state, [remark] = state_of(axes=3).changed([("hardware", "tpu-v6e")])
    assert (state["hardware"], state["axes"], remark.refused) == ("tpu-v6e", 2, False)
    assert "axes is now 2" in remark.text


def test_good_values_survive_beside_bad_ones():
    state, remarks = State.of(TRAINING).changed(
        [("B", "4M"), ("DP", "lots"), ("Bee", "1"), ("model", "gpt-17")]
    )
    assert state.given == {"B": 4e6}
    assert sorted(remark.name for remark in remarks) == ["Bee", "DP", "model"]


def test_a_pages_default_size_belongs_to_the_pages_model():
    page = state_of(F=1024).as_defaults()
    assert page["F"] == 1024
    assert page.with_all([("model", "gemma-7b")])["F"] == 24576
    assert page.with_all([("model", "llama-3-70b")])["F"] == 28672


def test_a_shape_can_be_the_model():
    shape = {"name": "<b>mine</b>", "layers": 2, "hidden": 64, "ffn": 256, "heads": 4, "vocab": 100}
    state = state_of(model=json.dumps(shape))
    assert (state["D"], state["F"], state.preset_name("model")) == (64, 256, "<b>mine</b>")
    with pytest.raises(InputError, match="model"):
        state_of(model='{"layers": ')
