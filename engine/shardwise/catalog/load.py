"""A model from whatever names one: a preset, a file, a shape or a Hugging Face config."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from shardwise.catalog.huggingface import model_from_config
from shardwise.catalog.model import Model
from shardwise.catalog.model_presets import MODELS, model_preset
from shardwise.catalog.shape import model_from_shape
from shardwise.errors import InputError, quoted
from shardwise.inputs.documents import described, read_document


def _from_mapping(mapping: Mapping[str, Any]) -> Model:
    is_config = any(key in mapping for key in ("model_type", "architectures", "text_config"))
    is_shape = any(key in mapping for key in ("layers", "hidden", "ffn", "heads", "kv_heads", "vocab"))
    return model_from_shape(mapping) if is_shape and not is_config else model_from_config(mapping)


def load_model(spec: object, base_dir: str | os.PathLike[str] | None = None) -> Model:
    """A preset's name wins over a file of that name. Relative paths start from `base_dir`."""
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
    elif not (text and os.path.lexists(path)) and "/" not in text and path.suffix not in (".json", ".toml"):
        return model_preset(text)
    elif not os.path.lexists(path) and re.fullmatch(r"[\w-][\w.-]*/[\w.-]+(?<!\.json)(?<!\.toml)", text):
        raise InputError(
            f"{quoted(text, 80)} does not exist; for a model on the Hub, download its config.json"
        )
    return _from_mapping(read_document(path))
