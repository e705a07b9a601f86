"""The models that frameworks know by name. Sizes are from MaxText's ymls and torchtitan's flavors."""

import re
from typing import Any

from shardwise.catalog.model_presets import MODELS
from shardwise.catalog.shape import shape_of
from shardwise.inputs.settings import UnknownError, shown

_SIZES = ("layers", "hidden", "ffn", "heads", "kv_heads", "head_dim", "vocab")
_TIED = {"tied_embeddings": True}
_QWEN3 = {"qk_norm": "head"}
_LLAMA4 = {"shared_experts": 1, "sliding_window": 8192, "sliding_layers": 36, "chunked": True}
_PRESETS = {
    "llama38b": "llama-3-8b", "llama370b": "llama-3-70b", "llama3405b": "llama-3-405b",
    "llama213b": "llama-2-13b", "gemma7b": "gemma-7b", "mixtral8x7b": "mixtral-8x7b",
    "gptoss120b": "gpt-oss-120b", "qwen3235ba22b": "qwen3-235b", "deepseek3671b": "deepseek-v3",
    "deepseek3": "deepseek-v3", "glm52744b": "glm-5.2", "kimik3": "kimi-k3", "qwen3824ta95b": "qwen3.8-2.4t",
}  # fmt: skip


def _experts(experts: int, top_k: int, width: int, **more: Any) -> dict[str, Any]:
    return {"experts": experts, "top_k": top_k, "expert_ffn": width, **more}


def _latent(q_lora_rank: int) -> dict[str, int]:
    widths = {"kv_lora_rank": 512, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128}
    return {"q_lora_rank": q_lora_rank, **widths}


def _gemma(generation: int, layers: int) -> dict[str, Any]:
    if generation == 2:
        return _TIED | {"layer_norms": 4, "sliding_window": 4096, "sliding_layers": layers // 2}
    return _TIED | {
        "layer_norms": 4,
        "sliding_window": 1024,
        "sliding_layers": layers - layers // 6,
        "qk_norm": "head",
    }


_SMALL_DEEPSEEK = (
    (27, 2048, 10944, 16, 16, 128, 102400),
    _experts(64, 6, 1408, shared_experts=2, dense_layers=1, mla=_latent(0)),
)
_SHAPES: dict[str, tuple[tuple[int, ...], dict[str, Any]]] = {
    "llama27b": ((32, 4096, 11008, 32, 32, 128, 32000), {}),
    "llama270b": ((80, 8192, 28672, 64, 8, 128, 32000), {}),
    "llama31b": ((16, 2048, 8192, 32, 8, 64, 128256), _TIED),
    "llama33b": ((28, 3072, 8192, 24, 8, 128, 128256), _TIED),
    "mistral7b": ((32, 4096, 14336, 32, 8, 128, 32000), {}),
    "mixtral8x22b": ((56, 6144, 16384, 48, 8, 128, 32768), _experts(8, 2, 16384)),
    "gemma34b": ((34, 2560, 10240, 8, 4, 256, 262144), _gemma(3, 34)),
    "gemma312b": ((48, 3840, 15360, 16, 8, 256, 262144), _gemma(3, 48)),
    "gemma327b": ((62, 5376, 21504, 32, 16, 128, 262144), _gemma(3, 62)),
    "gemma22b": ((26, 2304, 9216, 8, 4, 256, 256128), _gemma(2, 26)),
    "gemma29b": ((42, 3584, 14336, 16, 8, 256, 256128), _gemma(2, 42)),
    "gemma227b": ((46, 4608, 36864, 32, 16, 128, 256128), _gemma(2, 46)),
    "qwen257b": ((28, 3584, 18944, 28, 4, 128, 152064), {"qkv_bias": True}),
    "qwen2514b": ((48, 5120, 13824, 40, 8, 128, 152064), {"qkv_bias": True}),
    "llama417b16e": ((48, 5120, 8192, 40, 8, 128, 202048), _experts(16, 1, 8192, **_LLAMA4)),
    "llama417b128e": (
        (48, 5120, 16384, 40, 8, 128, 202048),
        _experts(128, 1, 8192, dense_layers=24, interleaved=True, **_LLAMA4),
    ),
    "deepseek2236b": (
        (60, 5120, 12288, 128, 128, 128, 102400),
        _experts(160, 6, 1536, shared_experts=2, dense_layers=1, mla=_latent(1536)),
    ),
    "qwen306b": ((28, 1024, 3072, 16, 8, 128, 151936), _QWEN3 | _TIED),
    "qwen317b": ((28, 2048, 6144, 16, 8, 128, 151936), _QWEN3 | _TIED),
    "qwen34b": ((36, 2560, 9728, 32, 8, 128, 151936), _QWEN3 | _TIED),
    "qwen38b": ((36, 4096, 12288, 32, 8, 128, 151936), _QWEN3),
    "qwen314b": ((40, 5120, 17408, 40, 8, 128, 151936), _QWEN3),
    "qwen332b": ((64, 5120, 25600, 64, 8, 128, 151936), _QWEN3),
    "qwen330ba3b": ((48, 2048, 768, 32, 4, 128, 151936), _experts(128, 8, 768, **_QWEN3)),
    "qwen3480ba35b": ((62, 6144, 2560, 96, 8, 128, 151936), _experts(160, 8, 2560, **_QWEN3)),
    "deepseek216b": _SMALL_DEEPSEEK,
    "deepseek316b": _SMALL_DEEPSEEK,
    "kimik21t": (
        (61, 7168, 18432, 64, 64, 128, 163840),
        _experts(384, 8, 2048, shared_experts=1, dense_layers=1, mla=_latent(1536)),
    ),
    "gptoss20b": (
        (24, 2880, 2880, 64, 8, 64, 201088),
        _experts(32, 4, 2880, sliding_window=128, sliding_layers=12)
        | dict.fromkeys(("attention_sinks", "qkv_bias", "out_bias", "mlp_bias", "router_bias"), True),
    ),
}


def shape_named(name: str) -> dict[str, Any]:
    """Llama 3.1 to 3.3 have the shapes of Llama 3."""
    plain = re.sub(r"llama[-_]?3[._][123](?=[-_ ])", "llama3", name.lower().removesuffix(".yaml"))
    key = (
        re.sub(r"[^a-z0-9]", "", plain)
        .replace("deepseekv", "deepseek")
        .removesuffix("base")
        .replace("17bx", "17b")
    )
    if key in _PRESETS:
        return shape_of(MODELS[_PRESETS[key]])
    if key not in _SHAPES:
        raise UnknownError(
            "The files name a model that Shardwise does not know, so give its config.json too."
        )
    sizes, more = _SHAPES[key]
    return {"name": shown(name.removesuffix(".yaml")), **dict(zip(_SIZES, sizes, strict=True)), **more}
