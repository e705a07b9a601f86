import json
from dataclasses import replace

import pytest

from shardwise.catalog.load import load_model
from shardwise.catalog.model_presets import MODELS
from shardwise.catalog.parameters import total_params
from shardwise.catalog.shape import explicit_shape_of, model_from_shape, shape_of
from shardwise.catalog.usual import without_hyperparameters
from shardwise.errors import InputError

SMALL = {"layers": 4, "hidden": 512, "ffn": 2048, "heads": 8, "vocab": 1000}


def test_defaults():
    model = model_from_shape(SMALL | {"experts": 8, "top_k": 2, "sliding_window": 64, "name": None})
    assert (model.kv_heads, model.head_dim, model.expert_ffn, model.sliding_layers) == (8, 64, 2048, 4)
    assert (model.gated, model.tied_embeddings, model.name) == (True, False, "Custom model")


def test_a_model_of_experts_alone_needs_no_dense_width():
    assert model_from_shape(SMALL | {"ffn": None, "experts": 8, "top_k": 2, "expert_ffn": 96}).ffn == 96


def test_a_path_may_start_at_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "shape.json").write_text(json.dumps(SMALL))
    assert load_model("~/shape.json", "elsewhere") == model_from_shape(SMALL)


def test_defaults_are_left_out_again():
    assert shape_of(model_from_shape(SMALL | {"kv_heads": 8, "gated": True, "experts": 0})) == SMALL


def test_values_may_be_strings():
    written = {key: f"{value:,}" for key, value in SMALL.items()} | {"gated": "FALSE"}
    assert model_from_shape(written) == model_from_shape(SMALL | {"gated": False})


@pytest.mark.parametrize("preset", MODELS)
@pytest.mark.parametrize("writer", [shape_of, explicit_shape_of])
def test_presets_survive_json(preset, writer):
    assert model_from_shape(json.loads(json.dumps(writer(MODELS[preset])))) == MODELS[preset]


@pytest.mark.parametrize("preset", MODELS)
@pytest.mark.parametrize("change", [{"experts": 0}, {"experts": 2}, {"layers": 1}, {"hidden": 1000}])
def test_a_changed_preset_has_a_shape_with_the_same_count(preset, change):
    changed = replace(MODELS[preset], **change)
    assert total_params(model_from_shape(shape_of(changed))) == total_params(changed)


def test_a_shape_carries_its_approximations():
    assert set(model_from_shape(shape_of(MODELS["kimi-k3"])).warnings) == set(MODELS["kimi-k3"].warnings)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"kv_head": 2}, "“kv_head”; the nearest is “kv_heads”"),
        ({"mla": {"kv_rank": 2}}, "the nearest is “kv_lora_rank”"),
        ({"mla": {"kv_lora_rank": 2}}, "model.mla needs q_lora_rank"),
        ({"source": "me"}, "unknown model key"),
        ({"warnings": "none"}, "warnings must be a list of texts"),
        ({"loops": 0}, "loops must be from 1"),
        ({"attention_pattern": "M"}, "need model.mamba"),
        ({"attention_pattern": "AN", "mlp_pattern": "FN"}, "cannot be N in both"),
        (
            {"attention_pattern": "M", "mamba": {"heads": 6, "head_dim": 8, "state": 8, "groups": 4}},
            "must divide",
        ),
        ({"chunked": True}, "needs model.sliding_window"),
        ({"vocab": None}, "needs vocab"),
        ({"layers": 0}, "model.layers must be from 1"),
        ({"layers": 10**9}, "to 4,096"),
        ({"kv_heads": 3}, "do not divide"),
        ({"heads": 7}, "needs head_dim"),
        ({"experts": 8}, "needs top_k"),
        ({"experts": 8, "top_k": 9}, "top_k must be from 1 to the 8"),
        ({"top_k": 2}, "needs model.experts"),
        ({"experts": 8, "top_k": 2, "dense_layers": 5}, "more than the 4 layers"),
        ({"sliding_layers": 2}, "needs model.sliding_window"),
        ({"attention_pattern": "LA"}, "need model.linear"),
        ({"attention_pattern": "X"}, "letters"),
        ({"qk_norm": "yes"}, "qk_norm"),
    ],
)
def test_a_bad_shape_is_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        model_from_shape(SMALL | change)


def test_every_way_to_name_a_model(tmp_path):
    config = {"model_type": "llama", "num_hidden_layers": 4, "hidden_size": 512, "num_attention_heads": 8}
    config |= {"intermediate_size": 2048, "vocab_size": 1000, "_name_or_path": "Custom model"}
    (tmp_path / "run").mkdir()
    (tmp_path / "run/config.json").write_text(json.dumps(config))
    (tmp_path / "shape.toml").write_text("".join(f"{key} = {value}\n" for key, value in SMALL.items()))
    model = model_from_shape(SMALL)
    for spec in (model, SMALL, config, "run", "run/config.json", "shape.toml", tmp_path / "run"):
        assert without_hyperparameters(load_model(spec, tmp_path)) == model
    assert load_model(" LLaMA-3-70B") is MODELS["llama-3-70b"]


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("llama3-70b", "the nearest is “llama-3-70b”"),
        ("", "unknown model"),
        ("x" * 5000, "unknown model"),
        ("missing.json", "does not exist"),
        (".", "config.json” does not exist"),
        ("someone/their-model", "Download .*config.json"),
        (70, "a preset, a path or a shape"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_names_no_model(spec, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        load_model(spec, tmp_path)
