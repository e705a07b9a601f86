"""A config's values under their usual names, with a family's defaults behind them."""

from collections.abc import Mapping
from typing import Any

from shardwise.catalog.shape_checks import MAX_LAYERS
from shardwise.errors import InputError
from shardwise.inputs.documents import described, flag
from shardwise.inputs.numbers import whole_number

# Other spellings, in order of precedence. A dot reaches into a nested table.
_SPELLINGS = {
    "hidden_size": ("n_embd", "d_model", "n_embed"),
    "num_hidden_layers": ("n_layer", "n_layers", "num_layers"),
    "num_attention_heads": ("n_head", "n_heads", "num_heads", "attention_heads"),
    "num_key_value_heads": (
        "num_kv_heads",
        "n_head_kv",
        "n_kv_heads",
        "attn_config.kv_n_heads",
        "num_attention_groups",
    ),
    "head_dim": ("kv_channels", "attention_head_dim"),
    "intermediate_size": (
        "n_inner",
        "ffn_dim",
        "ffn_hidden_size",
        "ffn_config.ffn_hidden_size",
        "d_ff",
        "ff_intermediate_size",
    ),
    "vocab_size": ("padded_vocab_size",),
    "max_position_embeddings": ("n_positions", "max_seq_len"),
    "hidden_act": ("hidden_activation", "activation_function", "activation"),
    "sliding_window": ("sliding_window_size",),
    "num_experts": ("num_local_experts", "n_routed_experts", "moe_num_experts", "ffn_config.moe_num_experts"),
    "num_experts_per_tok": (
        "num_experts_per_token",
        "experts_per_token",
        "top_k_experts",
        "moe_k",
        "moe_topk",
        "moe_top_k",
        "ffn_config.moe_top_k",
    ),
    "moe_intermediate_size": ("expert_ffn_hidden_size",),
    "n_shared_experts": ("num_shared_experts", "num_shared_expert", "moe_num_shared_experts"),
    "shared_intermediate_size": (
        "shared_expert_intermediate_size",
        "moe_shared_expert_intermediate_size",
        "share_expert_dim",
        "share_expert_dims",
    ),
    "routed_expert_hidden_size": ("moe_latent_size",),
    "layer_types": ("layers_block_type",),
    "sliding_window_pattern": ("global_attn_every_n_layers",),
    "first_k_dense_replace": ("num_dense_layers", "moe_layer_start_index", "dense_mlp_idx"),
    "decoder_sparse_step": ("interleave_moe_layer_step", "moe_layer_interval"),
    "num_nextn_predict_layers": ("num_mtp_layers", "mtp_num_hidden_layers"),
    "linear_num_heads": ("linear_attn_config.num_heads",),
    "linear_head_dim": ("linear_attn_config.head_dim",),
    "linear_conv_kernel_dim": ("linear_attn_config.short_conv_kernel_size", "short_conv_kernel_size"),
    "mamba_n_heads": ("mamba_num_heads",),
    "mamba_d_head": ("mamba_head_dim",),
    "mamba_d_state": ("ssm_state_size",),
    "mamba_n_groups": ("n_groups",),
    "mamba_chunk_size": ("chunk_size",),
    "mamba_conv_bias": ("use_conv_bias",),
    "index_n_heads": ("sparse_attention_config.sparse_num_index_heads", "indexer_n_heads"),
    "index_head_dim": ("sparse_attention_config.sparse_index_dim", "indexer_head_dim"),
    "index_topk": ("indexer_budget",),
    "index_block_size": ("sparse_attention_config.sparse_block_size",),
    "index_topk_blocks": ("sparse_attention_config.sparse_topk_blocks",),
}
_ABSENT = object()
_MOST = 2**53  # a shape sets the real limits; this one keeps messages short


class Keys:
    """An absent key takes the family's default. A null one does not: it means none, or derive it."""

    def __init__(self, config: Mapping[str, Any], defaults: Mapping[str, Any]) -> None:
        self.config = config
        self.defaults = defaults
        self.defaulted: dict[str, Any] = {}
        self.asked: set[str] = set()
        self.ignored: set[str] = set()
        self.warnings: list[str] = []
        self.not_understood: list[str] = []
        self.translated: dict[str, Any] = {}  # what the family's own keys say, under the usual names

    def _at(self, path: str) -> object:
        value: object = self.config
        for step in path.split("."):
            value = value.get(step, _ABSENT) if isinstance(value, Mapping) else _ABSENT
        return value

    def _stated(self, name: str) -> tuple[str, object]:
        spellings = (name, *_SPELLINGS.get(name, ()))
        self.asked.update(spelling.partition(".")[0] for spelling in spellings)
        if name in self.translated:
            return name, self.translated[name]
        found = [(spelling, value) for spelling in spellings if (value := self._at(spelling)) is not _ABSENT]
        return next((pair for pair in found if pair[1] is not None), found[0] if found else (name, _ABSENT))

    def find(self, name: str) -> tuple[str, object]:
        """The key as the file spells it, and its value or None."""
        if name in self.ignored:
            return name, None
        spelling, value = self._stated(name)
        if value is not _ABSENT:
            return spelling, value
        if name in self.defaults:
            self.defaulted[name] = self.defaults[name]
        return name, self.defaults.get(name)

    def states(self, name: str) -> bool:
        value = self._stated(name)[1]
        return value is not _ABSENT and value is not None

    def count(self, name: str, otherwise: int = 0, least: int = 0) -> int:
        spelling, value = self.find(name)
        if value is None:
            return otherwise
        if isinstance(value, list) and value and all(entry == value[0] for entry in value):
            value = value[0]  # some families repeat a size for every layer
        number = whole_number(value, spelling)
        if number < least:
            raise InputError(f"{spelling} must be {least} or more, not {described(value)}")
        if number > _MOST:
            raise InputError(f"{spelling} is too large: {described(value)}")
        return number

    def size(self, name: str, otherwise: int = 0) -> int:
        """A count above zero, which the config must give unless there is a fallback."""
        if number := self.count(name, otherwise, least=1):
            return number
        raise InputError(f"the config needs {name}")

    def layers(self) -> int:
        layers = self.size("num_hidden_layers")
        if layers > MAX_LAYERS:
            raise InputError(f"the config has more than {MAX_LAYERS:,} layers")
        return layers

    def flag(self, name: str, otherwise: bool = False) -> bool:
        spelling, value = self.find(name)
        return otherwise if value is None else flag(value, spelling)

    def text(self, name: str) -> str:
        value = self.find(name)[1]
        return value.strip().lower() if isinstance(value, str) else ""

    def _list(self, name: str) -> list[object] | None:
        spelling, value = self.find(name)
        if value is None or isinstance(value, list):
            return value
        raise InputError(f"{spelling} must be a list, not {described(value)}")

    def indices(self, name: str) -> set[int] | None:
        entries = self._list(name)
        return None if entries is None else {whole_number(entry, f"each of {name}") for entry in entries}

    def per_layer(self, name: str, layers: int) -> list[str] | None:
        """An entry for each layer, as text. Entries past the last layer belong to prediction heads."""
        entries = self._list(name)
        if not entries:
            return None
        if len(entries) < layers:
            raise InputError(f"{name} has {len(entries):,} entries for {layers:,} layers")
        return [_word(entry, f"each of {name}") for entry in entries[:layers]]


def _word(entry: object, key: str) -> str:
    if isinstance(entry, str):
        return entry.strip().lower()
    return str(int(entry) if isinstance(entry, bool) else whole_number(entry, key))
