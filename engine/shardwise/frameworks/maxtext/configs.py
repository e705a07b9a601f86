"""The values in MaxText's own configs, as tools/conformance/maxtext/facts.py lists them."""

import json
from functools import cache
from pathlib import Path
from typing import Any

Config = dict[str, Any]

# A model's file is the same model's if it agrees on those of these that it sets.
_SIZES = (
    "base_num_decoder_layers", "base_emb_dim", "base_mlp_dim", "base_num_query_heads", "base_num_kv_heads",
    "num_experts", "num_experts_per_tok", "base_moe_mlp_dim", "first_num_dense_layers", "q_lora_rank",
)  # fmt: skip
_VOCAB_PADDING = 128  # rows by which its files and a checkpoint may differ


@cache
def _loaded(name: str) -> dict[str, Any]:
    loaded: dict[str, Any] = json.loads(Path(__file__).with_name(name).read_bytes())
    return loaded


def model_files() -> dict[str, Config]:
    """The values in each model's file, by its `model_name`."""
    return _loaded("models.json")


def weighty_defaults() -> Config:
    """Every key that can change a step's memory or time, with its default."""
    defaults: Config = _loaded("configs.json")["weighty"]
    return defaults


@cache
def harmless_keys() -> frozenset[str]:
    return frozenset(_loaded("configs.json")["harmless"])


def is_key(name: str) -> bool:
    return name in harmless_keys() or name in weighty_defaults()


def compiles_for(topology: str) -> bool:
    return topology in _loaded("configs.json")["topologies"]


def name_of(settings: Config, blocks: tuple[str, ...]) -> str | None:
    """The shortest `model_name` of a model with these sizes, and one of these decoder blocks."""
    same = (
        name
        for name, file in model_files().items()
        if file.get("decoder_block") in blocks
        and all(file[key] == settings.get(key, 0) for key in _SIZES if key in file)
        and file.get("use_indexer", False) == settings.get("use_indexer", False)
        and abs(file["vocab_size"] - settings["vocab_size"]) <= _VOCAB_PADDING
    )
    return min(same, key=len, default=None)


def contested(settings: Config) -> Config:
    """The settings that the file of their `model_name` would change, since it is merged over an export."""
    file = model_files().get(settings.get("model_name", ""), {})
    return {key: value for key, value in settings.items() if file.get(key, value) != value}
