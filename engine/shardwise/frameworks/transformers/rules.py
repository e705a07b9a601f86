"""What the stack does not run."""

from shardwise.frameworks.common.framework import Objection, rule
from shardwise.frameworks.transformers import choices, features
from shardwise.frameworks.transformers.execution.states import PAGED
from shardwise.frameworks.transformers.features import uses_deepspeed, uses_fsdp
from shardwise.job.job import Job
from shardwise.job.objectives import DPO
from shardwise.job.tools import TRL
from shardwise.parallel.layout import DEEPSPEED, FSDP1, FSDP2, Layout

_WRAPPING = ("tp", "pp", "dp", "cp", "zero", "offload")  # the keys that `uses_fsdp` reads


def _has_run(job: Job) -> bool:
    """Older releases, and other tools on this stack, run some of what today's TRL does not."""
    return job.software_date is not None or job.tool != TRL


def cluster_refusal(job: Job) -> str | None:
    if not job.hardware.is_gpu:
        return f"It is planned only for GPUs, and the {job.hardware.name} is none."
    return None


def model_refusal(job: Job) -> str | None:
    return "It trains no multi-token prediction layers." if job.mtp_layers else None


@rule("pp")
def no_pipeline(job: Job, layout: Layout) -> Objection | None:
    return Objection("It has no pipeline parallelism.") if layout.pp > 1 else None


@rule("tp", "ep", "expert_tp")
def experts_follow_tp(job: Job, layout: Layout) -> Objection | None:
    if layout.ep > 1:
        return Objection("Its expert parallelism is not described here.", {"ep": 1})
    if job.model.is_moe and layout.expert_tp != layout.tp:
        return Objection("It splits each expert over all the `tp` ranks.", {"expert_tp": layout.tp})
    return None


@rule()
def number_formats(job: Job, layout: Layout) -> Objection | None:
    if layout.is_quantized:
        return Objection("It is planned only for bf16 and fp16 matmuls.", {"precision": job.hardware.half})
    if layout.weight_dtype == "bf16" and not job.hardware.bf16:
        return Objection("It would only emulate bf16 on this GPU.", {"weight_dtype": "fp16"})
    if layout.cuda_graphs:
        return Objection("It records no CUDA graphs.", {"cuda_graphs": False})
    return None


@rule(*_WRAPPING)
def scaled_gradients_are_fp32(job: Job, layout: Layout) -> Objection | None:
    if layout.precision != "fp16" or not layout.autocast or uses_deepspeed(layout) or uses_fsdp(layout):
        return None
    formats, finetune = features.formats(job, layout), job.finetune
    if formats.tables < 4 and (finetune is None or finetune.modules_to_save):
        return Objection(
            "It cannot unscale 16-bit gradients, so with fp16 autocast the weights that train must be fp32.",
            {"weight_dtype": "fp32"},
        )
    return None


@rule()
def attention_kernels(job: Job, layout: Layout) -> Objection | None:
    if not layout.flash_attention:
        return None
    if layout.attention_kernel == "sdpa":
        lacks = features.lacks_sdpa(job)
        reason = "Its SDPA has neither sinks nor a cap on the scores, which this model needs."
        return Objection(reason, {"flash_attention": False}) if lacks else None
    if not job.hardware.flash_attention:
        return Objection("It has no FlashAttention on this GPU.", {"attention_kernel": "sdpa"})
    if features.lacks_flash(job) and not _has_run(job):
        return Objection("It has no FlashAttention for this model's images.", {"attention_kernel": "sdpa"})
    if layout.weight_dtype == "fp32" and not layout.autocast and not _has_run(job):
        return Objection("Its FlashAttention takes no fp32.", {"attention_kernel": "sdpa"})
    return None


@rule("tp", "cp")
def tensor_parallelism(job: Job, layout: Layout) -> Objection | None:
    if layout.tp == 1:
        return None
    model = job.model
    if model.kv_heads % layout.tp:
        return Objection(f"It needs `tp` to divide the model's {model.kv_heads} key-value heads.")
    if model.mla or model.attention_pattern or not all(layer.is_usual for layer in job.layer_kinds):
        return Objection("Its tensor parallelism is planned only for layers with ordinary attention.")
    if features.is_quantized(job):
        return Objection("It cannot split a quantized matrix over `tp` ranks.")
    if job.finetune and (uses_deepspeed(layout) or model.is_moe or job.finetune.modules_to_save):
        return Objection("Its adapters take tensor parallelism only on a dense model, without DeepSpeed.")
    has_others = layout.cp > 1 or layout.liger_kernels or layout.lora_kernels or job.objective == DPO
    if has_others and not (_has_run(job) and "tp" in job.layout):
        return Objection("Its tensor parallelism is planned without `cp`, DPO and other packages' kernels.")
    if layout.sharding == FSDP1:
        return Objection("Its tensor parallelism needs FSDP2.", {"sharding": FSDP2})
    if layout.sequence_parallel:
        return Objection("It keeps whole sequences on each `tp` rank.", {"sequence_parallel": False})
    return None


@rule("cp")
def context_parallelism(job: Job, layout: Layout) -> Objection | None:
    model, cp = job.model, layout.cp
    if cp == 1 or (_has_run(job) and "cp" in job.layout):
        return None
    if job.objective == DPO:
        return Objection("Its DPO trainer cannot split a sequence over `cp` ranks.")
    if job.packing:
        # Ulysses' loader takes the packed samples' borders for a sequence, and FSDP's drops their mask.
        return Objection("It cannot split packed sequences over `cp` ranks.")
    if model.attention_pattern or model.mla or not layout.flash_attention:
        return Objection("Its context parallelism needs ordinary attention, in a fused kernel.")
    if uses_deepspeed(layout):
        is_even = model.heads % cp == 0 and (model.kv_heads % cp == 0 or cp % model.kv_heads == 0)
        return (
            None
            if is_even
            else Objection("Its Ulysses parallelism needs `cp` to share out the heads evenly.")
        )
    if layout.sharding == FSDP1:
        return Objection("Its context parallelism needs FSDP2.", {"sharding": FSDP2})
    if model.sliding_layers and 0 < model.sliding_window < job.seq_len:
        return Objection(
            "Its context parallelism drops the masks that windows need.", {"sharding": DEEPSPEED}
        )
    if job.seq_len % (2 * cp):
        return Objection("It cuts a sequence into twice `cp` equal pieces.")
    if layout.attention_kernel != "sdpa":
        return Objection("Its context parallelism needs SDPA.", {"attention_kernel": "sdpa"})
    return None


@rule("tp", "pp", "dp", "cp", "zero")
def stages(job: Job, layout: Layout) -> Objection | None:
    is_dictated = _has_run(job) and "zero" in job.layout
    if uses_deepspeed(layout):
        if layout.zero == 3 and layout.tp > 1:
            return Objection("It runs DeepSpeed's tensor parallelism only up to ZeRO 2.", {"zero": 2})
    elif layout.zero == 1 and layout.chips > 1:
        return Objection("It has ZeRO 1 only under DeepSpeed.", {"sharding": DEEPSPEED})
    elif layout.zero < 2 and ((layout.cp > 1 and not is_dictated) or min(layout.tp, layout.dp) > 1):
        return Objection("It needs FSDP for `cp`, and for `tp` beside `dp`.", {"zero": 3})
    elif layout.tp > 1 and layout.zero != (3 if layout.dp > 1 else 0) and not is_dictated:
        return Objection("It shards a split model fully or not at all.", {"zero": 3 if layout.dp > 1 else 0})
    if (
        layout.zero >= (3 if uses_deepspeed(layout) else 2)
        and layout.chips > 1
        and features.is_quantized(job)
    ):
        assert job.finetune
        return Objection("It cannot shard 8-bit weights.", {"zero": 0}) if job.finetune.bits == 8 else None
    return None


@rule(*_WRAPPING)
def offloading(job: Job, layout: Layout) -> Objection | None:
    weights, optimizer = "weights" in layout.offload, "optimizer" in layout.offload
    if not (weights or optimizer):
        return None
    # The search does not change the optimizer unasked, as DeepSpeed's offloading would.
    is_replaced = uses_deepspeed(layout) and "optimizer" in job.layout.get("offload", ())
    if optimizer and features.optimizer(job) not in features.PLAIN_ADAMS and not is_replaced:
        return Objection("It updates weights on the host only with 32-bit AdamW.")
    if uses_deepspeed(layout):
        least = 3 if weights else 1
        return (
            Objection(f"It offloads these from ZeRO {least} up.", {"zero": 3})
            if layout.zero < least
            else None
        )
    if weights != optimizer:
        return Objection("Its FSDP offloads the weights and the optimizer together.", {"sharding": DEEPSPEED})
    return (
        None if uses_fsdp(layout) else Objection("It needs FSDP or DeepSpeed to offload these.", {"zero": 3})
    )


@rule(*_WRAPPING)
def optimizers(job: Job, layout: Layout) -> Objection | None:
    name, has_dtensors = (
        features.running_optimizer(job, layout),
        layout.tp > 1 or (uses_fsdp(layout) and layout.sharding == FSDP2),
    )
    if name in PAGED and has_dtensors and not uses_deepspeed(layout):
        return Objection(
            "Its paged optimizers do not take the tensors of FSDP2 or of `tp`.", {"sharding": FSDP1}
        )
    # Other tools take torchao's 8-bit Adam there, and TRL's file has that of bitsandbytes.
    if name == "adamw-8bit" and has_dtensors and not uses_deepspeed(layout) and not _has_run(job):
        return Objection("Its 8-bit Adam does not take the tensors of FSDP2 or of `tp`.", {"sharding": FSDP1})
    is_dictated = features.flattens(layout) and "zero" in job.layout
    if name == "adafactor" and (has_dtensors or features.flattens(layout)) and not is_dictated:
        return Objection("Its Adafactor needs each matrix whole.", {"zero": 0, "sharding": FSDP2})
    return None


@rule("zero", "replicas")
def hybrid_sharding(job: Job, layout: Layout) -> Objection | None:
    if layout.replicas > 1 and (uses_deepspeed(layout) or layout.zero < 2):
        return Objection("It has `replicas` only under FSDP.", {"replicas": 1})
    return None


@rule("recompute", "recompute_modules")
def selective_checkpoints(job: Job, layout: Layout) -> Objection | None:
    (usual,) = choices.menu(job).recompute_modules if layout.recompute == "selective" else ((),)
    if layout.recompute_modules and layout.recompute == "selective" and layout.recompute_modules != usual:
        return Objection(
            "Its selective checkpointing keeps attention's output alone.", {"recompute_modules": usual}
        )
    return None


@rule("offload", "recompute")
def offloads_checkpoints(job: Job, layout: Layout) -> Objection | None:
    """The search leaves these out. They send most of a layer over the host's link, or keep it anyway."""
    is_asked = "activations" in job.layout.get("offload", ()) or job.layout.get("recompute", "full") != "full"
    if "activations" in layout.offload and layout.recompute != "full" and not is_asked:
        return Objection("Its activations are worth offloading only as checkpoints.", {"recompute": "full"})
    return None


@rule("recompute_layers", "offload_layers")
def all_layers_alike(job: Job, layout: Layout) -> Objection | None:
    if layout.recompute_layers or layout.offload_layers:
        return Objection(
            "It checkpoints and offloads all the layers alike.", {"recompute_layers": 0, "offload_layers": 0}
        )
    return None


RULES = (
    no_pipeline, experts_follow_tp, number_formats, attention_kernels, tensor_parallelism,
    context_parallelism, stages, offloading, optimizers, scaled_gradients_are_fp32, hybrid_sharding,
    selective_checkpoints, offloads_checkpoints, all_layers_alike,
)  # fmt: skip
