"""The keys of a config that may shape its model, and that nothing read."""

import re
from collections.abc import Mapping
from typing import Any

from shardwise.catalog.huggingface.keys import Keys

# Mechanisms, each with the key of a shape that has it. In any family, a sign of one that is absent counts.
_MECHANISMS = {
    "experts": r"expert|moe",
    "loops": r"loop|recur|cycles|ut_steps|repeat|num_passes|depth",
    "mla": r"kv_lora_rank",
    "low_rank": r"o_lora_rank",
    "sparse": r"index(er)?_(topk|n_heads|budget)|sparse_att|blocksparse|nsa_|moba",
    "attention_pattern": r"hybrid|linear_att|lightning|layer_group|full_attention_interval|delta|mamba|ssm",
    "layer_embedding": r"per_layer_(input|embed|config)",
    "shared_kv_layers": r"kv_shar|shared?_kv|shar\w*_layers|layer_shar|use_cla$",
    "ngram_rows": r"ngram_(vocab|size)|engram|memory_(layer|slot|size)",
    "zero_experts": r"zero_expert",
    "extra_width": r"^hc_|hyper_conn|altup",
}
# In an unknown family, these count too, as does any other size, list or table.
_STRUCTURAL = (
    r"expert|moe|rank|layer|shar|linear|att\w*_type|spars|intermediate|ffn|mlp|head|window|chunk|conv|kv|gat"
    r"|pattern|latent|compress|block|cross|ratio|expan"
)
# What sets no size and no work: tokens, numerics, positions, routing, training, decoding and other media.
_HARMLESS = (
    r"^_|^(architectures|auto_map|n_ctx|seed|unk|top_[kp]|temperature|n_group|ep_size|tp_size)$|_ids?$|token_index"
    r"|drop|(^|_)eps|init|loss|dtype|fp(8|16|32)|quant|norm|bias|scal|multiplier$|softcap|clip|clamp|limit|alpha|beta"
    r"|rope|rotary|alibi|position|max_\w*(len|seq)|seq_len|context_len|rout(er|ing)|scor|topk_(group|method)|_group$|jitter"
    r"|capacity|aux|act$|act_fn|activation$|cache|version|label|^output_|return|summary|task_|pretraining|fuse|flash"
    r"|recompute|checkpoint|overlap|kernel|_impl|parallel_size|beam|penalty|no_repeat|_length$|suppress|logits"
    r"|mtp|nextn|vision|visual|image|video|audio|^mm_|patch|chunk_size_feed|unpadded|unsloth"
)
# What configs often say again, beside the keys that were read.
_RESTATED = (
    r"^(qk_)?head_dim$|^num_key_value_heads$|^max_window_layers$|sliding_window|every_n_layers$|^first_k_dense"
    r"|^num_dense_layers$|^moe_layer_freq$|^decoder_sparse_step$|^mlp_only_layers$|^attention_chunk_size$"
)


def _is_set(value: object) -> bool:
    if isinstance(value, str):
        return value.strip().lower() not in ("", "0", "false", "none")
    return any(map(_is_set, value)) if isinstance(value, list) else bool(value)


def _is_size(value: object) -> bool:
    if isinstance(value, str):
        return value.isdigit() and value != "1"
    return isinstance(value, list | Mapping) or (isinstance(value, int) and value > 1)


def unread_keys(keys: Keys, shape: Mapping[str, Any], known: bool) -> list[str]:
    """`known` says that the family's code is known, and so that most keys that it does not read are idle."""
    absent = [signs for key, signs in _MECHANISMS.items() if not shape.get(key)]

    def may_shape(name: str, value: object) -> bool:
        if not _is_set(value) or re.search(_HARMLESS, name) or re.search(_RESTATED, name):
            return False
        if any(re.search(signs, name) for signs in absent):
            return isinstance(value, bool) or value not in (1, "1")  # one loop or one expert is none
        return not known and (_is_size(value) or bool(re.search(_STRUCTURAL, name)))

    unread = (key for key in keys.config if key not in keys.asked and key not in keys.defaults)
    return [str(key) for key in unread if may_shape(str(key)[:200].lower(), keys.config[key])]
