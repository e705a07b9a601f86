"""Whether the keys of a shape agree with each other."""

from shardwise.catalog import hyperparameters
from shardwise.catalog import model as letters
from shardwise.catalog.layers import attention_kinds, has_mlp
from shardwise.catalog.model import MIXER_KINDS, Model
from shardwise.errors import InputError, WrongValueError, quoted

MAX_LAYERS = 4096
_ALPHABETS = {
    "attention_pattern": tuple(MIXER_KINDS),
    "mlp_pattern": (letters.FEED_FORWARD, letters.ABSENT),
    "rope_pattern": (letters.ROTATED, letters.ABSENT),
}
_GROUPED_QUERY_KEYS = (
    "sliding_heads",
    "sliding_head_dim",
    "value_dim",
    "keys_are_values",
    "shared_kv_layers",
)


def _check_attention(model: Model) -> None:
    sliding = model.sliding_heads or model.heads, model.sliding_kv_heads or model.kv_heads
    for heads, kv_heads in ((model.heads, model.kv_heads), sliding):
        if heads % kv_heads:
            raise InputError(f"the model's {heads} heads do not divide among its {kv_heads} KV heads")
    if model.qk_norm not in ("", "head", "full"):
        raise WrongValueError("model.qk_norm must be “head” or “full”", quoted(model.qk_norm))
    if model.mla and model.low_rank:
        raise InputError("model.mla and model.low_rank cannot both be given")
    if model.mla and not model.mla.qk_nope_head_dim + model.mla.qk_rope_head_dim:
        raise InputError("model.mla needs qk_nope_head_dim or qk_rope_head_dim above 0")
    for key in _GROUPED_QUERY_KEYS if model.mla or model.low_rank else ():
        if getattr(model, key):
            raise InputError(f"model.{key} cannot be given with model.mla or model.low_rank")
    if model.mamba and model.mamba.heads % model.mamba.groups:
        raise InputError("model.mamba.groups must divide model.mamba.heads")


def _check_patterns(model: Model) -> None:
    for key, alphabet in _ALPHABETS.items():
        pattern = getattr(model, key)
        if len(pattern) > MAX_LAYERS or not set(pattern) <= set(alphabet):
            raise WrongValueError(
                f"model.{key} must be up to {MAX_LAYERS:,} of the letters {', '.join(alphabet)}",
                quoted(pattern),
            )
    needed = {MIXER_KINDS[letter].key for letter in model.attention_pattern}
    for part in filter(None, dict.fromkeys(kind.key for kind in MIXER_KINDS.values())):
        if part in needed and not getattr(model, part):
            raise InputError(f"model.attention_pattern has {part} layers, which need model.{part}")
        if getattr(model, part) and part not in needed:
            raise InputError(f"model.{part} needs a model.attention_pattern with {part} layers")
    if (letters.ABSENT, False) in zip(attention_kinds(model), has_mlp(model), strict=True):
        raise InputError("a layer cannot be N in both model.attention_pattern and model.mlp_pattern")


def _check_counts(model: Model) -> None:
    if model.is_moe and not 1 <= model.top_k <= model.experts:
        raise InputError(f"model.top_k must be from 1 to the {model.experts} experts, not {model.top_k}")
    if model.is_moe and not model.expert_ffn:
        raise InputError("model.expert_ffn must be 1 or more in a model with experts")
    if not model.is_moe:
        for key in ("top_k", "shared_experts", "zero_experts"):
            if getattr(model, key):
                raise InputError(f"model.{key} needs model.experts, the number of routed experts")
    for key in ("sliding_layers", "chunked"):
        if getattr(model, key) and not model.sliding_window:
            raise InputError(f"model.{key} needs model.sliding_window")
    for key in ("dense_layers", "sliding_layers", "shared_kv_layers"):
        if getattr(model, key) > model.layers:
            raise InputError(f"model.{key} is {getattr(model, key)}, more than the {model.layers} layers")


def _check_word(key: str, word: str, words: tuple[str, ...]) -> None:
    if word not in words:
        raise WrongValueError(f"model.{key} must be one of {', '.join(words)}", quoted(word))


def _check_positions(model: Model) -> None:
    if model.position_embedding:
        _check_word("position_embedding", model.position_embedding, hyperparameters.POSITION_EMBEDDINGS)
        if (model.position_embedding == "learned") != bool(model.positions):
            raise InputError("model.positions and a model.position_embedding of “learned” need each other")
    if model.rope and model.position_embedding != "rope":
        raise InputError("model.rope needs a model.position_embedding of “rope”")
    if (model.sliding_rope or model.rope_pattern) and not model.rope:
        raise InputError("model.sliding_rope and model.rope_pattern need model.rope")
    for key, rope in (("rope", model.rope), ("sliding_rope", model.sliding_rope)):
        if rope and rope.scaling:
            _check_word(f"{key}.scaling", rope.scaling, hyperparameters.ROPE_SCALINGS)
        if rope and rope.factor != 1 and not rope.scaling:
            raise InputError(f"model.{key}.factor needs model.{key}.scaling")
        if rope and rope.scaling in ("llama3", "yarn") and not rope.original_length:
            raise InputError(f"model.{key} needs original_length, the context before {rope.scaling} scaling")


def _check_functions(model: Model) -> None:
    if model.norm:
        _check_word("norm.kind", model.norm.kind, ("rms", "layer"))
    if model.activation:
        _check_word("activation.kind", model.activation.kind, hyperparameters.ACTIVATIONS)
    if (router := model.router) and model.is_moe:
        _check_word("router.score", router.score, hyperparameters.ROUTER_SCORES)
        if model.experts % router.groups or router.top_groups > router.groups:
            raise InputError("model.router.groups must divide the experts, and be at least top_groups")


def check_shape(model: Model) -> None:
    _check_attention(model)
    _check_patterns(model)
    _check_counts(model)
    _check_positions(model)
    _check_functions(model)
