"""The mixture-of-experts keys of a config."""

from typing import Any

from shardwise.catalog.huggingface.keys import Keys
from shardwise.catalog.layers import shortest_period
from shardwise.catalog.model import ABSENT, FEED_FORWARD

NO_MLP = "no mlp"


def moe_marks(keys: Keys, layers: int) -> list[bool]:
    """For each layer that has an MLP, whether that is one of experts."""
    if types := keys.per_layer("mlp_layer_types", layers):
        return [kind != "dense" for kind in types if kind != NO_MLP]
    if (listed := keys.indices("moe_layers")) is not None:
        return [i in listed for i in range(layers)]
    if isinstance(keys.find("moe_layer_freq")[1], list):
        return [mark != "0" for mark in keys.per_layer("moe_layer_freq", layers) or "1" * layers]
    first, last = keys.count("first_k_dense_replace"), keys.count("moe_layer_end_index", -1, least=-1)
    dense = keys.indices("mlp_only_layers") or set()
    # DeepSeek's period starts with an MoE layer; Qwen's and Llama's end with one.
    frequency, step = keys.size("moe_layer_freq", 1), keys.size("decoder_sparse_step", 1)
    return [
        first <= i <= (layers if last < 0 else last)
        and i % frequency == 0
        and (i + 1) % step == 0
        and i not in dense
        for i in range(layers)
    ]


def _shared(keys: Keys, expert_ffn: int) -> dict[str, int]:
    """A shared MLP as wide as several experts counts as that many."""
    width = keys.count("shared_intermediate_size")
    if not width:
        return {"shared_experts": keys.count("n_shared_experts")}
    if width % expert_ffn:
        return {"shared_experts": 1, "shared_ffn": width}
    return {"shared_experts": width // expert_ffn}


def expert_shape(keys: Keys, layers: int, ffn: int) -> dict[str, Any]:
    """Shape keys for the experts, where `ffn` is the config's intermediate_size."""
    experts = keys.count("num_experts")
    # Families with one of these keys use intermediate_size for an expert.
    dense_ffn = keys.count("intermediate_size_mlp") or keys.count("dense_intermediate_size")
    moe = moe_marks(keys, layers) if experts and keys.flag("is_moe", True) else []
    types = keys.per_layer("mlp_layer_types", layers) or ()
    pattern = shortest_period(
        "".join(ABSENT if kind == NO_MLP else FEED_FORWARD for kind in types), FEED_FORWARD
    )
    if not any(moe):
        if experts or keys.states("num_experts"):  # the config turns its own experts off
            keys.asked.update(key for key in keys.config if "expert" in str(key) or "moe" in str(key))
        return {"ffn": dense_ffn or ffn, "mlp_pattern": pattern}
    expert_ffn = (
        ffn
        if dense_ffn and not keys.states("moe_intermediate_size")
        else keys.size("moe_intermediate_size", ffn)
    )
    return {
        "ffn": dense_ffn or ffn,
        "mlp_pattern": pattern,
        "experts": experts,
        "top_k": keys.size("num_experts_per_tok"),
        "expert_ffn": expert_ffn,
        "expert_latent": keys.count("routed_expert_hidden_size"),
        "dense_layers": moe.count(False),
        "interleaved": moe != sorted(moe),
        **_shared(keys, expert_ffn),
    }
