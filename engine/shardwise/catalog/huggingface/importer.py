"""From a config to a model: find the language model and its family, read the shape, say what was assumed."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from shardwise.catalog.extras import UNEVEN_LAYERS
from shardwise.catalog.huggingface.guesses import guess_the_rest
from shardwise.catalog.huggingface.hyperparameters.families import CONVENTIONS
from shardwise.catalog.huggingface.hyperparameters.usual_keys import add_hyperparameters
from shardwise.catalog.huggingface.keys import Keys
from shardwise.catalog.huggingface.refusals import architecture_of, refuse_other_kinds
from shardwise.catalog.huggingface.shape.attention import attention_shape, sliding_marks
from shardwise.catalog.huggingface.shape.experts import expert_shape, moe_marks
from shardwise.catalog.huggingface.shape.families import FAMILIES, UNKNOWN
from shardwise.catalog.huggingface.shape.family import NOTABLE, Family
from shardwise.catalog.huggingface.towers import Towers, towers_of
from shardwise.catalog.huggingface.unread import unread_keys
from shardwise.catalog.layers import layer_stack
from shardwise.catalog.model import Model
from shardwise.catalog.parameters import total_params
from shardwise.catalog.shape import model_from_shape
from shardwise.errors import InputError, quoted
from shardwise.inputs.documents import plain_text
from shardwise.notation import count

_NESTS = ("thinker_config", "text_config", "llm_config", "language_config")
_CORE = ("hidden_size", "num_hidden_layers", "num_attention_heads")
# Keys that turn on a whole mechanism. A known family that has no default for one lacks the mechanism.
_MECHANISMS = ("num_experts", "kv_lora_rank", "o_lora_rank", "index_topk", "full_attention_interval")
_BY_CLASS_NAME = {name.replace("_", ""): name for name in FAMILIES}


def _identify(config: Mapping[str, Any]) -> tuple[str, str, list[str]]:
    """The type as the config names it, the name of its family or its class's, and any doubt about that."""
    model_type = Keys(config, {}).text("model_type")[:200]
    stem = re.sub(r"(For[A-Z]\w*|LMHeadModel|Model)$", "", architecture_of(config)).lower().replace("_", "")
    name = re.sub(r"_text(_model)?$", "", model_type)
    # Two names each cover two architectures.
    if name == "ernie" and "rms_norm_eps" in config:
        name = "ernie4_5_moe" if config.get("moe_num_experts") else "ernie4_5"
    if name == "bailing_hybrid" and (
        stem == "bailingmoev25"
        or ("group_norm_size" in config and not any("kda" in str(key) for key in config))
    ):
        name = "bailing_moe_v2_5"
    if name in FAMILIES or stem not in _BY_CLASS_NAME:
        return model_type or stem, name, []
    name = _BY_CLASS_NAME[stem]
    doubt = f"The family {quoted(model_type)} is unknown. Assumed from its class: the structure of “{name}”."
    return model_type or name, name, [doubt] if model_type else []


def _language_model(config: Mapping[str, Any]) -> Mapping[str, Any]:
    """The innermost text config. It inherits the type and the tying where it has none of its own."""
    for nest in _NESTS:
        inner = config.get(nest)
        if isinstance(inner, Mapping) and inner:
            inherited = {key: config[key] for key in ("model_type", "tie_word_embeddings") if key in config}
            overriding = {key: config[key] for key in ("is_encoder_decoder",) if config.get(key)}
            config = {**inherited, **inner, **overriding}
    return config


def _require_core(keys: Keys) -> None:
    missing = [name for name in _CORE if not keys.states(name)]
    if len(missing) == len(_CORE):
        raise InputError(f"this is not the config of a language model: it has none of {', '.join(_CORE)}")
    if missing:
        raise InputError(f"the config needs {' and '.join(missing)}")


def _ignore_foreign_keys(keys: Keys) -> None:
    for name in _MECHANISMS:
        if name not in keys.defaults:
            spelling, value = keys.find(name)
            keys.ignored.add(name)
            if value and value not in (1, "1", "0"):
                keys.not_understood.append(spelling)
                keys.warnings.append(f"{spelling} is ignored, since this family does not read it.")


def _shape(keys: Keys, family: Family) -> dict[str, Any]:
    layers, hidden = keys.layers(), keys.size("hidden_size")
    ffn = keys.count("intermediate_size", least=1) or keys.count("moe_intermediate_size") or 4 * hidden
    shape: dict[str, Any] = {"layers": layers, "hidden": hidden, "ffn": ffn, "vocab": keys.size("vocab_size")}
    shape["tied_embeddings"] = keys.flag("tie_word_embeddings")
    shape |= attention_shape(keys, layers, hidden, family.sliding) | expert_shape(keys, layers, ffn)
    shape |= family.traits
    for switch, traits in family.switches.items():
        if keys.flag(switch):
            shape |= traits
    if family.correction:
        family.correction(keys, shape)
    return shape


def _is_uneven(keys: Keys, family: Family, model: Model) -> bool:
    """A shape only counts its sliding and its dense layers. Gemma's blocks place their windows themselves."""
    kinds = [layer.kind for layer in layer_stack(model)]
    if model.interleaved and moe_marks(keys, model.layers) != [kind.moe for kind in kinds if kind.mlp]:
        return True
    marks = (
        sliding_marks(keys, model.layers, family.sliding) if 0 < model.sliding_layers < model.layers else []
    )
    return any(marks) and marks != [kind.sliding for kind in kinds]


def _left_out(outer: Mapping[str, Any], keys: Keys, towers: Towers) -> list[str]:
    notes = []
    is_multimodal = keys.config is not outer or "vision_config" in outer or "audio_processor" in outer
    if towers.params and not towers.is_exact:
        notes.append("Its towers are of a kind that is not known, and are counted as ordinary encoders.")
    elif is_multimodal and not towers.is_exact:
        notes.append(
            "Only the language model is counted, since the config gives no sizes of a vision or audio tower. "
            "A shape can state them as tower_params."
        )
    if keys.count("num_nextn_predict_layers"):
        notes.append("Multi-token prediction layers are not counted, although a checkpoint may hold them.")
    if re.search(r"For\w*(Classification|QuestionAnswering|Reward)", architecture_of(outer)):
        notes.append("It is counted with a language-model head in place of its task head.")
    if defaulted := [f"{name} {keys.defaulted[name]:,}" for name in NOTABLE if name in keys.defaulted]:
        notes.append(f"The config leaves these to the family's defaults: {', '.join(defaulted)}.")
    return notes


def _name(config: Mapping[str, Any], model_type: str, model: Model) -> str:
    """The repository's name, without the folders of whoever saved the file; or else the family and size."""
    path = config.get("_name_or_path")
    last = re.split(r"[/\\]", path.rstrip("/\\. "))[-1] if isinstance(path, str) and "://" not in path else ""
    # Anything but a plain name may be part of an address, and hold a credential.
    stated = plain_text(last) if re.fullmatch(r"[\w.+\s-]+", plain_text(last, len(last))) else ""
    return stated or plain_text(
        f"{plain_text(model_type, 40) or 'Custom model'} {count(total_params(model))}"
    )


def model_from_config(config: Mapping[str, Any]) -> Model:
    """The language model of a Hugging Face config.json, with warnings for whatever is assumed."""
    inner = _language_model(config)
    model_type, name, doubts = _identify(inner)
    family = FAMILIES.get(name)
    refuse_other_kinds(inner, model_type, family)
    keys = Keys(inner, (family or UNKNOWN).defaults)
    if family and family.translation:
        keys.translated = family.translation(keys)
    if family and family.is_hybrid:  # one with attention in every layer may still list its Mamba's sizes
        keys.asked.update(key for key in inner if str(key).startswith("mamba_"))
    # A nested config is saved without the values that equal its defaults; a whole one never is.
    if inner is config or not family:
        _require_core(keys)
    if family:
        _ignore_foreign_keys(keys)
    shape = _shape(keys, family or UNKNOWN)
    towers = towers_of(config, shape["hidden"])
    shape["tower_params"] = towers.params
    left_out = _left_out(config, keys, towers)
    if not family:
        guess_the_rest(keys, shape, model_type)
    unread = unread_keys(keys, shape, known=family is not None and not doubts)
    shape["not_understood"] = sorted({*keys.not_understood, *unread})
    add_hyperparameters(inner, CONVENTIONS.get(name), shape)
    model = model_from_shape(shape | {"warnings": [*doubts, *keys.warnings, *left_out]})
    if not name.startswith("gemma") and _is_uneven(keys, family or UNKNOWN, model):
        model = replace(model, extras=(*model.extras, UNEVEN_LAYERS))
    return replace(model, name=_name(config, model_type, model))
