"""Between presets and variables: the values that a preset supplies, and the model that values describe."""

import json
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from shardwise.catalog.hardware_presets import HARDWARE_NAMES, book_hardware
from shardwise.catalog.model import Model
from shardwise.catalog.model_presets import MODELS
from shardwise.catalog.parameters import active_params, total_params
from shardwise.catalog.shape import model_from_shape, shape_of
from shardwise.chapter.rooflines.limits import split_limits
from shardwise.chapter.variables import SUPPLIED_BY
from shardwise.explorable.subject import Preset
from shardwise.inputs.documents import parse_document
from shardwise.parallel.torus import divisors


class Sizes(NamedTuple):
    """A model in the chapter's symbols: E and k count shared experts, and F is one expert's width."""

    D: int
    F: int
    L: int
    E: int
    k: int
    shared: int


def sizes_of(model: Model) -> Sizes:
    if not model.is_moe:
        return Sizes(model.hidden, model.ffn, model.layers, 1, 1, 0)
    shared = model.shared_experts
    return Sizes(
        model.hidden, model.expert_ffn, model.layers, model.experts + shared, model.top_k + shared, shared
    )


def model_setting(model: Model) -> str:
    """The value of the `model` variable: a preset's key, or else the whole shape as JSON."""
    for key, preset in MODELS.items():
        if preset == model:
            return key
    return json.dumps(shape_of(model), separators=(",", ":"), ensure_ascii=False)


@lru_cache(maxsize=32)
def model_named(setting: str) -> Model:
    if "/" in setting and not setting.lstrip().startswith("{"):
        # Only the planner's page takes a Hub id, and their table is late code.
        from shardwise.catalog.load import load_model

        return load_model(setting)
    return MODELS.get(setting) or model_from_shape(parse_document(setting, "model"))


@lru_cache(maxsize=256)
def _model_size(setting: str, name: str) -> float:
    size: int = getattr(sizes_of(model_named(setting)), name)
    return size


@lru_cache(maxsize=256)
def _hardware_figure(key: str, name: str) -> float:
    figure: float = getattr(book_hardware(key), name)
    return figure


def _read_shape(text: str) -> str | None:
    return model_setting(model_named(text)) if text.lstrip().startswith("{") else None


PRESETS = {
    "model": Preset(SUPPLIED_BY["model"], _model_size, lambda key: model_named(key).name, _read_shape),
    "hardware": Preset(SUPPLIED_BY["hardware"], _hardware_figure, lambda key: HARDWARE_NAMES[key]),
}


class Resized(NamedTuple):
    model: Model
    params: int
    active_params: int
    tp_degrees: tuple[int, ...]


@lru_cache(maxsize=32)
def resized(setting: str, sizes: Sizes) -> Resized:
    """The model with the reader's sizes. Heads, vocabulary and the mix of layer kinds stay the preset's."""
    model = model_named(setting)
    if sizes != sizes_of(model):
        moe = sizes.E > 1
        model = replace(
            model,
            name=f"{model.name} (custom)",
            hidden=sizes.D,
            layers=sizes.L,
            ffn=model.ffn if moe and model.is_moe else sizes.F,
            experts=sizes.E - sizes.shared if moe else 0,
            top_k=sizes.k - sizes.shared if moe else 0,
            shared_experts=sizes.shared,
            expert_ffn=sizes.F if moe else 0,
            expert_latent=model.expert_latent if moe else 0,
            dense_layers=min(model.dense_layers, sizes.L - 1) if moe else 0,
            sliding_layers=round(model.sliding_layers * sizes.L / model.layers),
            published_params=None,
        )
    degrees = (tp for tp in divisors(model.heads) if all(one.allows(tp, 1) for one in split_limits(model)))
    return Resized(model, total_params(model), active_params(model), tuple(degrees))
