"""The import lines of a recipe, found from the names that its code uses."""

import re

from shardwise.frameworks.torchtitan.python_text import call

_NAMES = {
    "dataclasses": "dataclass",
    "functools": "partial",
    "torchtitan.components.data.loader": "BaseDataLoader",
    "torchtitan.components.data.types": "TokenizedTrainingMicrobatch",
    "torchtitan.components.loss": "ChunkedLossWrapper CrossEntropyLoss",
    "torchtitan.components.optim": "AdamW Optim OptimizersContainer",
    "torchtitan.components.tokenizer": "BaseTokenizer",
    "torchtitan.config": "DebugConfig TrainingConfig",
    "torchtitan.config.parallelism": "ParallelismConfig",
    "torchtitan.config.transform": (
        "ContextParallelTransform MXFP8GroupedLinearConverter MXFP8LinearConverter TokenDispatcherTransform"
    ),
    "torchtitan.distributed.activation_remat": (
        "ActivationRematConfig DefaultActivationRematConfig FullActivationRematConfig"
    ),
    "torchtitan.distributed.context_parallel": "HeadTailCPLoadBalancer",
    "torchtitan.models.common": (
        "BinaryActivationFn ClampedSwiGLU ComplexRoPE CosSinRoPE Embedding FlexInnerAttention Linear "
        "MicrobatchWiseLoadBalanceLoss RMSNorm Sigmoid SiTUGLU SlidingWindowFlexInnerAttention Softmax "
        "SqrtSoftplus SwiGLU VarlenInnerAttention"
    ),
    "torchtitan.models.common.attention.cp_attention": (
        "AllGatherKVFlexInnerAttention AllGatherKVSlidingWindowFlexInnerAttention UlyssesFlexInnerAttention "
        "UlyssesSlidingWindowFlexInnerAttention UlyssesVarlenInnerAttention"
    ),
    "torchtitan.models.common.attention.cp_gdn": "ContextParallelInnerGDN",
    "torchtitan.models.common.attention.cp_kda": "ContextParallelInnerKDA",
    "torchtitan.models.common.attention.cp_mla": "AllGatherKVMLAFlexAttention UlyssesMLAAttention",
    "torchtitan.models.common.attention.gdn": "InnerGDN",
    "torchtitan.models.common.attention.kda": "InnerKDA",
    "torchtitan.models.common.attention.mla": "MLAAttention",
    "torchtitan.models.common.config_utils": (
        "make_ffn_config make_gqa_config make_moe_config make_routed_experts_config make_router_config "
        "make_shared_expert_ffn_config"
    ),
    "torchtitan.models.common.decoder_sharding": (
        "lm_head_sharding_config norm_sharding_config pre_lm_head_norm_sharding_config "
        "token_embedding_sharding_config"
    ),
    "torchtitan.models.common.moe.token_dispatcher": "DeepEPTokenDispatcher",
    "torchtitan.models.deepseek_v3.flavors": "make_deepseek_v3_router_config make_mla_attention_config",
    "torchtitan.models.deepseek_v3.model": "DeepSeekV3Model DeepSeekV3TransformerBlock",
    "torchtitan.models.deepseek_v4.flavors": "_HC_INIT _make_v4_attn_config _make_v4_moe_config",
    "torchtitan.models.deepseek_v4.mhc": "HcHead HcPost HcPre",
    "torchtitan.models.deepseek_v4.model": "DeepSeekV4Model DeepSeekV4TransformerBlock",
    "torchtitan.models.deepseek_v4.sharding": (
        "hc_head_sharding_config hc_post_sharding_config hc_pre_sharding_config"
    ),
    "torchtitan.models.gpt_oss.flavors": "_make_gptoss_attn_config _make_gptoss_experts_config",
    "torchtitan.models.gpt_oss.model": "GptOssModel GptOssTransformerBlock",
    "torchtitan.models.kimi_k3.flavors": "_kda_config _latent_moe_config _mla_config",
    "torchtitan.models.kimi_k3.model": "AttentionResidual KimiK3Model KimiK3TransformerBlock",
    "torchtitan.models.kimi_k3.sharding": "tp_unsharded_weight_sharding_config",
    "torchtitan.models.llama3.model": "Llama3Model Llama3TransformerBlock",
    "torchtitan.models.qwen3.model": "Qwen3Model Qwen3TransformerBlock",
    "torchtitan.models.qwen3_5.flavors": (
        "_qwen35_attention_config _qwen35_deltanet_config _shared_experts_config"
    ),
    "torchtitan.models.qwen3_5.model": "OffsetRMSNorm Qwen35Model Qwen35TransformerBlock",
    "torchtitan.models.qwen3_5.sharding": "decoder_norm_sharding_config transformer_block_sharding_config",
    "torchtitan.trainer": "Trainer",
}
_WIDTH = 110


def _from(module: str, names: list[str]) -> str:
    line = f"from {module} import {', '.join(names)}"
    return line if len(line) <= _WIDTH else call(f"from {module} import ", *names)


def imports_for(code: str) -> str:
    words = set(re.findall(r"\w+", re.sub(r"#.*", "", code)))
    used = {module: [name for name in names.split() if name in words] for module, names in _NAMES.items()}
    lines = [_from(module, names) for module, names in used.items() if names]
    standard = [line for line in lines if not line.startswith("from torchtitan")]
    return "\n".join([*standard, "", "import torch", *lines[len(standard) :]])
