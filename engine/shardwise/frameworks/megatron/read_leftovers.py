"""The flags that no key of a job holds: those that were not read, and those that a run lacks."""

from shardwise.catalog.hardware_spec import load_hardware
from shardwise.frameworks.megatron.read_model import has_experts
from shardwise.reading.findings import Findings

# Those that change neither time nor memory, and those that the estimate takes for granted.
_HARMLESS = (
    r"(^|_)(lr|log|logging|save|load|eval|valid|test|data|dataset|dataloader|tokenizer|tiktoken|tensorboard"
    r"|wandb|ckpt|seed|adam|init|exit|rotary|rope|yarn|mscale|epsilon|eps|timeout|warmup|split|workers|mmap"
    r"|profile|master|node_rank|rdzv|nnodes|nproc|mask|coeff|amax|path|file|dir|name|loss_scale|weight_decay"
    r"|clip_grad|gc|hysteresis|backend|resume|abort|position_embeddings?|divisible_by|deepspeed|config"
    r"|position_ids)(_|$)"
    r"|^moe_(router_|grouped_gemm|permute_fusion)|^cross_entropy|^no_(bias_dropout|masked_softmax)_fusion"
    r"|^(use_mcore_models|calculate_per_token_loss|apply_layernorm_1p|apply_query_key_layer_scaling|finetune"
    r"|te_rng_tracker|cuda_graph_(modules|scope)|fp8_param_gather|fp4_recipe|layer_wise_param_layout"
    r"|megatron_fsdp_grad_comm_dtype|overlap_(param_gather|cpu_optimizer_d2h_h2d)|cp_comm_type|framework"
    r"|use_precision_aware_optimizer|no_overlap_p2p_communication|offload_modules|mtp_loss_scaling_factor"
    r"|bf16|fp16|transformer_impl|recompute_\w+|cpu_offloading|optimizer_\w*offload\w*|moe_layer_freq"
    r"|squared_relu|use_fused_weighted_squared_relu|no_bias_gelu_fusion|spec"
    r"|tp_comm_overlap|work_group|workspace|train_(iters|samples|mode)|(attention|hidden)_dropout)$"
)
_WEIGHTY = (
    "attention_softmax_in_fp32", "fp32_residual_connection", "distribute_saved_activations",
    "rampup_batch_size", "empty_unused_memory_level", "moe_expert_capacity_factor",
    "moe_shared_expert_overlap", "deterministic_mode", "delay_wgrad_compute",
    "defer_embedding_wgrad_compute", "first_last_layers_bf16", "hybrid_attention_ratio",
    "partition_activations", "use_legacy_models", "moe_layer_recompute",
)  # fmt: skip


def _could_overlap_tp(found: Findings) -> bool:
    """As `features.uses_userbuffers` decides it, for a job that is not whole yet."""
    values = found.values
    if "hardware" not in values or "model.mla" in values or values.get("layout.tp", 1) == 1:
        return False
    hardware = load_hardware(values["hardware"])
    on_nvlink = hardware.link == "NVLink" and hardware.domain % values["layout.tp"] == 0
    return bool(on_nvlink and values.get("layout.sequence_parallel") and values.get("layout.overlap"))


def _unlike_the_estimate(found: Findings) -> list[str]:
    """What the estimate takes for granted, and this run lacks."""
    settings, values = found.settings, found.values
    wanted = {
        "overlap_param_gather": values.get("layout.overlap") and values.get("layout.zero") == 1,
        "tp_comm_overlap": _could_overlap_tp(found),
        "moe_grouped_gemm": has_experts(settings),
        "cross_entropy_loss_fusion": True,
    }
    lacking = [f"--{name.replace('_', '-')}" for name in wanted if wanted[name] and not settings.switch(name)]
    if (
        has_experts(settings)
        and settings.word("moe_token_dispatcher_type", default="allgather") == "allgather"
    ):
        lacking.append("--moe-token-dispatcher-type alltoall")
    dropouts = ("attention_dropout", "hidden_dropout")
    return lacking + [
        f"--{name.replace('_', '-')} 0" for name in dropouts if settings.number(name, default=0.1)
    ]


def report_leftovers(found: Findings) -> None:
    if "model.layers" in found.values and (lacking := found.maybe(lambda: _unlike_the_estimate(found))):
        found.notes.append(f"The estimate assumes these flags, which the run lacks: {', '.join(lacking)}.")
    found.ignored += found.settings.unread(_HARMLESS, _WEIGHTY)
