"""A job from Megatron-LM's settings, old spellings included."""

from functools import partial
from math import lcm

from shardwise.frameworks.common.read.cluster import CHIPS
from shardwise.frameworks.common.read.findings import ANSWER, Findings, Readers
from shardwise.frameworks.megatron.read.files import PIECE, is_listed
from shardwise.frameworks.megatron.read.hybrid import PATTERNS
from shardwise.frameworks.megatron.read.model import has_experts, read_model
from shardwise.frameworks.megatron.read.pipeline import refuse_unequal_stages, stage_layers, virtual_stages
from shardwise.frameworks.megatron.read.switches import read_switches
from shardwise.frameworks.megatron.read.unmapped import report_unmapped
from shardwise.frameworks.megatron.settings import (
    FSDP,
    JOB,
    LAYOUT,
)
from shardwise.inputs.settings import Settings, UnknownError
from shardwise.job.job import MOMENT_TYPES

_NARROW_OPTIMIZERS = {"bf16": "adamw-bf16", "fp8": "adamw-8bit"}
_TORCH_TYPES = {
    "torch.float32": "fp32",
    "torch.bfloat16": "bf16",
    "torch.float16": "fp16",
    "torch.uint8": "fp8",
}
_MOMENT_FLAGS = ("exp_avg_dtype", "exp_avg_sq_dtype")
_TIGHT_CAPACITY = 1.25  # up to this, real data fills the busiest chip's experts to their capacity
_TYPES = {name: name for name in MOMENT_TYPES} | _TORCH_TYPES | {"auto": None}
_MODEL_SWITCHES = {
    "model.gated": "swiglu",
    "model.tied_embeddings": "untie_embeddings_and_output_weights",
    "model.kv_heads": "group_query_attention",
}
# Flags that were gone before fused attention became the default.
_OLD = ("checkpoint_activations", "data_impl", "DDP_impl", "deepspeed", "model_parallel_size")


def _chips(found: Findings) -> int:
    """A script's default of one node is often too few for its own degrees."""
    chips = found.settings.count("world_size", CHIPS)
    tp, pp, cp, ep, expert_tp = (
        found.values.get(f"layout.{key}", 1) for key in ("tp", "pp", "cp", "ep", "expert_tp")
    )
    least = pp * lcm(tp * cp, ep * expert_tp)
    if chips % least:
        raise UnknownError(
            f"The files launch {chips:,} GPUs, but their degrees need a multiple of {least:,}."
        )
    return chips


def _zero(settings: Settings) -> int:
    distributed = settings.switch("use_distributed_optimizer")
    if settings.switch("use_megatron_fsdp", "use_custom_fsdp"):
        return int(FSDP["zero"].read(settings))
    if settings.switch("use_torch_fsdp2"):
        keeps_weights = settings.switch("torch_fsdp2_no_reshard_after_forward")
        return 3 if settings.switch("torch_fsdp2_reshard_after_forward", default=not keeps_weights) else 2
    if settings.switch("deepspeed"):
        return settings.count("zero_stage", least=0)
    return int(distributed)


def _recompute(settings: Settings) -> str:
    granularity = settings.option("recompute_granularity") or "none"
    if settings.switch("checkpoint_activations") or settings.option("activations_checkpoint_method"):
        return "full"
    is_selective = settings.switch("recompute_activations") or settings.switch("moe_layer_recompute")
    return "selective" if is_selective else granularity


def _precision(settings: Settings) -> str:
    formats = {
        "fp4": bool(settings.option("fp4_format", "fp4")),
        "fp8": bool(settings.option("fp8_format", "fp8"))
        or settings.switch("fp8_hybrid")
        or settings.switch("fp8_e4m3"),
        "bf16": settings.switch("bf16"),
        "fp16": settings.switch("fp16"),
    }
    if settings.whole and not any(formats.values()):
        raise UnknownError("Without --bf16 or --fp16 it trains in fp32, which Shardwise does not price.")
    return next(filter(formats.get, formats), "bf16")


def _grad_dtype(settings: Settings) -> str:
    """As `validate_args` settles `accumulate_allreduce_grads_in_fp32`."""
    in_bf16, in_fp32 = map(settings.switch, ("grad_reduce_in_bf16", "accumulate_allreduce_grads_in_fp32"))
    main = settings.choice(_TYPES, "main_grads_dtype", default="fp32")
    is_sharded = settings.switch("use_megatron_fsdp")
    if is_sharded and (stated := settings.choice(_TYPES, "megatron_fsdp_main_grads_dtype", default="auto")):
        return str(stated)
    if settings.switch("fp16"):
        return "fp32" if in_fp32 else "fp16"
    return "bf16" if in_bf16 or (main == "bf16" and not in_fp32) else "fp32"


def _flash_attention(settings: Settings) -> bool:
    backend = settings.word("attention_backend").removeprefix("attnbackend.")
    asked = [
        settings.switch(name) for name in ("use_flash_attn", "use_flash_attn_v2", "use_flash_attn_triton")
    ]
    is_local = settings.word("transformer_impl") == "local" or any(name in settings.table for name in _OLD)
    return backend not in ("unfused", "local") if backend else any(asked) or not is_local


def _offload(settings: Settings) -> list[str]:
    layers = LAYOUT["offload_layers"].read(settings)
    activations = settings.switch("fine_grained_activation_offloading") or layers > 0
    optimizer = settings.switch("optimizer_cpu_offload", "cpu_optimizer")
    if optimizer and settings.number("optimizer_offload_fraction", default=1) < 1:
        raise UnknownError("It offloads a part of the optimizer, and Shardwise prices all of it or none.")
    return [
        what
        for what, is_offloaded in (("activations", activations), ("optimizer", optimizer))
        if is_offloaded
    ]


def _optimizer(settings: Settings) -> str | None:
    names = {"adam": "adamw", "adamw": "adamw", "muon": "muon", "dist_muon": "muon"}
    if settings.choice(names, "optimizer", default="adam") == "muon":
        return "muon"
    first, second = (settings.choice(_TYPES, name, default="fp32") for name in _MOMENT_FLAGS)
    return _NARROW_OPTIMIZERS.get(first) if first == second else None


def _moment_type(found: Findings, name: str) -> str | None:
    """None where the job's optimizer says it."""
    stated = found.settings.choice(_TYPES, name, default="fp32")
    return None if stated == "fp32" or found.values.get("optimizer", "adamw") != "adamw" else stated


def _routing_imbalance(found: Findings) -> float | None:
    """None for whatever the router makes of real data. A capacity caps each expert's share."""
    settings = found.settings
    capacity = settings.number("moe_expert_capacity_factor", default=-1)
    # Under 1 it drops tokens, and with padding every chip computes more than its share.
    if capacity >= 0 and (capacity < 1 or settings.switch("moe_pad_expert_input_to_capacity")):
        found.expect("moe_expert_capacity_factor", 1)
    if 0 <= capacity <= _TIGHT_CAPACITY and not settings.switch("moe_router_force_load_balancing"):
        return max(1, capacity)
    settings.consulted.clear()
    return 1 if settings.switch("moe_router_force_load_balancing") else None


def _prediction_layers(settings: Settings) -> int:
    """In a hybrid's pattern each follows a slash, and that count wins."""
    stated: int = JOB["mtp_layers"].read(settings)
    return settings.word(*PATTERNS).count("/") or stated


def _uses_graphs(settings: Settings) -> bool:
    older = [settings.switch(name) for name in ("enable_cuda_graph", "external_cuda_graph")]
    return bool(settings.option("cuda_graph_impl")) or any(older)


def _degrees(found: Findings) -> Readers:
    settings = found.settings
    readers = LAYOUT.readers(settings, "tp", "pp", "cp", "ep", prefix="layout.")
    if not has_experts(settings) and found.maybe(readers["layout.ep"]) == 1:
        settings.get("expert_tensor_parallel_size", "moe_token_dispatcher_type")
        return readers
    return readers | {
        "layout.expert_tp": lambda: settings.count(
            LAYOUT["expert_tp"].name, default=found.values.get("layout.tp")
        ),
        **LAYOUT.readers(settings, "dispatcher", "expert_overlap", prefix="layout."),
        "routing_imbalance": lambda: _routing_imbalance(found),
    }


def _batch(found: Findings) -> Readers:
    settings = found.settings

    def global_batch() -> int:
        if settings.get(JOB["global_batch"].name) or not settings.whole:
            return int(JOB["global_batch"].read(settings))
        return int(found.need("layout.microbatch") * found.need("layout.dp"))

    def sequences() -> int:
        stated = settings.count("train_samples", default=0, least=0)
        return stated or settings.count("train_iters", default=0, least=0) * int(found.need("global_batch"))

    return {
        "chips": lambda: _chips(found),
        "layout.dp": found.data_parallel,
        **JOB.readers(settings, "seq_len"),
        **LAYOUT.readers(settings, "microbatch", prefix="layout."),
        "global_batch": global_batch,
        "tokens": lambda: found.maybe(lambda: found.budget(sequences())),
    }


def _execution(found: Findings) -> Readers:
    settings = found.settings

    def modules() -> list[str] | None:
        named = settings.words("recompute_modules") or ["core_attn"]
        if settings.switch("moe_layer_recompute"):
            named.append("moe")
        return named if found.values.get("layout.recompute") == "selective" else None

    def layers() -> int | None:
        count = ("recompute_num_layers", "activations_checkpoint_num_layers", "checkpoint_num_layers")
        stated = found.maybe(lambda: settings.count(*count))
        by_block = settings.word("recompute_method", "activations_checkpoint_method") == "block"
        return stated or settings.count(*count) if by_block else None

    return {
        "layout.virtual_stages": lambda: virtual_stages(found),
        "layout.schedule": lambda: "interleaved" if virtual_stages(found) > 1 else "1f1b",
        "layout.stage_layers": lambda: stage_layers(found),
        "layout.zero": lambda: _zero(settings),
        "layout.replicas": lambda: (
            None if settings.switch("deepspeed") else LAYOUT["replicas"].read(settings)
        ),
        "layout.sequence_parallel": lambda: (
            LAYOUT["sequence_parallel"].read(settings) or found.need("layout.tp") == 1
        ),
        "layout.recompute": lambda: _recompute(settings),
        "layout.recompute_modules": modules,
        "layout.recompute_layers": layers,
        "layout.offload": lambda: _offload(settings),
        **LAYOUT.readers(settings, "offload_layers", prefix="layout."),
        "layout.precision": lambda: _precision(settings),
        "layout.block_scaling": lambda: (
            (settings.word("fp8_recipe") in ("mxfp8", "blockwise") and _precision(settings) == "fp8") or None
        ),
        "layout.grad_dtype": lambda: _grad_dtype(settings),
        "layout.flash_attention": lambda: _flash_attention(settings),
        **LAYOUT.readers(settings, "overlap", prefix="layout."),
        "layout.cuda_graphs": lambda: _uses_graphs(settings) or None,
        "optimizer": lambda: _optimizer(settings),
        **{name: partial(_moment_type, found, name) for name in _MOMENT_FLAGS},
        "mtp_layers": lambda: _prediction_layers(settings) or None,
    }


def read(found: Findings) -> None:
    settings = found.settings
    # A log promises the defaults only where it lists every argument, from the first letter to the last.
    settings.whole = bool(settings.written) or is_listed(settings)
    read_model(found)
    if not settings.whole and "model.layers" in found.values:
        for key, name in _MODEL_SWITCHES.items():
            if name not in settings.table and found.sources.get(key) is not ANSWER:
                found.values.pop(key, None)
                found.ask(key)
    if settings.get(PIECE) and not settings.table.keys() & {"micro_batch_size", "batch_size"}:
        settings.whole = False
    found.derive_all(_degrees(found) | _batch(found) | _execution(found))
    read_switches(found)
    found.maybe(lambda: refuse_unequal_stages(found))
    report_unmapped(found)
