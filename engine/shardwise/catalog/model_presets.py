"""The model presets."""

from dataclasses import replace
from typing import Any

from shardwise.catalog import extras
from shardwise.catalog.approximations import approximations
from shardwise.catalog.citation import Citation
from shardwise.catalog.hyperparameters import Activation, Norm, Rope, Router, Scales
from shardwise.catalog.model import Model
from shardwise.catalog.parts import LatentAttention, LinearAttention, LowRankAttention, SparseAttention
from shardwise.errors import unknown_preset

_YANG = Citation("The model's config.json and checkpoint, as compiled by Edward Z. Yang (August 2026)")


def _config_of(repository: str) -> Citation:
    return Citation(f"The config.json of {repository}")


_DEEPSEEK_MLA = LatentAttention(
    q_lora_rank=1536, kv_lora_rank=512, qk_nope_head_dim=128, qk_rope_head_dim=64, v_head_dim=128
)


def _with_prediction_layer(published: str) -> str:
    return f"The published {published} includes a multi-token prediction layer, which is not counted here."


# fmt: off
_PRESETS = {
    "llama-3-8b": Model(
        name="LLaMA-3 8B", layers=32, hidden=4096, ffn=14336, heads=32, kv_heads=8, head_dim=128,
        vocab=128256, published_params=8.03e9, source=_config_of("meta-llama/Llama-3.1-8B"),
    ),
    "llama-3-70b": Model(
        name="LLaMA-3 70B", layers=80, hidden=8192, ffn=28672, heads=64, kv_heads=8, head_dim=128,
        vocab=128256, published_params=70.6e9, source=_config_of("meta-llama/Llama-3.1-70B"),
    ),
    "llama-3-405b": Model(
        name="LLaMA-3 405B", layers=126, hidden=16384, ffn=53248, heads=128, kv_heads=8, head_dim=128,
        vocab=128256, published_params=406e9, source=_config_of("meta-llama/Llama-3.1-405B"),
    ),
    "llama-2-13b": Model(
        name="LLaMA-2 13B", layers=40, hidden=5120, ffn=13824, heads=40, kv_heads=40, head_dim=128,
        vocab=32000, published_params=13.0e9, source=_YANG,
    ),
    "gemma-7b": Model(
        name="Gemma 7B", layers=28, hidden=3072, ffn=24576, heads=16, kv_heads=16, head_dim=256,
        vocab=256000, tied_embeddings=True, published_params=8.54e9, source=_config_of("google/gemma-7b"),
    ),
    "mixtral-8x7b": Model(
        name="Mixtral 8x7B", layers=32, hidden=4096, ffn=14336, heads=32, kv_heads=8, head_dim=128,
        vocab=32000, experts=8, top_k=2, expert_ffn=14336, published_params=46.7e9,
        source=_config_of("mistralai/Mixtral-8x7B-v0.1"),
    ),
    "gpt-oss-120b": Model(
        name="gpt-oss-120b", layers=36, hidden=2880, ffn=2880, heads=64, kv_heads=8, head_dim=64,
        vocab=201088, experts=128, top_k=4, expert_ffn=2880, sliding_window=128, sliding_layers=18,
        attention_sinks=True, qkv_bias=True, out_bias=True, mlp_bias=True, router_bias=True,
        published_params=117e9, source=_config_of("openai/gpt-oss-120b"),
    ),
    "qwen3-235b": Model(
        name="Qwen3-235B-A22B", layers=94, hidden=4096, ffn=12288, heads=64, kv_heads=4, head_dim=128,
        vocab=151936, experts=128, top_k=8, expert_ffn=1536, qk_norm="head", published_params=235e9,
        source=_config_of("Qwen/Qwen3-235B-A22B"),
    ),
    "minimax-m3": Model(
        name="MiniMax-M3", layers=60, hidden=6144, ffn=12288, heads=64, kv_heads=4, head_dim=128,
        vocab=200064, experts=128, top_k=4, shared_experts=1, expert_ffn=3072, dense_layers=3, qk_norm="head",
        attention_pattern="AAA" + "I" * 57,
        sparse=SparseAttention(selected=2048, index_heads=4, index_head_dim=128),
        published_params=427e9, source=_config_of("MiniMaxAI/MiniMax-M3"),
        warnings=("The published 427B is the checkpoint's, which may hold a vision tower.",),
    ),
    "deepseek-v3": Model(
        name="DeepSeek-V3", layers=61, hidden=7168, ffn=18432, heads=128, kv_heads=128, head_dim=128,
        vocab=129280, experts=256, top_k=8, shared_experts=1, expert_ffn=2048, dense_layers=3,
        mla=_DEEPSEEK_MLA, published_params=685e9, source=_config_of("deepseek-ai/DeepSeek-V3"),
        warnings=(_with_prediction_layer("685B"),),
    ),
    "glm-5.2": Model(
        name="GLM-5.2", layers=78, hidden=6144, ffn=12288, heads=64, kv_heads=64, head_dim=256,
        vocab=154880, experts=256, top_k=8, shared_experts=1, expert_ffn=2048, dense_layers=3,
        mla=LatentAttention(
            q_lora_rank=2048, kv_lora_rank=512, qk_nope_head_dim=192, qk_rope_head_dim=64, v_head_dim=256
        ),
        attention_pattern="II" + "IRRR" * 19,
        sparse=SparseAttention(selected=2048, index_heads=32, index_head_dim=128),
        published_params=753e9, source=_config_of("zai-org/GLM-5.2"),
        warnings=(_with_prediction_layer("753B"),),
    ),
    "inkling": Model(
        name="Inkling", layers=66, hidden=6144, ffn=24576, heads=64, kv_heads=8, head_dim=128,
        vocab=201024, experts=256, top_k=6, shared_experts=2, expert_ffn=3072, dense_layers=2,
        sliding_window=512, sliding_layers=55, sliding_kv_heads=16, extra_width=1024, qk_norm="head",
        outer_norms=2, published_params=952e9, source=_YANG,
        warnings=(
            "Its attention and vocabulary are assumed to be the defaults of its class in transformers 5.27, "
            "and two dense layers are assumed because that comes nearest the published total.",
            "The published 952B is the checkpoint's, which may hold prediction layers and media encoders.",
        ),
    ),
    "deepseek-v4-pro": Model(
        name="DeepSeek-V4-Pro", layers=61, hidden=7168, ffn=3072, heads=128, kv_heads=1, head_dim=512,
        vocab=129280, experts=384, top_k=6, shared_experts=1, expert_ffn=3072, sliding_window=128,
        sliding_layers=61, attention_pattern="H" + "HC" * 30, attention_sinks=True, extra_width=192,
        low_rank=LowRankAttention(q_rank=1536, out_rank=1024, out_groups=16),
        sparse=SparseAttention(selected=1024, index_heads=64, index_head_dim=128),
        residual_streams=4, published_params=1.60e12, source=_config_of("deepseek-ai/DeepSeek-V4-Pro"),
        warnings=(_with_prediction_layer("1.6T"),),
    ),
    "qwen3.8-2.4t": Model(
        name="Qwen3.8-2.4T-A95B", layers=92, hidden=8192, ffn=2048, heads=64, kv_heads=4, head_dim=256,
        vocab=248320, experts=512, top_k=10, shared_experts=1, expert_ffn=2048, shared_gate=True,
        attention_pattern="LLLA", attention_gate=True, qk_norm="head",
        linear=LinearAttention(key_heads=16, value_heads=128, key_dim=128, value_dim=128),
        published_params=2.45e12, source=_YANG,
        warnings=(
            "Its layers are assumed to be built as Qwen3.5's are. The published 2.45T is about one layer "
            "more than is counted here, as a multi-token prediction layer would make it.",
        ),
    ),
    "kimi-k3": Model(
        name="Kimi K3", layers=93, hidden=7168, ffn=33792, heads=96, kv_heads=96, head_dim=128,
        vocab=163840, experts=896, top_k=16, shared_experts=2, expert_ffn=3072, expert_latent=3584,
        dense_layers=1, mla=_DEEPSEEK_MLA, attention_gate=True, attention_pattern="LLLA" * 23 + "A",
        linear=LinearAttention(key_heads=96, value_heads=96, key_dim=128, value_dim=128, decay_rank=128),
        attention_residuals=12, tower_params=398_832_640, published_params=2.78e12,
        source=_config_of("moonshotai/Kimi-K3"),
    ),
}


def _computing(rope: Rope | None, eps: float, **others: Any) -> dict[str, Any]:
    usual = {"norm": Norm(eps=eps), "activation": Activation(kind="silu"), "scales": Scales()}
    return {"position_embedding": "rope", "rope": rope} | usual | others


_LLAMA_3 = _computing(Rope(base=5e5, scaling="llama3", factor=8.0, original_length=8192), 1e-5)
_CENTERED = Norm(eps=1e-6, zero_centered=True)
_SWIGLU_OAI = Activation(kind="swiglu_oai", limit=7.0)
_BIASED = Router(score="sigmoid", expert_bias=True)
_HYPERPARAMETERS = {
    "llama-3-8b": _LLAMA_3,
    "llama-3-70b": _LLAMA_3,
    "llama-3-405b": _LLAMA_3,
    "llama-2-13b": _computing(Rope(base=1e4), 1e-5),
    "gemma-7b": _computing(
        Rope(base=1e4), 1e-6, norm=_CENTERED, activation=Activation(kind="gelu_tanh"),
        scales=Scales(embedding=3072**0.5),
    ),
    "mixtral-8x7b": _computing(Rope(base=1e6), 1e-5, router=Router(aux_loss=0.02)),
    "gpt-oss-120b": _computing(
        Rope(base=1.5e5, scaling="yarn", factor=32.0, original_length=4096, truncate=False), 1e-5,
        activation=_SWIGLU_OAI, router=Router(),
    ),
    "qwen3-235b": _computing(Rope(base=1e6), 1e-6, router=Router(aux_loss=0.001)),
    "minimax-m3": _computing(
        Rope(base=5e6, share=0.5), 1e-6, norm=_CENTERED, activation=_SWIGLU_OAI,
        router=replace(_BIASED, scale=2.0),
    ),
    "deepseek-v3": _computing(
        Rope(base=1e4, interleaved=True, scaling="yarn", factor=40.0, original_length=4096,
             mscale_all_dim=1.0),
        1e-6, router=replace(_BIASED, scale=2.5, groups=8, top_groups=4),
    ),
    "glm-5.2": _computing(Rope(base=8e6, interleaved=True), 1e-5, router=replace(_BIASED, scale=2.5)),
    "inkling": _computing(
        None, 1e-6, position_embedding="relative", router=replace(_BIASED, scale=8.0),
        scales=Scales(attention=1 / 128),
        extras=(extras.SHORT_CONVOLUTIONS, extras.SHARED_IN_ROUTER, extras.MULTIPLIERS),
    ),
    "deepseek-v4-pro": _computing(
        Rope(base=1.6e5, share=0.125, interleaved=True, scaling="yarn", factor=16.0, original_length=65536,
             mscale=0.0),
        1e-6, sliding_rope=Rope(base=1e4, share=0.125, interleaved=True),
        activation=Activation(kind="silu", limit=10.0),
        router=Router(score="sqrtsoftplus", scale=2.5, expert_bias=True, hash_layers=3),
    ),
    "qwen3.8-2.4t": _computing(
        Rope(base=1e7, share=0.25), 1e-6, norm=_CENTERED, router=Router(aux_loss=0.001),
    ),
    "kimi-k3": _computing(
        None, 1e-5, position_embedding="none", router=_BIASED,
        activation=Activation(kind="situ", limit=4.0, linear_limit=25.0),
    ),
}
# fmt: on

MODELS: dict[str, Model] = {
    key: replace(model, **_HYPERPARAMETERS[key], warnings=approximations(model) + model.warnings)
    for key, model in _PRESETS.items()
}


def model_preset(name: str) -> Model:
    key = name.strip().lower()
    if key not in MODELS:
        raise unknown_preset(
            "model", name, MODELS, "For another, give its Hub id, its config.json or a shape"
        )
    return MODELS[key]
