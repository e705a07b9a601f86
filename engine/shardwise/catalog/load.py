"""A model from whatever names one: a preset, a Hub id, a file, a shape or a Hugging Face config."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from shardwise.catalog.huggingface import model_from_config
from shardwise.catalog.model import Model
from shardwise.catalog.model_presets import MODELS, model_preset
from shardwise.catalog.shape import model_from_shape, shape_of
from shardwise.errors import InputError
from shardwise.inputs.documents import described, read_document


def _from_mapping(mapping: Mapping[str, Any]) -> Model:
    is_config = any(key in mapping for key in ("model_type", "architectures", "text_config"))
    is_shape = any(key in mapping for key in ("layers", "hidden", "ffn", "heads", "kv_heads", "vocab"))
    return model_from_shape(mapping) if is_shape and not is_config else model_from_config(mapping)


def _named(text: str, path: Path) -> Model:
    """For a name that is no preset's, and under which no file exists."""
    # The table of ids is late code in the browser, and a command that names a preset need not read it.
    from shardwise.catalog.hub import hub_model, unknown_id

    if model := hub_model(text):
        return model
    if error := unknown_id(text):
        raise error
    is_path = "/" in text or path.suffix in (".json", ".toml")
    return _from_mapping(read_document(path)) if is_path else model_preset(text)


def load_model(spec: object, base_dir: str | os.PathLike[str] | None = None) -> Model:
    """A preset's name wins over a file, and a file over a Hub id. Relative paths start from `base_dir`."""
    if isinstance(spec, Model):
        return spec
    if isinstance(spec, Mapping):
        return _from_mapping(spec)
    if not isinstance(spec, str | os.PathLike):
        raise InputError(f"model must be a preset, a path or a shape, not {described(spec)}")
    text = os.fspath(spec)
    if isinstance(spec, str) and text.strip().lower() in MODELS:
        return model_preset(text)
    path = Path.home() / text[2:] if text.startswith("~/") else Path(base_dir or "", text)
    if text and os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name too long)
        path /= "config.json"
    elif not (text and os.path.lexists(path)):
        return _named(text, path)
    return _from_mapping(read_document(path))


def model_spec(model: Model) -> str | dict[str, Any]:
    """The shortest spec that `load_model` turns back into this model: a preset, a Hub id or a shape."""
    if model.hub_id:
        from shardwise.catalog.hub import hub_model

        return model.hub_id if hub_model(model.hub_id) == model else shape_of(model)
    return next((key for key, preset in MODELS.items() if preset == model), None) or shape_of(model)
