"""Configs that are not those of a decoder Transformer, each refused with its cause."""

import re
from collections.abc import Mapping
from typing import Any

from shardwise.catalog.huggingface.keys import Keys
from shardwise.catalog.huggingface.shape.family import Family
from shardwise.errors import InputError, quoted

_ONLY = "only decoder-only Transformers can be estimated"
_RECURRENT_TYPES = r"mamba|amba\d?$|rwkv|lstm|recurrent|hyena|retnet|plamo[23]"
_RECURRENT_KEYS = r"mamba|^ssm_|^state_size$|^d_state$|^hybrid_override_pattern$|^lru_width$"
_ENCODER_TYPES = (
    r"bert(?![-_]decoder)|electra|^ernie$|^esm|mpnet|^xlm$|xlnet|xmod|longformer|big_?bird|funnel|fnet|canine|layoutlm"
    r"|^luke|markuplm|^dpr$|roformer|nystromformer|^(mra|yoso|tapas|splinter|lilt|bros|gte|new|vilt)$|data2vec"
    r"|clip|siglip|^(align|clap|owl|flava|tips|aimv2|bridgetower)|embedding|encoder$"
    r"|qformer|^(blip_text|groupvit|videoprism|sam\d|vits$)"
)
_ENCODER_HEADS = r"ForMaskedLM$|ForPreTraining$"
_OTHER_MEDIA = ("patch_size", "image_size", "num_mel_bins", "conv_dim", "num_channels", "prediction_length")


def architecture_of(config: Mapping[str, Any]) -> str:
    names = config.get("architectures")
    first = names[0] if isinstance(names, list) and names else names
    return first[:200] if isinstance(first, str) else ""


def _layer_types(config: Mapping[str, Any]) -> set[str]:
    listed = config.get("layer_types") or config.get("layers_block_type")
    return {entry for entry in listed if isinstance(entry, str)} if isinstance(listed, list) else set()


def _recurrent_kind(config: Mapping[str, Any], model_type: str) -> str | None:
    keys, layer_types = Keys(config, {}), _layer_types(config)
    if "mamba" in layer_types:
        return "a hybrid of attention and state-space (Mamba) layers"
    if "conv" in layer_types or keys.states("conv_L_cache"):
        return "a hybrid of attention and convolution layers"
    attention_alone = bool(layer_types) and layer_types <= {"attention", "full_attention"}
    # Qwen3.5 names the precision of its linear attention's state after Mamba.
    names = [str(key) for key in config if not str(key).endswith("dtype")]
    recurrent_keys = any(re.search(_RECURRENT_KEYS, name) for name in names)
    if re.search(_RECURRENT_TYPES, model_type) or (recurrent_keys and not attention_alone):
        if keys.states("num_attention_heads") and not re.search(r"mamba|rwkv|lstm", model_type):
            return "a hybrid of attention and state-space (Mamba or recurrent) layers"
        return "a state-space or recurrent model, without attention"
    return None


def _kind(config: Mapping[str, Any], model_type: str, known: bool) -> str | None:
    keys = Keys(config, {})
    if keys.flag("is_encoder_decoder") or keys.states("encoder_layers") or keys.states("num_decoder_layers"):
        return "an encoder-decoder"
    if keys.text("use_bidirectional_attention") != "vision" and keys.find("use_bidirectional_attention")[1]:
        bidirectional = keys.text("use_bidirectional_attention") == "all"
        if bidirectional or keys.flag("use_bidirectional_attention"):
            return "an encoder (its attention is bidirectional)"
    if re.search(_ENCODER_HEADS, architecture_of(config)):
        return "an encoder"
    if known:
        return None
    if re.search(r"^(m|um|long|by)?t5|bart", model_type):
        return "an encoder-decoder"
    if re.search(_ENCODER_TYPES, model_type) or keys.states("type_vocab_size"):
        return "an encoder"
    if "diffusion" in model_type or "_diffusers_version" in config:
        return "a diffusion model"
    if any(key in config for key in _OTHER_MEDIA) and not architecture_of(config).endswith("CausalLM"):
        return "a model of images, audio or time series"
    return None


def refuse_other_kinds(config: Mapping[str, Any], model_type: str, family: Family | None) -> None:
    """A known family is one of the decoders, whatever its name suggests."""
    if "peft_type" in config or "lora_alpha" in config:
        raise InputError("this is a LoRA or other PEFT adapter; give the config.json of its base model")
    subject = quoted(model_type) if model_type else "this"
    recurrent = None if family and family.is_hybrid else _recurrent_kind(config, model_type)
    if recurrent and "hybrid" in recurrent:
        raise InputError(f"{subject} is {recurrent}, of a family that is not known; write its shape")
    if kind := recurrent or _kind(config, model_type, known=family is not None):
        raise InputError(f"{subject} is {kind}; {_ONLY}")
    if config.get("block_configs"):
        raise InputError(
            f"{subject} has a different shape in every layer (block_configs), which is not modelled"
        )
    if not model_type and "dim" in config:
        raise InputError("this is a params.json; give the model's Hugging Face config.json")
