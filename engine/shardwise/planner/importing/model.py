"""The job's model, from the sizes that the settings give and from a config.json."""

from dataclasses import replace
from typing import Any

from shardwise.catalog.layers import attention_kinds
from shardwise.catalog.load import load_model, model_spec
from shardwise.catalog.model import HYPERPARAMETERS, Model
from shardwise.catalog.model_presets import MODELS
from shardwise.catalog.shape import model_from_shape, shape_of
from shardwise.catalog.usual import completed, without_hyperparameters
from shardwise.errors import InputError, WrongValueError
from shardwise.frameworks.common.read.findings import ANSWER, Findings
from shardwise.inputs.settings import Source

_NEEDED = ("layers", "hidden", "ffn", "heads", "vocab")


def _comparable(model: Model) -> Model:
    """Without what settings spell in more than one way, or not at all."""
    return replace(
        without_hyperparameters(model),
        name="",
        hub_id="",
        tower_params=0,
        ffn=model.ffn if model.dense_layers or not model.is_moe else 0,
        shared_experts=0,
        shared_ffn=model.shared_width,
        attention_pattern=attention_kinds(model),
        router_bias=False,
    )


def _computed(model: Model) -> Model:
    """As an export would write it, and without the choices that only reorder or shift the weights."""
    model = completed(model)
    return replace(
        model,
        rope=model.rope and replace(model.rope, interleaved=False),
        sliding_rope=model.sliding_rope and replace(model.sliding_rope, interleaved=False),
        norm=model.norm and replace(model.norm, zero_centered=False),
    )


def _preset_or_shape(model: Model) -> Any:
    """A preset's key, unless the settings state another size or another hyperparameter. Those stand."""
    comparable = _comparable(model)
    key = next((key for key, preset in MODELS.items() if _comparable(preset) == comparable), None)
    if not key:
        return shape_of(model)
    ours, theirs = _computed(MODELS[key]), _computed(model)
    if all(getattr(ours, name) == getattr(theirs, name) for name in HYPERPARAMETERS if getattr(model, name)):
        return key
    return shape_of(replace(MODELS[key], **{name: getattr(model, name) for name in HYPERPARAMETERS}))


def _fits(config: Model, shape: dict[str, Any]) -> bool:
    """Settings may pad the vocabulary."""
    return all(
        shape.get(key) in (None, getattr(config, key)) for key in ("layers", "hidden", "heads", "experts")
    )


def _vocabulary_hints(shape: dict[str, Any]) -> list[str]:
    """A tokenizer's file often holds the only size that is missing."""
    if "vocab" in shape or any(key not in shape for key in _NEEDED if key != "vocab"):
        return []
    sizes = [key for key in shape if key not in HYPERPARAMETERS]
    of_its_kind = [one for one in MODELS.values() if one.is_moe == (shape.get("experts", 0) > 1)]
    alike = [one for one in of_its_kind if all(getattr(one, key, None) == shape[key] for key in sizes)]
    return [f"Its other sizes are those of {one.name}, whose vocabulary is {one.vocab:,}." for one in alike]


def _stated(found: Findings, *, answered: bool) -> dict[str, Any]:
    return {
        key.removeprefix("model."): value
        for key, value in found.values.items()
        if key.startswith("model.") and (found.sources[key] is ANSWER) == answered
    }


def _take_whole(found: Findings, model: Model, source: Source) -> None:
    found.unknown = [key for key in found.unknown if not key.startswith("model")]
    for key in _stated(found, answered=False):
        del found.values[f"model.{key}"], found.sources[f"model.{key}"]
    found.values["model"], found.sources["model"] = model_spec(model), source


def settle_model(
    found: Findings, chosen: tuple[Model, Source] | None, config: tuple[Model, Source] | None
) -> Any:
    """A preset's name or a shape, which may lack sizes. `chosen` is a job file's or the user's, and wins."""
    shape = found.values.get("model", {}) | _stated(found, answered=False)
    if config and not chosen and not _fits(config[0], shape):
        found.notes.append(
            f"{config[1].file} describes another model than the settings do, and was passed over."
        )
    elif whole := chosen or config:
        _take_whole(found, *whole)
        if not _stated(found, answered=True):
            return found.values["model"]
        shape = shape_of(whole[0])
    shape |= _stated(found, answered=True)
    if not shape or "model" in found.unknown:
        found.unknown = [*(key for key in found.unknown if not key.startswith("model.")), "model"]
        return None
    for key in _NEEDED:
        if key not in shape:
            found.ask(f"model.{key}")
    if any(key.startswith("model.") for key in found.unknown):
        found.notes += _vocabulary_hints(shape)
        return shape
    try:
        model = model_from_shape(shape)
    except InputError as error:
        if _stated(found, answered=True):
            raise
        found.unknown.append("model")
        cause = error.rule if isinstance(error, WrongValueError) else error
        found.notes.append(f"The settings make no model: {cause}.")
        return None
    found.sources.setdefault("model", found.sources.get("model.layers", ANSWER))
    return _preset_or_shape(model)


def model_in(spec: object, folder: str) -> Model | None:
    """A job file's model. None if it names a file that is not at hand, as in a browser."""
    try:
        return load_model(spec, folder)
    except InputError:
        if isinstance(spec, str) and ("/" in spec or spec.endswith((".json", ".toml"))):
            return None
        raise
