"""Published config.json files belong to their authors, so these run only beside a copy of them."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from shardwise.catalog.load import load_model
from shardwise.catalog.model_presets import MODELS
from shardwise.catalog.parameters import total_params
from shardwise.errors import InputError

FOLDER = Path(__file__).parents[3] / "shared/data/configs"
INDEX = json.loads((FOLDER / "index.json").read_text()) if FOLDER.is_dir() else []
pytestmark = pytest.mark.skipif(not INDEX, reason="the published configs are not here")

# Where the published total is missing or covers more than the language model.
LANGUAGE_MODEL = {
    "gemma-3-27b.json": 27_009_346_304,  # as recorded from transformers
    "gpt2.json": 124_439_808,
    "falcon-40b.json": 41_303_293_952,
    "mpt-7b.json": 32 * (12 * 4096**2 + 2 * 4096) + 50432 * 4096 + 4096,
    "pythia-70m.json": 6 * (12 * 512**2 + 13 * 512) + 2 * 50304 * 512 + 2 * 512,
}
PRESETS = {
    "llama-3-8b": "llama-3.1-8b",
    "llama-3-70b": "llama-3.1-70b",
    "llama-3-405b": "llama-3.1-405b",
    "qwen3-235b": "qwen3-235b-a22b",
    **{name: name for name in MODELS if (FOLDER / f"{name}.json").exists()},
}


@pytest.mark.parametrize("entry", INDEX, ids=[entry["file"] for entry in INDEX])
def test_each_config_does_as_its_index_says(entry):
    if entry["file"] == "nemotron-h-56b.json":  # the index is older than hybrids' blocks
        assert total_params(load_model(FOLDER / entry["file"])) == pytest.approx(56e9, rel=0.01)
        return
    if entry["expect"] == "refuse":
        with pytest.raises(InputError, match=r"encoder|state-space|adapter"):
            load_model(FOLDER / entry["file"])
        return
    model = load_model(FOLDER / entry["file"])
    assert not model.not_understood
    if entry["file"] in LANGUAGE_MODEL:
        assert total_params(model) == LANGUAGE_MODEL[entry["file"]]
    else:
        # An inexact total is rounded, or includes a vision tower or a prediction layer.
        assert total_params(model) == pytest.approx(
            entry["total_params"], rel=1e-6 if entry["exact"] else 0.02
        )
    assert any("priced" in warning for warning in model.warnings) or entry["expect"] == "accept"


@pytest.mark.parametrize("preset", PRESETS)
def test_presets_are_what_the_published_configs_import_as(preset):
    imported = load_model(FOLDER / f"{PRESETS[preset]}.json")
    assert replace(imported, name=MODELS[preset].name) == MODELS[preset]
