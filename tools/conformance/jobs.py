"""The models that more than one framework is given, and a shorthand for a job."""

from typing import Any

DEEPSEEK_16B = {
    "name": "DeepSeek 16B", "layers": 27, "hidden": 2048, "ffn": 10944, "heads": 16, "vocab": 102400,
    "experts": 64, "top_k": 6, "expert_ffn": 1408, "shared_experts": 2, "dense_layers": 1,
    "mla": {
        "q_lora_rank": 0, "kv_lora_rank": 512, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64,
        "v_head_dim": 128,
    },
}  # fmt: skip
MISTRAL_7B = {
    "name": "Mistral 7B", "layers": 32, "hidden": 4096, "ffn": 14336, "heads": 32, "kv_heads": 8,
    "vocab": 32000, "sliding_window": 4096, "sliding_layers": 32,
}  # fmt: skip
QWEN25_7B = {
    "name": "Qwen2.5-7B", "layers": 28, "hidden": 3584, "ffn": 18944, "heads": 28, "kv_heads": 4,
    "vocab": 152064, "qkv_bias": True,
}  # fmt: skip
QWEN3_30B = {
    "name": "Qwen3-30B-A3B", "layers": 48, "hidden": 2048, "ffn": 6144, "heads": 32, "kv_heads": 4,
    "head_dim": 128, "vocab": 151936, "experts": 128, "top_k": 8, "expert_ffn": 768, "qk_norm": "head",
}  # fmt: skip
QWEN3_32B = {
    "name": "Qwen3 32B", "layers": 64, "hidden": 5120, "ffn": 25600, "heads": 64, "kv_heads": 8,
    "head_dim": 128, "vocab": 151936, "qk_norm": "head",
}  # fmt: skip


def job_of(model: object, hardware: str, chips: int, seq_len: int, batch: int, **more: Any) -> dict[str, Any]:
    given = {"model": model, "hardware": hardware, "chips": chips, "seq_len": seq_len, "global_batch": batch}
    return given | more
