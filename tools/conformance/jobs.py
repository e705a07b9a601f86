"""The models that more than one framework is given, and a shorthand for a job."""

import random
from collections.abc import Iterator
from typing import Any

from shardwise.catalog.hardware_presets import HARDWARE, HARDWARE_NAMES
from shardwise.catalog.model_presets import MODELS
from shardwise.catalog.parameters import total_params

_ROOMY_BYTES = 40  # for each parameter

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


def seeded_jobs(seed: int, models: list[str], count: int) -> Iterator[tuple[str, dict[str, Any]]]:
    """Named jobs that go round the models and NVIDIA's chips, in any precision and with room to fit."""
    chance = random.Random(seed)
    # Only the chapter's chips, since the records are of the jobs that these seeds drew from them.
    gpus = [key for key in HARDWARE_NAMES if HARDWARE[key].platform == "cuda"]
    chance.shuffle(gpus)
    for number in range(count):
        model, gpu = models[number % len(models)], gpus[number % len(gpus)]
        chip, formats = HARDWARE[gpu], {"bf16": {}, "fp16": {"precision": "fp16"}}
        if chip.C_fp8:
            formats["fp8"] = {"precision": "fp8"}
        if chip.C_fp8 and chip.family != "ada":
            formats["block-fp8"] = {"precision": "fp8", "block_scaling": True}
        if chip.C_fp4:
            formats["fp4"] = {"precision": "fp4"}
        named = chance.choice(sorted(formats))
        least = 2 ** int(_ROOMY_BYTES * total_params(MODELS[model]) / chip.HBM).bit_length()
        chips, seq_len = max(8, least) * chance.choice((1, 2, 3, 4)), chance.choice((4096, 8192, 32768))
        batch = max(chips * chance.choice((2, 4, 8)) * 4096 // seq_len, 8)
        job = job_of(model, gpu, chips, seq_len, batch, layout=formats[named])
        yield f"{model}-{gpu}-{chips}-{named}-{seq_len // 1024}k", job
