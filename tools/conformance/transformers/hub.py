"""The keys of config.json that size each model of the cases. The others keep their family's defaults."""

from typing import Any


def _config(family: str, layers: int, hidden: int, ffn: int, heads: str, vocab: int, **more: Any) -> Any:
    """`heads` has the query heads, the KV heads and their width."""
    queries, keys, width = map(int, heads.split("/"))
    sizes = {
        "num_hidden_layers": layers,
        "hidden_size": hidden,
        "intermediate_size": ffn,
        "vocab_size": vocab,
    }
    attention = {"num_attention_heads": queries, "num_key_value_heads": keys, "head_dim": width}
    usual = {"tie_word_embeddings": False, "max_position_embeddings": 2**17, "pad_token_id": 0}
    return {"model_type": family} | sizes | attention | usual | more


def _experts(count: int, top_k: int, key: str = "num_experts", **more: Any) -> dict[str, Any]:
    return {key: count, "num_experts_per_tok": top_k, **more}


def _with_tower(family: str, kind: str, text: dict[str, Any], **vision: int) -> dict[str, Any]:
    return {
        "model_type": family,
        "architectures": [kind],
        "text_config": text,
        "vision_config": vision,
        **_TIED,
    }


def _gemma(*sizes: Any) -> dict[str, Any]:
    text = _config("gemma3_text", *sizes, 262208, sliding_window=1024, **_TIED)
    tower = {
        "num_hidden_layers": 27,
        "hidden_size": 1152,
        "intermediate_size": 4304,
        "num_attention_heads": 16,
    }
    images = {"image_size": 896, "patch_size": 14, "vision_use_head": False}
    return _with_tower("gemma3", "Gemma3ForConditionalGeneration", text, **tower, **images)


def tiny(keys: dict[str, Any]) -> dict[str, Any]:
    """A language model of the same family that a CPU trains in a second."""
    keys = keys.get("text_config", keys)
    small = _config(keys["model_type"], 4 if "linear_num_key_heads" in keys else 2, 64, 128, "4/2/16", 64)
    experts = {
        "num_experts": 4,
        "num_local_experts": 4,
        "num_experts_per_tok": 2,
        "moe_intermediate_size": 64,
    }
    special = {"bos_token_id": 1, "eos_token_id": 1, "tie_word_embeddings": keys["tie_word_embeddings"]}
    return keys | small | special | {key: size for key, size in experts.items() if key in keys}


_TIED = {"tie_word_embeddings": True}
_LINEAR = {"linear_num_key_heads": 16, "linear_num_value_heads": 32}

CONFIGS: dict[str, dict[str, Any]] = {
    "Qwen/Qwen2.5-0.5B": _config("qwen2", 24, 896, 4864, "14/2/64", 151936, **_TIED),
    "Qwen/Qwen2.5-1.5B": _config("qwen2", 28, 1536, 8960, "12/2/128", 151936, **_TIED),
    "Qwen/Qwen2.5-3B": _config("qwen2", 36, 2048, 11008, "16/2/128", 151936, **_TIED),
    "Qwen/Qwen2.5-7B": _config("qwen2", 28, 3584, 18944, "28/4/128", 152064),
    "Qwen/Qwen2.5-14B": _config("qwen2", 48, 5120, 13824, "40/8/128", 152064),
    "Qwen/Qwen2.5-32B": _config("qwen2", 64, 5120, 27648, "40/8/128", 152064),
    "Qwen/Qwen3-0.6B": _config("qwen3", 28, 1024, 3072, "16/8/128", 151936, **_TIED),
    "Qwen/Qwen3-1.7B": _config("qwen3", 28, 2048, 6144, "16/8/128", 151936, **_TIED),
    "Qwen/Qwen3-4B": _config("qwen3", 36, 2560, 9728, "32/8/128", 151936, **_TIED),
    "Qwen/Qwen3-8B": _config("qwen3", 36, 4096, 12288, "32/8/128", 151936),
    "Qwen/Qwen3-14B": _config("qwen3", 40, 5120, 17408, "40/8/128", 151936),
    "Qwen/Qwen3-32B": _config("qwen3", 64, 5120, 25600, "64/8/128", 151936),
    "Qwen/Qwen3-30B-A3B": _config(
        "qwen3_moe", 48, 2048, 6144, "32/4/128", 151936,
        **_experts(128, 8, moe_intermediate_size=768, norm_topk_prob=True),
    ),
    "Qwen/Qwen3.5-4B": _with_tower(
        "qwen3_5", "Qwen3_5ForConditionalGeneration",
        _config("qwen3_5_text", 32, 2560, 9216, "16/4/256", 248320, **_LINEAR, **_TIED),
        depth=24, hidden_size=1024, intermediate_size=4096, out_hidden_size=2560,
    ),
    "meta-llama/Llama-3.2-1B": _config("llama", 16, 2048, 8192, "32/8/64", 128256, **_TIED),
    "meta-llama/Llama-3.2-3B": _config("llama", 28, 3072, 8192, "24/8/128", 128256, **_TIED),
    "meta-llama/Llama-3.1-8B": _config("llama", 32, 4096, 14336, "32/8/128", 128256),
    "meta-llama/Llama-3.3-70B-Instruct": _config("llama", 80, 8192, 28672, "64/8/128", 128256),
    "google/gemma-3-1b-it": _config(
        "gemma3_text", 26, 1152, 6912, "4/1/256", 262144, sliding_window=512, **_TIED
    ),
    "google/gemma-3-4b-it": _gemma(34, 2560, 10240, "8/4/256"),
    "google/gemma-3-12b-it": _gemma(48, 3840, 15360, "16/8/256"),
    "mistralai/Mistral-7B-Instruct-v0.3": _config(
        "mistral", 32, 4096, 14336, "32/8/128", 32768, sliding_window=None
    ),
    "mistralai/Mixtral-8x7B-v0.1": _config(
        "mixtral", 32, 4096, 14336, "32/8/128", 32000, **_experts(8, 2, "num_local_experts")
    ),
    "microsoft/phi-4": _config("phi3", 40, 5120, 17920, "40/10/128", 100352),
    "microsoft/Phi-4-mini-instruct": _config(
        "phi3", 32, 3072, 8192, "24/8/128", 200064, partial_rotary_factor=0.75, **_TIED
    ),
    "HuggingFaceTB/SmolLM3-3B": _config("smollm3", 36, 2048, 11008, "16/4/128", 128256, **_TIED),
    "openai/gpt-oss-20b": _config(
        "gpt_oss", 24, 2880, 2880, "64/8/64", 201088, **_experts(32, 4, "num_local_experts")
    ),
}  # fmt: skip
