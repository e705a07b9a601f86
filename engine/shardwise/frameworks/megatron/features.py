"""Which of Megatron-LM's mechanisms a layout gets. The estimate and the flags both ask here."""

from shardwise.estimator.execution import ALL_GATHER, ALL_TO_ALL, RING
from shardwise.frameworks.megatron import placement
from shardwise.frameworks.megatron.model import hybrid
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout

_HOPPER, _BLACKWELL = 9.0, 10.0
_CAPABILITIES = {"ampere": 8.0, "ada": 8.9, "hopper": _HOPPER, "blackwell": _BLACKWELL, "blackwell-rtx": 12.0}
USERBUFFER_GROUPS = (2, 4, 8, 16, 32)  # assumed: the sizes for which its kernels are compiled
_LEAN_KERNELS = "2025-04"  # approximate: they came with releases 0.12 and 0.13
FLASH_MLA_HEADS = 64  # its kernels take a multiple, so fewer are padded
_MODULES = ("layernorm", "core_attn", "moe_act", "shared_experts", "moe")
MXFP8_TILE = 128  # tokens
_NARROW_MOMENTS = {"adamw-bf16": "bf16", "adamw-8bit": "fp8"}
FULL_MOMENTS = ("fp32", "fp32")


def compute_capability(job: Job) -> float:
    """0 for a chip that it is not known to run on."""
    return _CAPABILITIES.get(job.hardware.family, 0.0) if job.hardware.platform == "cuda" else 0.0


def is_blackwell(job: Job) -> bool:
    """The data-centre kind. Transformer Engine gives the RTX cards the fp8 recipes of Hopper."""
    return compute_capability(job) == _BLACKWELL


def is_hopper(job: Job) -> bool:
    return compute_capability(job) == _HOPPER


def before_hopper(job: Job) -> bool:
    return compute_capability(job) < _HOPPER


def orders_by_one_queue(job: Job, layout: Layout) -> bool:
    """Before Blackwell, TP and CP overlap only if kernels start in the order of their launch."""
    return layout.tp * layout.cp > 1 and compute_capability(job) < _BLACKWELL


def uses_fsdp(layout: Layout) -> bool:
    """Megatron-FSDP. ZeRO-1 is the distributed optimizer."""
    return layout.zero >= 2


def moment_types(job: Job) -> tuple[str, str]:
    """The formats of Adam's first and second moments. Muon's are never narrowed."""
    if job.optimizer == "muon":
        return FULL_MOMENTS
    usual = _NARROW_MOMENTS.get(job.optimizer, "fp32")
    return job.exp_avg_dtype or usual, job.exp_avg_sq_dtype or usual


def is_precision_aware(job: Job, layout: Layout) -> bool:
    """Narrow moments and the optimizer on the CPU both need `--use-precision-aware-optimizer`."""
    return moment_types(job) != FULL_MOMENTS or "optimizer" in layout.offload


def loss_fusion(job: Job, layout: Layout) -> str:
    """Transformer Engine's cross entropy writes its gradient over the logits. It takes no fp16."""
    is_refused = job.cross_entropy_fusion == "te" and layout.precision == "fp16"
    return "native" if is_refused else job.cross_entropy_fusion


def overlaps_param_gather(job: Job, layout: Layout) -> bool:
    """It needs `--overlap-grad-reduce`. Under Megatron-FSDP it is not the job's to turn off."""
    return layout.overlap and (uses_fsdp(layout) or (layout.zero == 1 and job.overlap_param_gather))


def is_before_lean_kernels(job: Job) -> bool:
    """In release 0.11 the loss keeps an fp32 softmax, and the experts' output is kept for the router."""
    return bool(job.software_date and job.software_date < _LEAN_KERNELS)


def _userbuffers_take_format(job: Job, layout: Layout) -> bool:
    """They are made in bf16, or in fp8 for a scale on each tensor or for MXFP8 in whole tiles."""
    if layout.precision == "fp8" and layout.block_scaling:
        return is_blackwell(job) and job.seq_len % (layout.tp * layout.cp * MXFP8_TILE) == 0
    return layout.precision in ("bf16", "fp8")


def uses_userbuffers(job: Job, layout: Layout) -> bool:
    """`--tp-comm-overlap`, by module/base.py of Transformer Engine.

    TELinear turns it off again when it meets one of latent attention's matrices, and HybridModel refuses it
    beside prediction layers.
    """
    wanted = layout.overlap if job.tp_comm_overlap is None else job.tp_comm_overlap
    asked = wanted and layout.sequence_parallel and layout.tp in USERBUFFER_GROUPS
    refused = job.model.mla or job.model.low_rank or (job.mtp_layers and hybrid.is_hybrid(job))
    return (
        asked
        and not refused
        and _userbuffers_take_format(job, layout)
        and placement.on_nvlink(job, layout.tp)
    )


def has_multicast(job: Job) -> bool:
    """It takes an NVSwitch, of Hopper's generation or later. GH200s in a node are wired to each other."""
    return job.hardware.wiring == "switch" and not before_hopper(job)


def ring_refused(job: Job) -> bool:
    """Transformer Engine's ring of keys and values takes no window and no sinks (its context_parallel.py)."""
    return job.model.attention_sinks or any(layer.kind.sliding for layer in job.layer_kinds)


def splits_heads(job: Job, layout: Layout) -> bool:
    """Whether the cp ranks can share out the heads that a TP rank has."""
    model = job.model
    return (model.heads if model.mla else model.kv_heads) % (layout.tp * layout.cp) == 0


def cp_exchange(job: Job, layout: Layout) -> str:
    """The ring always runs beside compute, so a layout without overlap trades tokens for heads if it can."""
    if layout.cp == 1:
        return RING
    if job.model.sparse:  # a token may choose any other
        return ALL_GATHER
    return ALL_TO_ALL if ring_refused(job) or (not layout.overlap and splits_heads(job, layout)) else RING


def can_recompute(job: Job, module: str) -> bool:
    if module == "mlp":
        # The checkpoint would return the bias itself, whose backward pass then calls itself for ever.
        return not job.model.mlp_bias
    return module in _MODULES or (module == "mla_up_proj" and bool(job.model.mla))


def graphed_modules(job: Job, layout: Layout) -> tuple[str, ...]:
    """The parts of a layer that are captured. Routed experts cannot be, since their shapes change."""
    dense = any(not layer.kind.moe for layer in job.layer_kinds) and not layout.expert_overlap
    routing = any(layer.kind.moe for layer in job.layer_kinds) and "moe" not in layout.recompute_modules
    captured = {"attn": True, "mlp": dense, "moe_router": routing, "moe_preprocess": routing}
    return tuple(filter(captured.get, captured))


def offloads_experts(job: Job, layout: Layout) -> bool:
    """Fine-grained offloading, of the routed experts' tensors in every layer."""
    return "activations" in layout.offload and job.model.is_moe


def offloaded_modules(layout: Layout) -> tuple[str, ...]:
    """Where the activation function runs again its input stays at hand, as in Megatron Bridge's recipes."""
    return ("expert_fc1",) if "moe_act" in layout.recompute_modules else ("expert_fc1", "moe_act")


def offloads_layers(job: Job, layout: Layout) -> bool:
    """Transformer Engine's offloading of whole layers. No fine-grained module covers a dense MLP."""
    return "activations" in layout.offload and not job.model.is_moe
