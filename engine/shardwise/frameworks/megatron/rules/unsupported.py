"""The features that Megatron-LM lacks, or does not combine. Most checks are in transformer_config.py."""

from shardwise.estimator.stages import chunk_layers
from shardwise.frameworks.common.framework import Objection, rule
from shardwise.frameworks.megatron import attention, features, flex
from shardwise.frameworks.megatron.model import hybrid
from shardwise.frameworks.megatron.recipes import stores_fp8
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout

_NO_OVERLAP = {"expert_overlap": False}


def _without(layout: Layout, offloaded: str) -> dict[str, object]:
    kept = {"offload": tuple(word for word in layout.offload if word != offloaded)}
    return {**kept, "offload_layers": 0} if offloaded == "activations" else {**kept}


@rule("pp", "zero")
def fsdp_in_pipeline(job: Job, layout: Layout) -> Objection | None:
    """The argument checks allow it, but _get_dp_tp_mesh in mcore_adapter_v1.py has no axis for stages."""
    if layout.pp > 1 and features.uses_fsdp(layout):
        return Objection("It does not run Megatron-FSDP in a pipeline.", {"zero": 1})
    return None


@rule("zero", "precision")
def fsdp_in_fp16(job: Job, layout: Layout) -> Objection | None:
    """Unscaling reads every gradient, and a rank has none of a weight that it holds no part of."""
    if layout.precision == "fp16" and features.uses_fsdp(layout):
        return Objection("It cannot unscale Megatron-FSDP's gradients, which fp16 needs.", {"zero": 1})
    return None


@rule("zero", "expert_overlap")
def fsdp_hooks(job: Job, layout: Layout) -> Objection | None:
    """Megatron-FSDP works by hooks on a layer's forward pass, and these call the layer's parts instead."""
    if layout.zero == 3 and job.model.residual_streams > 1:  # hybrid_hyper_connection.py
        return Objection("Its hyper-connections do not gather ZeRO-3's weights.", {"zero": 2})
    if features.uses_fsdp(layout) and layout.expert_overlap and job.mtp_layers:
        return Objection(
            "It does not hide prediction layers' expert traffic under Megatron-FSDP.", _NO_OVERLAP
        )
    return None


@rule("precision")
def sparse_attention_format(job: Job, layout: Layout) -> Objection | None:
    if layout.precision == "fp16" and (
        job.model.sparse or job.model.low_rank
    ):  # rotate_activation, in dsa.py
        return Objection("Its sparse attention takes bf16, and not fp16.", {"precision": "bf16"})
    return None


@rule("zero", "replicas", "precision")
def optimizer(job: Job, layout: Layout) -> Objection | None:
    if job.optimizer == "muon":
        if layout.precision == "fp16":
            return Objection("It does not run Muon in fp16.")
        if features.uses_fsdp(layout) or layout.replicas > 1:
            return Objection("It shards only Muon's state, and over all ranks.", {"zero": 1, "replicas": 1})
    elif features.moment_types(job) != features.FULL_MOMENTS and not layout.zero:
        return Objection("It narrows Adam's moments only in the distributed optimizer.", {"zero": 1})
    return None


@rule("precision", "grad_dtype")
def number_formats(job: Job, layout: Layout) -> Objection | None:
    weights = "fp16" if layout.precision == "fp16" else "bf16"
    if layout.grad_dtype not in ("fp32", weights):
        return Objection(f"Its 16-bit gradients have the weights' type, {weights}.", {"grad_dtype": weights})
    if layout.precision == "fp8" and layout.block_scaling and features.before_hopper(job):
        return Objection("It scales fp8 by blocks only from Hopper on.", {"block_scaling": False})
    return None


@rule("flash_attention")
def attention_kernel(job: Job, layout: Layout) -> Objection | None:
    if layout.flash_attention and attention.lacks_kernel(job):
        return Objection(
            f"It has no fused attention on this GPU for these heads of {attention.head_widths(job)[0]}, "
            "so it needs flash_attention to be false.",
            {"flash_attention": False},
        )
    return None


@rule("chunked_loss")
def loss(job: Job, layout: Layout) -> Objection | None:
    if layout.chunked_loss:
        return Objection("It makes a microbatch's logits all at once.", {"chunked_loss": False})
    return None


@rule("recompute", "recompute_modules")
def modules(job: Job, layout: Layout) -> Objection | None:
    asked = layout.recompute_modules
    known = tuple(word for word in asked if features.can_recompute(job, word))
    if known == asked:
        return None
    missing = ", ".join(word for word in asked if word not in known)
    instead = {"recompute_modules": known, "recompute": layout.recompute if known else "none"}
    return Objection(f"It cannot recompute {missing} alone in this model.", instead)


@rule("recompute", "recompute_modules", "cuda_graphs", "expert_overlap")
def dropout_replay(job: Job, layout: Layout) -> Objection | None:
    """Running a dropout again needs its random numbers, which neither a graph nor that schedule restores."""
    dropouts = {"core_attn": job.attention_dropout, "mlp": job.hidden_dropout}
    if not any(dropouts.values()):
        return None
    if layout.expert_overlap and layout.recompute == "full":
        return Objection(
            "With dropout, it does not hide the traffic of experts that it recomputes.", _NO_OVERLAP
        )
    graphed = {"core_attn", *features.graphed_modules(job, layout)} if layout.cuda_graphs else set()
    kept = tuple(word for word in layout.recompute_modules if not (word in graphed and dropouts.get(word)))
    if kept != layout.recompute_modules:
        instead = {"recompute_modules": kept, "recompute": layout.recompute if kept else "none"}
        return Objection("It does not recompute a module with dropout inside a CUDA graph.", instead)
    return None


@rule("zero", "offload")
def offloaded_state(job: Job, layout: Layout) -> Objection | None:
    if "weights" in layout.offload:
        return Objection("It keeps the weights on the GPU.", _without(layout, "weights"))
    is_plain = job.optimizer != "muon" and features.moment_types(job) == features.FULL_MOMENTS
    if "optimizer" in layout.offload and not (layout.zero == 1 and is_plain):
        reason = "It runs only the distributed optimizer on the CPU, which is ZeRO-1, and only as fp32 AdamW."
        return Objection(reason, _without(layout, "optimizer"))
    if "optimizer" in layout.offload and stores_fp8(job, layout):
        return Objection(
            "Its optimizer on the CPU does not update fp8 weights.", _without(layout, "optimizer")
        )
    return None


@rule("pp", "offload")
def offloading_in_pipeline(job: Job, layout: Layout) -> Objection | None:
    if layout.pp > 1 and features.offloads_layers(job, layout):
        return Objection("It does not offload dense layers in a pipeline.", _without(layout, "activations"))
    return None


@rule("offload", "recompute", "recompute_modules")
def offloading_with_recomputation(job: Job, layout: Layout) -> Objection | None:
    if features.offloads_layers(job, layout) and layout.recompute != "none":
        return Objection(
            "It does not both offload dense layers and recompute.", _without(layout, "activations")
        )
    if features.offloads_experts(job, layout) and (
        layout.recompute == "full" or "moe" in layout.recompute_modules
    ):
        return Objection(
            "It has nothing to offload from experts that it recomputes.", _without(layout, "activations")
        )
    return None


@rule("offload", "offload_layers")
def offloaded_layers(job: Job, layout: Layout) -> Objection | None:
    if features.offloads_experts(job, layout) and layout.offload_layers:
        return Objection("It offloads the experts' activations in every layer.", {"offload_layers": 0})
    most = job.model.layers - 1
    if features.offloads_layers(job, layout) and not 0 < layout.offload_layers <= most:
        instead = {"offload_layers": most} if most else _without(layout, "activations")
        return Objection("It keeps the last layer's activations on the GPU.", instead)
    return None


@rule("tp", "cp", "ep", "expert_tp", "dispatcher", "precision")
def dispatcher(job: Job, layout: Layout) -> Objection | None:
    if layout.dispatcher == "deepep" and (reason := flex.refusal(job, layout)):
        return Objection(reason, {"dispatcher": "alltoall"})
    if layout.fp8_dispatch:  # moe/fused_a2a.py
        return Objection(
            "It sends tokens in 16 bits by alltoall, DeepEP and HybridEP.", {"fp8_dispatch": False}
        )
    return None


@rule("expert_overlap", "ep", "pp", "dp", "microbatch", "schedule", "overlap")
def expert_overlap_schedule(job: Job, layout: Layout) -> Objection | None:
    if not layout.expert_overlap:
        return None
    if layout.ep == 1 or not layout.overlap or job.microbatches(layout) == 1:
        return Objection(
            "It hides expert traffic only with `ep`, overlap and a second microbatch.", _NO_OVERLAP
        )
    if layout.pp > 1 and layout.schedule != "interleaved":
        return Objection("It hides expert traffic in a pipeline only if that is interleaved.", _NO_OVERLAP)
    return None


@rule("expert_overlap", "pp", "schedule", "virtual_stages", "stage_layers")
def expert_overlap_chunks(job: Job, layout: Layout) -> Objection | None:
    """An empty chunk returns its input (models/common/utils.py), which the schedule frees too early."""
    if layout.expert_overlap and not all(chunk_layers(job, layout)[1:-1]):
        reason = "It hides expert traffic only if each chunk between the first and the last has a layer."
        return Objection(reason, _NO_OVERLAP)
    return None


@rule("expert_overlap", "zero", "recompute", "recompute_modules")
def expert_overlap_recomputation(job: Job, layout: Layout) -> Objection | None:
    if not layout.expert_overlap:
        return None
    if "moe" in layout.recompute_modules:
        return Objection("It does not hide expert traffic while it recomputes the moe module.", _NO_OVERLAP)
    if layout.recompute == "full" and features.uses_fsdp(layout):  # combined_1f1b.py
        return Objection(
            "It does not hide expert traffic under Megatron-FSDP with full recomputation.", _NO_OVERLAP
        )
    if layout.recompute == "full" and job.mtp_layers > 1:
        return Objection(
            "It does not hide expert traffic while it recomputes prediction layers.", _NO_OVERLAP
        )
    return None


@rule("pp", "schedule", "virtual_stages", "stage_layers", "recompute_layers")
def prediction_layers(job: Job, layout: Layout) -> Objection | None:
    """The block method passes them by (_checkpointed_forward, in multi_token_prediction.py)."""
    if job.mtp_layers and layout.recompute_layers and layout.recompute_layers > chunk_layers(job, layout)[-1]:
        return Objection("It recomputes prediction layers only with all the others.", {"recompute_layers": 0})
    return None


@rule()
def prediction_layers_under_yarn(job: Job, layout: Layout) -> Objection | None:
    """validate_args refuses them. Latent attention has its own YaRN, under another flag."""
    model = job.model
    if job.mtp_layers and model.rope and model.rope.scaling == "yarn" and not (model.mla or model.low_rank):
        return Objection("Its prediction layers do not go with YaRN.")
    return None


@rule("cuda_graphs", "zero", "recompute", "offload")
def cuda_graphs(job: Job, layout: Layout) -> Objection | None:
    moves = layout.recompute == "full" or features.offloads_layers(job, layout) or features.uses_fsdp(layout)
    if layout.cuda_graphs and moves:
        reason = "Its graphs of layers do not go with full recomputation, offloaded layers or Megatron-FSDP."
        return Objection(reason, {"cuda_graphs": False})
    return None


@rule("offload", "expert_overlap", "cuda_graphs", "recompute_layers")
def hybrid_model(job: Job, layout: Layout) -> Objection | None:
    if not hybrid.is_hybrid(job):
        return None
    if features.offloads_layers(job, layout):
        return Objection("It does not offload a hybrid's dense layers.", _without(layout, "activations"))
    if layout.expert_overlap:
        return Objection("It does not hide a hybrid's expert traffic.", _NO_OVERLAP)
    if layout.cuda_graphs:
        return Objection("Its graphs are not planned for hybrids.", {"cuda_graphs": False})
    if layout.recompute_layers and hybrid.blocks_in_a_layer(job) > 1:
        reason = "Its block method keeps the input of each of a hybrid's blocks, not of each layer."
        return Objection(reason, {"recompute_layers": 0})
    return None


FEATURE_RULES = (
    fsdp_in_pipeline,
    fsdp_in_fp16,
    fsdp_hooks,
    sparse_attention_format,
    optimizer,
    number_formats,
    attention_kernel,
    loss,
    modules,
    offloaded_state,
    offloading_in_pipeline,
    offloading_with_recomputation,
    offloaded_layers,
    dispatcher,
    expert_overlap_schedule,
    expert_overlap_chunks,
    expert_overlap_recomputation,
    prediction_layers,
    prediction_layers_under_yarn,
    cuda_graphs,
    dropout_replay,
    hybrid_model,
)
