"""A model as plain data: the `model` object of a job or a link."""

import re
from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass, replace
from typing import Any

from shardwise.catalog import hyperparameters, parts
from shardwise.catalog.approximations import approximations, doubt
from shardwise.catalog.model import HUB_ID, Model, settled
from shardwise.catalog.shape_checks import MAX_LAYERS, check_shape
from shardwise.errors import InputError, WrongValueError, unknown_name
from shardwise.inputs.documents import described, flag, plain_text
from shardwise.inputs.numbers import real_number, whole_number

_PARTS: dict[str, type] = {
    "mla": parts.LatentAttention,
    "linear": parts.LinearAttention,
    "sparse": parts.SparseAttention,
    "low_rank": parts.LowRankAttention,
    "mamba": parts.Mamba,
    "gated_linear": parts.GatedLinearAttention,
    "layer_embedding": parts.LayerEmbedding,
    "rope": hyperparameters.Rope,
    "sliding_rope": hyperparameters.Rope,
    "norm": hyperparameters.Norm,
    "activation": hyperparameters.Activation,
    "scales": hyperparameters.Scales,
    "router": hyperparameters.Router,
}
_MAIN_KEYS = (
    *(
        "name",
        "layers",
        "hidden",
        "ffn",
        "heads",
        "kv_heads",
        "head_dim",
        "vocab",
        "gated",
        "tied_embeddings",
    ),
    *("experts", "top_k", "shared_experts", "expert_ffn", "dense_layers", "sliding_window", "sliding_layers"),
)
_DEFAULT_NAME = "Custom model"
_MAY_BE_ZERO = {"q_lora_rank", "qk_nope_head_dim", "qk_rope_head_dim"}
_NEVER_ZERO = {"loops", "groups", "chunk", "residual_streams", "top_groups", "share", "factor", "scale"}
_NEVER_ZERO |= {"low_freq_factor", "high_freq_factor", "beta_fast", "beta_slow"}
_NEVER_ZERO |= {"embedding", "residual", "logits"}
_MOST = {
    "layers": MAX_LAYERS,
    "loops": 64,
    "ngram_rows": 2**32,
    "tower_params": 2**40,
    "heads": 2**14,
    "kv_heads": 2**14,
    "head_dim": 2**16,
    "hidden": 2**20,
    "experts": 2**20,
    "layer_norms": 16,
    "outer_norms": 16,
    "residual_streams": 64,
    "base": 10**15,
    "share": 1,
    "eps": 1,
}
_MOST_OTHERWISE = 2**24
# What travels with a model without changing it, and the most characters in each entry.
_NOTES = {"not_understood": 60, "warnings": 600}
_TEXTS = _NOTES | {"extras": 80}
_MOST_NOTES = 24


def _texts(value: object, name: str) -> tuple[str, ...]:
    if not isinstance(value, list | tuple) or not all(isinstance(text, str) for text in value):
        raise WrongValueError(f"model.{name} must be a list of texts", described(value))
    texts = (plain_text(text, _TEXTS[name]).lstrip("-+ ") for text in value[:_MOST_NOTES])
    # Exports repeat these in comments, and lists, so they keep no bullet, and nothing that joins commands.
    if name == "not_understood":
        return tuple(re.sub(r"[^\w.…-]", "_", text) for text in texts if text)
    return tuple(re.sub(r"[|&<>]", "_", text).replace(";", ",") for text in texts if text)


def _value(value: object, kind: object, name: str, key: str, least: int) -> object:
    if name in _TEXTS:
        return _texts(value, name)
    if kind is bool:
        return flag(value, key)
    if name in _PARTS:
        return _PARTS[name](**_complete(_PARTS[name], _read(_PARTS[name], value, key), key))
    if kind is str:
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            raise WrongValueError(f"{key} must be text", described(value))
        text = value if isinstance(value, str) else described(value).strip("“”")
        if name == "name":
            return plain_text(text)
        if name == "hub_id":
            if text and not re.fullmatch(HUB_ID, text):
                raise WrongValueError(f"{key} must be an id such as Qwen/Qwen3-8B", described(value))
            return text
        return text.strip().upper() if name.endswith("_pattern") else text.strip().lower()
    most = _MOST.get(name, _MOST_OTHERWISE)
    if kind is float:
        real = real_number(value, key)
        if not 0 <= real <= most or (least and not real):
            lowest = "above 0 and at most" if least else "from 0 to"
            raise WrongValueError(f"{key} must be {lowest} {most:,}", described(value))
        return real
    number = whole_number(value, key)
    if not least <= number <= most:
        raise WrongValueError(f"{key} must be from {least} to {most:,}", described(value))
    return number


def _read(part: type, mapping: object, where: str) -> dict[str, Any]:
    """The keys that are given, each checked on its own. A null counts as not given."""
    if not isinstance(mapping, Mapping):
        raise WrongValueError(f"{where} must be an object of keys and values", described(mapping))
    known = {field.name: field for field in fields(part) if field.compare or field.name in _NOTES}
    values = {}
    for name, value in mapping.items():
        if name not in known:
            raise unknown_name(f"{where} key", str(name), known)
        if value is not None:
            least = int((known[name].default is MISSING and name not in _MAY_BE_ZERO) or name in _NEVER_ZERO)
            values[name] = _value(value, known[name].type, name, f"{where}.{name}", least)
    return values


def _complete(part: type, values: dict[str, Any], where: str) -> dict[str, Any]:
    missing = [field.name for field in fields(part) if field.default is MISSING and field.name not in values]
    if missing:
        raise InputError(f"{where} needs {', '.join(missing)}")
    return values


def _implied(values: Mapping[str, Any]) -> dict[str, Any]:
    """The defaults that follow from other keys."""
    implied: dict[str, Any] = {"name": _DEFAULT_NAME, "kv_heads": values["heads"]}
    if values.get("mla"):
        implied["head_dim"] = values["mla"].v_head_dim
    elif values["hidden"] % values["heads"] == 0:
        implied["head_dim"] = values["hidden"] // values["heads"]
    if values.get("experts"):
        implied["expert_ffn"] = values["ffn"]
    if values.get("rope"):
        implied["position_embedding"] = "rope"
    if values.get("sliding_window"):
        implied["sliding_layers"] = values["layers"]
    return implied


def model_from_shape(mapping: Mapping[str, Any]) -> Model:
    """The model that a shape describes. docs/reference.md lists the keys."""
    values = _read(Model, mapping, "model")
    if not values.get("name"):
        values.pop("name", None)
    if values.get("experts") and values.get("expert_ffn") and not values.get("dense_layers"):
        values.setdefault("ffn", values["expert_ffn"])
    if missing := [key for key in ("layers", "hidden", "ffn", "heads", "vocab") if key not in values]:
        raise InputError(f"model needs {', '.join(missing)}")
    values = _implied(values) | values
    if "head_dim" not in values:
        raise InputError(f"model needs head_dim: {values['heads']} heads do not divide {values['hidden']:,}")
    if values.get("experts") and "top_k" not in values:
        raise InputError("model needs top_k, the number of routed experts that a token visits")
    model = Model(**values)
    check_shape(model)
    warnings = dict.fromkeys((doubt(model), *model.warnings, *approximations(model)))
    return replace(settled(model), warnings=tuple(filter(None, warnings)))


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return _beyond_defaults(value, {})
    return list(value) if isinstance(value, tuple) else value


def _beyond_defaults(part: Any, implied: Mapping[str, Any]) -> dict[str, Any]:
    values = {field: getattr(part, field.name) for field in fields(part) if field.compare}
    return {
        field.name: _plain(value)
        for field, value in values.items()
        if value != implied.get(field.name, field.default)
    }


def _notes(model: Model, key: str) -> dict[str, Any]:
    """Without the sentences that the shape itself brings back."""
    implied = (doubt(model), *approximations(model))
    notes = [note for note in getattr(model, key) if note not in implied]
    return {key: notes} if notes else {}


def shape_of(model: Model) -> dict[str, Any]:
    """The shortest shape that gives this model back, ready for JSON or TOML."""
    model = settled(model)
    return (
        _notes(model, "not_understood")
        | _beyond_defaults(model, _implied(vars(model)))
        | _notes(model, "warnings")
    )


def explicit_shape_of(model: Model) -> dict[str, Any]:
    """The same shape with its main keys always stated, for a script that does not know the defaults."""
    values = vars(settled(model))
    return _notes(model, "not_understood") | {key: values[key] for key in _MAIN_KEYS} | shape_of(model)
