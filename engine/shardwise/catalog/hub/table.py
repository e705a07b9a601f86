"""Reads models.toml, which says how its entries are written."""

import tomllib
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from shardwise.catalog.citation import Citation
from shardwise.catalog.huggingface import model_from_config
from shardwise.catalog.model import Model
from shardwise.catalog.model_presets import MODELS

_TABLE: dict[str, dict[str, Any]] = tomllib.loads(Path(__file__).with_name("models.toml").read_text("utf-8"))
_SIZES = (
    "num_hidden_layers", "hidden_size", "intermediate_size", "num_attention_heads", "num_key_value_heads",
    "head_dim", "vocab_size",
)  # fmt: skip
_NOT_CONFIG = ("like", "twins", "sizes", "published", "source", "preset", "padded_by", "outer")

# The entry that describes each id. A name without a slash only holds what several entries share.
ENTRY_OF = {
    hub_id: name
    for name, entry in _TABLE.items()
    if "/" in name
    for hub_id in (name, *entry.get("twins", ()))
}
HUB_IDS = tuple(ENTRY_OF)
PRESET_IDS = {entry["preset"]: name for name, entry in _TABLE.items() if "preset" in entry}


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: _merged(base.get(key, {}), value) if isinstance(value, dict) else value
        for key, value in changes.items()
    }


def entry_named(name: str) -> dict[str, Any]:
    entry = _TABLE[name]
    return _merged(entry_named(entry["like"]), entry) if "like" in entry else entry


def config_of(name: str) -> dict[str, Any]:
    """The keys of its config.json that shape the model."""
    entry = entry_named(name)
    text = dict(zip(_SIZES, entry["sizes"], strict=True))
    text |= {key: value for key, value in entry.items() if key not in _NOT_CONFIG}
    if "outer" not in entry:
        return text
    outer: dict[str, Any] = entry["outer"]
    return outer | {"text_config": text, "tie_word_embeddings": text["tie_word_embeddings"]}


@cache
def listed_model(name: str) -> Model:
    entry = entry_named(name)
    if "preset" in entry:
        return MODELS[entry["preset"]]
    model = model_from_config(config_of(name))
    return replace(model, published_params=entry.get("published"), source=Citation(entry["source"]))
