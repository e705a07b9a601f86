"""Each family's hyperparameters, as in the configuration and modeling classes of transformers 5.27.

A family that ships its own code is not here, and so only what its config states is known.
"""

from dataclasses import dataclass, field, replace
from typing import Any

from shardwise.catalog import extras
from shardwise.catalog.huggingface.hyperparameters import corrections
from shardwise.catalog.huggingface.hyperparameters.corrections import Correction, when
from shardwise.catalog.huggingface.hyperparameters.rope import Part
from shardwise.catalog.huggingface.hyperparameters.stated import Stated


@dataclass(frozen=True)
class Conventions:
    defaults: dict[str, Any]  # the config keys that its code reads
    fixed: dict[str, Part] = field(default_factory=dict)  # for a part of the shape, keys that its code fixes
    position_embedding: str = ""  # where it is not rotary
    extras: tuple[str, ...] = ()
    corrections: tuple[Correction, ...] = ()

    @property
    def has_usual_rope(self) -> bool:
        return "rope_theta" in self.defaults

    def reading(self, **defaults: Any) -> "Conventions":
        return replace(self, defaults=self.defaults | defaults)

    def fixing(self, **parts: Part) -> "Conventions":
        merged = {name: self.fixed.get(name, {}) | part for name, part in parts.items()}
        return replace(self, fixed=self.fixed | merged)

    def having(self, *words: str) -> "Conventions":
        return replace(self, extras=self.extras + words)

    def but(self, *more: Correction) -> "Conventions":
        return replace(self, corrections=self.corrections + more)

    def routed(self, normalized: bool | None = None, **defaults: Any) -> "Conventions":
        """By softmax, with the balancing loss of transformers. Without a default, it always normalizes."""
        switch = {} if normalized is None else {"norm_topk_prob": normalized}
        return self.reading(router_aux_loss_coef=0.001).reading(**switch, **defaults)

    def biased(self, scale: float | None = None, groups: tuple[int, int] | None = None) -> "Conventions":
        """By sigmoid, with an expert bias, as DeepSeek-V3 is. Only a stated balancing loss counts."""
        biased = self.reading(aux_loss_alpha=0, seq_aux=bool(groups), scoring_func="sigmoid")
        if scale:
            biased = biased.reading(routed_scaling_factor=scale)
        if groups:
            biased = biased.reading(n_group=groups[0], topk_group=groups[1], norm_topk_prob=True)
        return biased.fixing(router={"expert_bias": True})

    def apply(self, stated: Stated, shape: Part) -> None:
        shape["position_embedding"] = self.position_embedding or "rope"
        for name, part in self.fixed.items():
            if shape.get(name) is not None or name == "activation":
                shape[name] = shape.get(name, {}) | part
        if shape.get("sliding_rope"):
            shape["sliding_rope"] |= self.fixed.get("rope", {})
        shape["extras"] += self.extras
        for correct in self.corrections:
            correct(stated, shape)


def _rotary(eps: float, base: float = 1e4, function: str = "silu", **defaults: Any) -> Conventions:
    return Conventions({"rms_norm_eps": eps, "rope_theta": base, "hidden_act": function, **defaults})


def _layer_normed(function: str, embedding: str = "", **defaults: Any) -> Conventions:
    usual = {"layer_norm_epsilon": 1e-5, "activation_function": function}
    rotary = {} if embedding else {"rope_theta": 1e4}
    return Conventions(usual | rotary | defaults, {"norm": {"kind": "layer"}}, embedding)


def _without_rope(embedding: str, **defaults: Any) -> Conventions:
    return Conventions({"hidden_act": "silu", **defaults}, position_embedding=embedding)


def _yarn(factor: float, length: int, **more: Any) -> dict[str, Any]:
    return {"rope_type": "yarn", "factor": factor, "original_max_position_embeddings": length, **more}


def _by_layer(full: float, sliding: float, **of_full: Any) -> dict[str, Any]:
    return {"full_attention": {"rope_theta": full, **of_full}, "sliding_attention": {"rope_theta": sliding}}


# fmt: off
_PAIRED, _CENTERED, _AFTER = {"interleaved": True}, {"zero_centered": True}, {"after": True}
_OAI = {"kind": "swiglu_oai"}
_TEMPERED = {"mscale": 1, "mscale_all_dim": 1, "llama_4_scaling_beta": 0.1}
_QWEN3_5 = _rotary(1e-6, partial_rotary_factor=0.25).fixing(norm=_CENTERED)
_GEMMA = _rotary(1e-6, function="gelu_pytorch_tanh").but(corrections.scaled_embedding)
_GEMMA2 = (Conventions({"rms_norm_eps": 1e-6, "rope_theta": 1e4, "hidden_activation": "gelu_pytorch_tanh"})
    .reading(final_logit_softcapping=None).but(corrections.scaled_embedding))
_GEMMA4 = (_GEMMA2.fixing(scales={"attention": 1}).having(extras.VALUE_NORM).reading(partial_rotary_factor=1,
    rope_parameters=_by_layer(1e6, 1e4, rope_type="proportional", partial_rotary_factor=0.25)))
_PHI3 = _rotary(1e-5, partial_rotary_factor=1).but(corrections.phi3)
_DEEPSEEK_V3 = _rotary(1e-6, rope_interleave=True).biased(2.5, (8, 4))
_GLM = _rotary(1.5625e-7, partial_rotary_factor=0.5).fixing(rope=_PAIRED)
_GLM_MOE = _rotary(1e-5, partial_rotary_factor=0.5).biased(1, (1, 1))
_MINIMAX = _rotary(1e-5, 1e6, rotary_dim=0).routed().but(corrections.multiplied)
_MINIMAX_M3 = (_rotary(1e-6, 5e6, "swigluoai", partial_rotary_factor=1, rotary_dim=64, swiglu_limit=7)
    .biased(2).fixing(norm=_CENTERED, activation=_OAI))
_GPT2 = (_layer_normed("gelu_new", "learned", scale_attn_weights=True, scale_attn_by_inverse_layer_idx=False)
    .but(corrections.gpt2, when(extras.MULTIPLIERS, "scale_attn_by_inverse_layer_idx")))
_GPTJ = _layer_normed("gelu_new", rotary_dim=64).fixing(rope=_PAIRED).having(extras.PARALLEL_BLOCKS)
_FALCON = (_layer_normed("gelu", alibi=False, parallel_attn=True)
    .but(corrections.falcon, when(extras.PARALLEL_BLOCKS, "parallel_attn")))
_IF_PARALLEL = when(extras.PARALLEL_BLOCKS, "use_parallel_residual")
_GRANITE = _rotary(
    1e-6, embedding_multiplier=1, residual_multiplier=1, attention_multiplier=1, logits_scaling=1)
_COHERE = _layer_normed("silu", logit_scale=0.0625).fixing(rope=_PAIRED).having(extras.PARALLEL_BLOCKS)
_APERTUS = _rotary(1e-5, 12e6, "xielu", rope_parameters={
    "rope_type": "llama3", "rope_theta": 12e6, "factor": 8, "original_max_position_embeddings": 8192})
_LONGCAT = (_rotary(1e-5, 1e7, routed_scaling_factor=6).having(extras.MULTIPLIERS)
    .fixing(rope=_PAIRED, router={"normalized": False, "expert_bias": True}))
_LFM2 = Conventions({"norm_eps": 1e-5, "rope_theta": 1e6}).fixing(activation={"kind": "silu"})

CONVENTIONS: dict[str, Conventions] = {
    **dict.fromkeys(("llama", "mistral", "ministral", "qwen2", "qwen3", "seed_oss"), _rotary(1e-6)),
    "mllama": _rotary(1e-5, 5e5).having(extras.CROSS_ATTENTION),
    "llama4": _rotary(1e-5, 5e5, use_qk_norm=True, attn_temperature_tuning=True).routed()
        .fixing(rope=_PAIRED, router={"score": "sigmoid", "normalized": False})
        .having(extras.INPUT_WEIGHTED_EXPERTS).but(corrections.listed_rotation)
        .but(when(extras.QK_L2_NORM, "use_qk_norm"))
        .but(when(extras.QUERY_TEMPERATURE, "attn_temperature_tuning")),
    "ministral3": _rotary(1e-5, 1e6, rope_parameters=_yarn(16, 16384, rope_theta=1e6, **_TEMPERED)),
    "mixtral": _rotary(1e-5, 1e6).routed(),
    "mistral4": _rotary(1e-6, rope_parameters=_yarn(128, 8192, rope_theta=1e4, **_TEMPERED))
        .reading(rope_interleave=True, routed_scaling_factor=1, n_group=1, topk_group=1, norm_topk_prob=True),
    **dict.fromkeys(("qwen2_vl", "qwen2_5_vl"), _rotary(1e-5, 1e6)),
    **dict.fromkeys(("qwen2_moe", "qwen3_moe"), _rotary(1e-6).routed(normalized=False)),
    "qwen3_vl": _rotary(1e-6, 5e5),
    "qwen3_vl_moe": _rotary(1e-6, 5e5).routed(),
    "qwen3_next": _QWEN3_5.routed(normalized=True),
    "qwen3_5": _QWEN3_5,
    "qwen3_5_moe": _QWEN3_5.routed(),
    "gemma": _GEMMA.fixing(norm=_CENTERED).but(corrections.gemma),
    "gemma2": _GEMMA2.fixing(norm=_CENTERED)
        .reading(query_pre_attn_scalar=256, final_logit_softcapping=30, attn_logit_softcapping=50),
    "gemma3": _GEMMA2.fixing(norm=_CENTERED).reading(query_pre_attn_scalar=256)
        .reading(attn_logit_softcapping=None, rope_theta=1e6, rope_local_base_freq=1e4),
    **dict.fromkeys(("gemma4", "gemma4_unified"), _GEMMA4),
    "phi": _layer_normed("gelu_new", partial_rotary_factor=0.5).having(extras.PARALLEL_BLOCKS),
    **dict.fromkeys(("phi3", "phi4_multimodal"), _PHI3),
    "phimoe": _rotary(1e-5, 1e6).routed().fixing(router={"score": "sparsemixer"}),
    "deepseek_v2": _rotary(1e-6, scoring_func="softmax", topk_method="greedy", aux_loss_alpha=0, seq_aux=True)
        .reading(routed_scaling_factor=1, n_group=1, topk_group=1, norm_topk_prob=False).fixing(rope=_PAIRED),
    **dict.fromkeys(("deepseek_v3", "deepseek_v32", "kimi_k2"), _DEEPSEEK_V3),
    "deepseek_v4": _rotary(1e-6, compress_rope_theta=1.6e5, partial_rotary_factor=0.125, swiglu_limit=10)
        .biased(1.5).reading(scoring_func="sqrtsoftplus").but(corrections.deepseek_v4),
    "kimi_linear": _without_rope("none", rms_norm_eps=1e-5).biased(2.446, (1, 1))
        .but(corrections.kimi_linear),
    **dict.fromkeys(("glm", "glm4"), _GLM),
    "glm4v": _rotary(1e-5, partial_rotary_factor=1).fixing(rope=_PAIRED),
    **dict.fromkeys(("glm4_moe", "glm4v_moe"), _GLM_MOE),
    "glm4_moe_lite": _rotary(1e-5, rope_interleave=True).biased(1.8, (1, 1)),
    "glm_moe_dsa": _rotary(1e-5, rope_interleave=True).biased(2.5, (1, 1)),
    # Its configs state a balancing loss of 0.9, which as a loss in every layer would swamp the model's own.
    "gpt_oss": _rotary(1e-5, 1.5e5, swiglu_limit=7, rope_parameters=_yarn(32, 4096, truncate=False))
        .fixing(activation=_OAI),
    **dict.fromkeys(("minimax", "minimax_text_01", "minimax_m1"), _MINIMAX),
    "minimax_m2": _rotary(1e-6, 5e6, partial_rotary_factor=1, rotary_dim=0).biased(),
    **dict.fromkeys(("minimax_m3", "minimax_m3_vl"), _MINIMAX_M3),
    "inkling": _without_rope("relative", rms_norm_eps=1e-6).biased(8).but(corrections.inkling)
        .having(extras.SHORT_CONVOLUTIONS, extras.SHARED_IN_ROUTER, extras.MULTIPLIERS),
    "gpt2": _GPT2,
    "gpt_bigcode": _GPT2,
    "gpt_neo": _layer_normed("gelu_new", "learned").fixing(scales={"attention": 1}),
    "gpt_neox": _layer_normed("gelu", rotary_pct=0.25, use_parallel_residual=True).but(_IF_PARALLEL),
    **dict.fromkeys(("gptj", "codegen"), _GPTJ),
    "opt": _layer_normed("relu", "learned", do_layer_norm_before=True).but(corrections.opt),
    "bloom": _layer_normed("gelu_new", "alibi", apply_residual_connection_post_layernorm=False)
        .but(when(extras.NORMED_RESIDUAL, "apply_residual_connection_post_layernorm")),
    **dict.fromkeys(("falcon", "refinedweb", "refinedwebmodel"), _FALCON),
    "mpt": _layer_normed("gelu", norm_type="").but(corrections.mpt).reading(**{
        "attn_config.alibi": True, "attn_config.rope": False, "attn_config.clip_qkv": 0,
        "attn_config.softmax_scale": 0}),
    "dbrx": _layer_normed("silu", clip_qkv=0, router_aux_loss_coef=0),
    "olmo": _layer_normed("silu", clip_qkv=0),
    "olmo2": _rotary(1e-5).fixing(norm=_AFTER),
    "olmo3": _rotary(1e-5, 5e5, rope_local_base_freq=5e5).fixing(norm=_AFTER),
    "olmoe": _rotary(1e-5, clip_qkv=0).routed(normalized=False, router_aux_loss_coef=0.01),
    "flex_olmo": _rotary(1e-6, 5e5).routed(normalized=False, router_aux_loss_coef=0.01).fixing(norm=_AFTER),
    "olmo_hybrid": _rotary(1e-6).fixing(norm=_AFTER).but(corrections.olmo_hybrid),
    "granite": _GRANITE,
    **dict.fromkeys(("granitemoe", "granitemoeshared"), _GRANITE.routed()),
    "granitemoehybrid": _GRANITE.routed(position_embedding_type="").but(corrections.granite_hybrid),
    "cohere": _COHERE.reading(rope_theta=5e5),
    "cohere2": _COHERE.but(corrections.sliding_rotation),
    "starcoder2": _layer_normed("gelu_pytorch_tanh"),
    "stablelm": _layer_normed("silu", partial_rotary_factor=0.25, use_parallel_residual=False)
        .but(_IF_PARALLEL),
    "smollm3": _rotary(1e-6, 2e6).but(corrections.listed_rotation),
    "nemotron": _layer_normed("relu2", partial_rotary_factor=0.5).fixing(norm=_CENTERED),
    "arcee": _rotary(1e-5, function="relu2"),
    **dict.fromkeys(("apertus", "apertus1p5"), _APERTUS),
    "exaone4": _rotary(1e-5).fixing(norm=_AFTER).but(corrections.exaone),
    "exaone_moe": _rotary(1e-5).biased(2.5, (1, 1)).but(corrections.exaone),
    "ernie4_5": _rotary(1e-5, 5e5).fixing(rope=_PAIRED),
    "ernie4_5_moe": _rotary(1e-5, 5e5, moe_use_aux_free=True).routed().fixing(rope=_PAIRED),
    **dict.fromkeys(("hunyuan_v1_dense", "hunyuan_v1_moe"), _rotary(1e-5).but(corrections.hunyuan)),
    "internlm3": _rotary(1e-5),
    "bitnet": _rotary(1e-5, 5e5, "relu2").having(extras.INNER_NORMS),
    "minicpm3": _rotary(1e-5, scale_emb=12, scale_depth=1.4, dim_model_base=256).but(corrections.minicpm3),
    "nemotron_h": Conventions({"layer_norm_epsilon": 1e-5, "mlp_hidden_act": "relu2"}, {}, "none")
        .biased(1, (1, 1)),
    "bamba": _rotary(1e-5).fixing(rope={"share": 0.5}),
    "falcon_h1": _rotary(1e-5, embedding_multiplier=1, lm_head_multiplier=1).but(corrections.multiplied),
    "jamba": _without_rope("none", rms_norm_eps=1e-6).routed().fixing(router={"normalized": False}),
    "lfm2": _LFM2,
    "lfm2_moe": _LFM2.reading(scoring_func="sigmoid", use_expert_bias=True, routed_scaling_factor=1)
        .reading(norm_topk_prob=True),
    "bailing_hybrid": _rotary(1e-6, 6e6, expert_swiglu_limit_list=0, share_expert_swiglu_limit_list=0)
        .biased(2.5, (8, 4)).fixing(rope=_PAIRED)
        .but(when(extras.LAYER_LIMITS, "expert_swiglu_limit_list", "share_expert_swiglu_limit_list")),
    "mimo_v2_flash": _rotary(1e-5, 5e6, swa_rope_theta=1e4, partial_rotary_factor=0.334)
        .reading(attention_value_scale=0.707).biased(1, (1, 1)).but(corrections.mimo),
    **dict.fromkeys(("longcat_flash", "longcat_flash_ngram"), _LONGCAT),
    "step3p5": Conventions({"rms_norm_eps": 1e-5, "swiglu_limits": 0, "swiglu_limits_shared": 0})
        .biased(1).fixing(norm=_CENTERED, activation={"kind": "silu"})
        .but(corrections.step, when(extras.LAYER_LIMITS, "swiglu_limits", "swiglu_limits_shared")),
    "laguna": _rotary(1e-6, partial_rotary_factor=1, moe_router_logit_softcapping=0).biased(1)
        .reading(rope_parameters=_by_layer(5e5, 1e4, partial_rotary_factor=0.5))
        .but(when(extras.CAPPED_ROUTER, "moe_router_logit_softcapping")),
    "afmoe": _rotary(1e-5, mup_enabled=False).biased(1)
        .but(corrections.scaled_embedding, corrections.sliding_rotation),
    "hy_v3": _rotary(1e-5, 11158840).biased(2.826),
    "minicpm5_moe": _rotary(1e-6, 5e6).biased(3.66, (1, 1)),
    "jais2": _layer_normed("relu2"),
}
# fmt: on
