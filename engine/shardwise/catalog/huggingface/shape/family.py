"""How a family of models is described: its defaults, its fixed traits and its exceptions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from shardwise.catalog.huggingface.keys import Keys
from shardwise.catalog.huggingface.shape.attention import SlidingRule
from shardwise.catalog.huggingface.shape.corrections import Shape

_SIZES = (
    "num_hidden_layers",
    "hidden_size",
    "intermediate_size",
    "num_attention_heads",
    "num_key_value_heads",
    "head_dim",
    "vocab_size",
)
# The sizes that a warning names when they come from a default.
NOTABLE = (*_SIZES, "num_experts", "num_experts_per_tok", "moe_intermediate_size")
# Gives the usual keys that a family's own keys stand for.
Translation = Callable[[Keys], dict[str, Any]]
# Changes a shape that was read from the usual keys.
Correction = Callable[[Keys, Shape], None]


@dataclass(frozen=True)
class Family:
    defaults: dict[str, Any]  # config keys
    traits: dict[str, Any]  # shape keys that hold for the whole family
    switches: dict[str, dict[str, Any]]  # a config's flag, and the shape keys that it turns on
    sliding: SlidingRule | None = None
    correction: Correction | None = None
    translation: Translation | None = None
    is_hybrid: bool = False  # it may have recurrent or convolutional layers

    def sized(self, *sizes: int, **defaults: Any) -> "Family":
        """With defaults for the keys in `_SIZES` (0 where a size is derived) and for others."""
        kept = {key: value for key, value in self.defaults.items() if not (sizes and key in _SIZES)}
        stated = {key: size for key, size in zip(_SIZES, sizes, strict=False) if size}
        return replace(self, defaults=kept | stated | defaults)

    def unsized(self) -> "Family":
        """The same structure under code of its own, whose default sizes are not known."""
        kept = {key: value for key, value in self.defaults.items() if key not in NOTABLE}
        return replace(self, defaults=kept | ({"num_experts": 0} if "num_experts" in self.defaults else {}))

    def having(self, **traits: Any) -> "Family":
        return replace(self, traits=self.traits | traits)

    def switched(self, **switches: dict[str, Any]) -> "Family":
        return replace(self, switches=self.switches | switches)

    def slides(self, rule: SlidingRule, **defaults: Any) -> "Family":
        return replace(self.sized(**defaults), sliding=rule)

    def but(self, correction: Correction) -> "Family":
        return replace(self, correction=correction)

    def translated(self, translation: Translation) -> "Family":
        return replace(self, translation=translation)

    def hybrid(self, translation: Translation) -> "Family":
        return replace(self, translation=translation, is_hybrid=True)

    def tied(self) -> "Family":
        return self.sized(tie_word_embeddings=True)

    def moe(self, experts: int, top_k: int, width: int = 0, **defaults: Any) -> "Family":
        sizes = {"num_experts": experts, "num_experts_per_tok": top_k, "moe_intermediate_size": width}
        return self.sized(**{key: size for key, size in sizes.items() if size}, **defaults)

    def latent(self, q_rank: int, kv_rank: int, nope: int, rope: int, value: int | None) -> "Family":
        ranks = self.sized(q_lora_rank=q_rank, kv_lora_rank=kv_rank)
        return ranks.sized(qk_nope_head_dim=nope, qk_rope_head_dim=rope, v_head_dim=value)


QKV, MLP = {"qkv_bias": True}, {"mlp_bias": True}
QKVO = QKV | {"out_bias": True}
HEAD_NORM, FULL_NORM = {"qk_norm": "head"}, {"qk_norm": "full"}

PLAIN = Family({}, {}, {})
BIASABLE = PLAIN.switched(attention_bias=QKVO)
LLAMA = BIASABLE.switched(mlp_bias=MLP)
