"""The import lines of a recipe, found from the names that its code uses."""

import re
from textwrap import indent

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
        "ComplexRoPE CosSinRoPE Embedding FlexInnerAttention Linear RMSNorm Sigmoid "
        "SlidingWindowFlexInnerAttention Softmax VarlenInnerAttention"
    ),
    "torchtitan.models.common.attention.cp_attention": (
        "AllGatherKVFlexInnerAttention AllGatherKVSlidingWindowFlexInnerAttention UlyssesFlexInnerAttention "
        "UlyssesSlidingWindowFlexInnerAttention UlyssesVarlenInnerAttention"
    ),
    "torchtitan.models.common.attention.cp_mla": "AllGatherKVMLAFlexAttention UlyssesMLAAttention",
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
    "torchtitan.models.deepseek_v3.flavors": "make_mla_attention_config",
    "torchtitan.models.deepseek_v3.model": "DeepSeekV3Model DeepSeekV3TransformerBlock",
    "torchtitan.models.gpt_oss.flavors": "_make_gptoss_attn_config _make_gptoss_experts_config",
    "torchtitan.models.gpt_oss.model": "GptOssModel GptOssTransformerBlock",
    "torchtitan.models.llama3.model": "Llama3Model Llama3TransformerBlock",
    "torchtitan.models.qwen3.model": "Qwen3Model Qwen3TransformerBlock",
    "torchtitan.trainer": "Trainer",
}
_WIDTH = 110


def _from(module: str, names: list[str]) -> str:
    line = f"from {module} import {', '.join(names)}"
    return line if len(line) <= _WIDTH else call(f"from {module} import ", *names)


def call(opening: str, *arguments: str) -> str:
    """Python for a call, an argument a line. Empty arguments are left out."""
    lines = "".join(f"{argument},\n" for argument in arguments if argument)
    return f"{opening}(\n{indent(lines, '    ')})"


def imports_for(code: str) -> str:
    words = set(re.findall(r"\w+", re.sub(r"#.*", "", code)))
    used = {module: [name for name in names.split() if name in words] for module, names in _NAMES.items()}
    lines = [_from(module, names) for module, names in used.items() if names]
    standard = [line for line in lines if not line.startswith("from torchtitan")]
    return "\n".join([*standard, "", "import torch", *lines[len(standard) :]])
