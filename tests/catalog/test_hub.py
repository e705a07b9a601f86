"""Models by Hub id, and their towers, against what transformers builds. record_hub_counts.py records that."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from outside_data import OUTSIDE_DATA

from shardwise import InputError, count_model
from shardwise.catalog.hub import HUB_IDS, hub_id_in, hub_id_of
from shardwise.catalog.hub.table import ENTRY_OF, entry_named
from shardwise.catalog.huggingface import model_from_config
from shardwise.catalog.load import load_model, model_spec
from shardwise.catalog.model_presets import MODELS
from shardwise.catalog.parameters import total_params
from shardwise.catalog.shape import shape_of
from shardwise.catalog.usual import without_hyperparameters
from shardwise.job.load import load_job
from shardwise_site.training.code import training_code

RECORDS = json.loads(Path(__file__).with_name("transformers_hub_counts.json").read_text())
PUBLISHED = OUTSIDE_DATA / "models.json"
JOB = {"hardware": "h100", "chips": 1, "seq_len": 2048, "global_batch": 8}


def test_every_entry_is_recorded():
    assert set(RECORDS["models"]) == {name for name in ENTRY_OF.values() if "preset" not in entry_named(name)}


@pytest.mark.parametrize("hub_id", RECORDS["models"])
def test_a_model_has_the_parameters_that_transformers_builds(hub_id):
    model, recorded = load_model(hub_id), RECORDS["models"][hub_id]
    assert {"params": total_params(model), "tower_params": model.tower_params} == recorded
    assert not model.not_understood
    assert not any("default" in warning or "nchecked" in warning for warning in model.warnings)
    assert model.rope and model.norm and model.activation


@pytest.mark.parametrize(
    ("hub_id", "on_the_hub"),
    [
        ("google/gemma-3-4b-it", 4_300_079_472),
        ("google/gemma-3-27b-it", 27_432_406_640),
        ("mistralai/Mistral-Small-3.1-24B-Base-2503", 24_011_361_280),
    ],
)
def test_a_tower_makes_up_the_checkpoints_total(hub_id, on_the_hub):
    counted = count_model(hub_id)
    assert counted["total_params"] + counted["shape"]["tower_params"] == on_the_hub
    assert any("activations are not" in warning for warning in counted["warnings"])


@pytest.mark.parametrize(
    ("hub_id", "in_keras_hub"),
    [
        ("Qwen/Qwen3.5-0.8B", 852_985_920),
        ("Qwen/Qwen3.5-2B", 2_213_241_664),
        ("Qwen/Qwen3.8-27B", 27_356_728_560),
        ("google/gemma-3-270m-it", 268_098_176),
        ("google/medgemma-4b-it", 4_300_079_472),
        ("microsoft/Phi-3-mini-4k-instruct", 3_821_079_552),
        ("mistralai/Magistral-Small-2506", 23_572_403_200),
    ],
)
def test_a_shape_has_the_count_of_kerashubs_preset(hub_id, in_keras_hub):
    model = load_model(hub_id)
    assert total_params(model) + model.tower_params == in_keras_hub


@pytest.mark.parametrize("case", RECORDS["towers"], ids=lambda case: case["config"]["model_type"])
def test_a_configs_tower_is_exact_or_said_to_be_rough(case):
    text = case["config"]["text_config"] | {"model_type": "llama"}
    model = model_from_config(case["config"] | {"text_config": text})
    is_rough = any("ordinary encoders" in warning for warning in model.warnings)
    assert model.tower_params == pytest.approx(case["tower_params"], rel=0.3 if is_rough else 0)


@pytest.mark.skipif(not PUBLISHED.exists(), reason="the published shapes are not here")
def test_the_published_shapes():
    for entry in json.loads(PUBLISHED.read_text()):
        ours = without_hyperparameters(load_model(entry["hub_id"]))
        theirs = load_model(entry["shape"])
        # One wide shared expert and several narrow ones are the same model.
        assert ours.shared_width == theirs.shared_width
        shared = {"shared_experts": theirs.shared_experts, "shared_ffn": theirs.shared_ffn}
        assert replace(ours, hub_id="", tower_params=0, **shared) == theirs


def test_every_id_is_written_back_as_itself_and_survives_as_a_shape():
    for hub_id in HUB_IDS:
        model = load_model(hub_id.lower())
        assert model_spec(model) == hub_id_of(model) == hub_id
        assert load_model(shape_of(model)) == model


@pytest.mark.parametrize(
    ("written", "loaded", "same_as"),
    [
        (" qwen/QWEN3-8b ", "Qwen/Qwen3-8B", "Qwen/Qwen3-8B"),
        ("Qwen3-8B", "Qwen/Qwen3-8B", "Qwen/Qwen3-8B"),
        ("https://huggingface.co/Qwen/Qwen3-8B/", "Qwen/Qwen3-8B", "Qwen/Qwen3-8B"),
        ("Qwen/Qwen3-8B-FP8", "Qwen/Qwen3-8B", "Qwen/Qwen3-8B"),
        ("Qwen/Qwen2.5-7B-Instruct-AWQ", "Qwen/Qwen2.5-7B-Instruct-AWQ", "Qwen/Qwen2.5-7B"),
        ("Meta-Llama/Meta-Llama-3.1-8B", "meta-llama/Llama-3.1-8B", "llama-3-8b"),
        ("NousResearch/Llama-3.2-1B", "NousResearch/Llama-3.2-1B", "meta-llama/Llama-3.2-1B"),
        ("unsloth/llama-3-8b-bnb-4bit", "unsloth/llama-3-8b-bnb-4bit", "meta-llama/Meta-Llama-3-8B"),
        ("casperhansen/llama-3-70b-fp16", "casperhansen/llama-3-70b-fp16", "meta-llama/Meta-Llama-3-70B"),
        ("axolotl-ai-co/gpt-oss-120b-dequantized", "axolotl-ai-co/gpt-oss-120b-dequantized", "gpt-oss-120b"),
    ],
)
def test_ids_as_people_write_them(written, loaded, same_as):
    model = load_model(written)
    assert hub_id_of(model) == loaded
    assert replace(model, name="", hub_id="") == replace(load_model(same_as), name="", hub_id="")


@pytest.mark.parametrize(
    "hub_id",
    [
        "someone/Qwen3-8B",
        "Qwen/Qwen3-8B-pruned",
        "Qwen/Qwen3-9B",
        "nvidia/Llama-3.1-Minitron-4B-Width-Base",
        "Qwen/Qwen2.5-72B-Instruct-AWQ",
    ],
)
def test_an_uncertain_id_says_where_its_config_is(hub_id):
    with pytest.raises(InputError, match=f"https://huggingface.co/{hub_id}/resolve/main/config.json"):
        load_model(hub_id)


@pytest.mark.parametrize("written", ["Qwen/Qwn3-8B", "someone/Qwen3-8B"])
def test_a_slip_or_a_namesake_is_pointed_to_the_known_id(written):
    with pytest.raises(InputError, match="or write Qwen/Qwen3-8B if"):
        load_model(written)


def test_a_folder_wins_over_an_id(tmp_path):
    (tmp_path / "Qwen/Qwen3-8B").mkdir(parents=True)
    (tmp_path / "Qwen/Qwen3-8B/config.json").write_text(json.dumps(shape_of(MODELS["gemma-7b"])))
    assert load_model("Qwen/Qwen3-8B", tmp_path) == MODELS["gemma-7b"]


@pytest.mark.parametrize("key", MODELS)
def test_a_preset_knows_its_id(key):
    named = load_model(hub_id_of(MODELS[key]))
    assert replace(named, name=MODELS[key].name, hub_id="") == MODELS[key]


def test_an_edited_shape_no_longer_loads_from_its_id():
    shape = shape_of(load_model("Qwen/Qwen3-8B")) | {"layers": 4}
    assert hub_id_of(load_model(shape)) == ""
    assert hub_id_of(load_model(shape | {"hub_id": "me/small"})) == "me/small"
    with pytest.raises(InputError, match="must be an id"):
        load_model(shape | {"hub_id": "me/small\nother: 1"})


@pytest.mark.parametrize(
    ("path", "hub_id"),
    [
        ("/data/models/Qwen2.5-7B-Instruct/", "Qwen/Qwen2.5-7B-Instruct"),
        ("/mnt/Qwen/Qwen2___5-7B", "Qwen/Qwen2.5-7B"),
        ("~/.cache/huggingface/hub/models--Qwen--Qwen3-8B/snapshots/9c92", "Qwen/Qwen3-8B"),
        ("/runs/Qwen3-8B-sft", ""),
    ],
)
def test_a_folder_that_is_named_after_a_model(path, hub_id):
    assert hub_id_in(path) == hub_id


def test_a_quantized_copy_trains_only_as_qloras_base():
    job = JOB | {"model": "unsloth/Llama-3.2-1B-bnb-4bit"}
    assert load_job(job | {"finetune": "lora"}).finetune.method == "qlora"
    with pytest.raises(InputError, match="stored in 4 bits"):
        load_job(job)


def test_the_chapter_starts_without_the_ids_and_the_cards():
    code = training_code()
    for path in ("shardwise/catalog/hub/models.toml", "shardwise/catalog/hardware/cards/t4.json"):
        assert path in code.late
        assert path not in code.start


def test_a_copy_that_is_only_partly_quantized_is_refused():
    with pytest.raises(InputError, match="Name unsloth/Qwen3-8B, and set finetune"):
        load_model("unsloth/Qwen3-8B-unsloth-bnb-4bit")
