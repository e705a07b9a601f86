"""What no key says about a model of an unknown family: guessed, and listed in a warning."""

import re
from typing import Any

from shardwise.catalog.huggingface.keys import Keys
from shardwise.errors import quoted


def _is_gated(keys: Keys, shape: dict[str, Any]) -> bool:
    activation = keys.text("hidden_act")
    if re.search("silu|swish|glu|gegelu", activation):
        return True
    if "gelu" in activation:
        return keys.states("rms_norm_eps")  # Gemma's descendants, not GPT-2's
    return not activation and shape["ffn"] != 4 * shape["hidden"]


def guess_the_rest(keys: Keys, shape: dict[str, Any], model_type: str) -> None:
    shape["gated"] = _is_gated(keys, shape)
    assumed = [
        "a causal decoder",
        "a gated MLP of three matrices" if shape["gated"] else "a plain MLP of two matrices",
        "two norms a layer",
        "no position table",
        "no biases unless a key asks for them",
    ]
    if not keys.states("tie_word_embeddings"):
        # Version 4 tied by default, and left the key out when it was true.
        shape["tied_embeddings"] = keys.text("transformers_version").startswith("4.")
        assumed.append("tied embeddings" if shape["tied_embeddings"] else "untied embeddings")
    if not keys.states("intermediate_size") and not shape.get("experts"):
        assumed.append(f"an MLP width of {shape['ffn']:,}")
    if "mla" not in shape and not keys.states("num_key_value_heads"):
        assumed.append("as many KV heads as query heads")
    if "mla" not in shape and not keys.states("head_dim"):
        assumed.append(f"heads {shape['head_dim']:,} wide")
    if shape.get("sliding_layers") and not keys.states("layer_types"):
        assumed.append(f"a sliding window in {shape['sliding_layers']:,} layers")
    if shape.get("experts") and not shape["shared_experts"]:
        assumed.append("no shared expert")
    family = f"The family {quoted(model_type)} is unknown" if model_type else "The config names no family"
    keys.warnings.append(f"{family}. Assumed: {', '.join(assumed)}.")
