"""What the textbook execution keeps of a forward pass, and how its traffic overlaps."""

from functools import lru_cache

from shardwise.catalog.layers import Layer
from shardwise.estimator.execution import (
    BACKWARD,
    HIDDEN,
    LOGITS,
    LOSS,
    MIXED,
    Allocation,
    Checkpoint,
    LayerExecution,
)
from shardwise.estimator.memory.checkpointing import ACTIVATION_BYTES, checkpoint, saved_tensors
from shardwise.estimator.software import has_plain_loss, keeps_more
from shardwise.job.job import Job
from shardwise.job.passes import ALL_WEIGHTS
from shardwise.parallel.layout import Layout

# Plain PyTorch's loss holds the 16-bit logits, their log-softmax in 32 bits, and two 32-bit gradients.
_PLAIN_LOGIT_BYTES = 2 + 4 + 4 + 4
_FUSED_LOGIT_BYTES = 2 + 4  # the logits and their softmax
_LOSS_CHUNKS = 8
_DROPOUT_BYTES = 2 + 1  # each adapter has its own dropped copy of its input, and the mask
# In plain PyTorch, Llama keeps the gate after its activation, and each RMSNorm's output before its gain.
_EAGER_COPIES = {"mlp_up": 0.5, "expert_up": 0.5, "shared_up": 0.5, "attn_norm": 1.0, "mlp_norm": 1.0}
# A layer's backward pass holds the gradients of a block's input and output, and of its widest tensors.
_GRADIENTS = (
    Allocation("buffers", HIDDEN, 2 * 2, during=(BACKWARD,)),
    *(Allocation("buffers", name, 2, during=(BACKWARD,)) for name in ("mlp_up", "expert_up", "dispatch")),
)


@lru_cache(maxsize=256)
def _checkpoint(
    layer: Layer,
    recompute: str,
    modules: tuple[str, ...],
    offloads: bool,
    fp8: bool,
    flash: bool,
    compiled: bool,
    eager: bool,
    dropout: bool,
) -> Checkpoint:
    dropped = frozenset(layer.operators) if recompute == "full" else layer.operators_of(modules)
    # A compiler leaves out what the backward pass does not need, such as the MLP's last matmul.
    replayed = dropped if recompute == "full" and not compiled else ()
    saved = saved_tensors(layer, fp8, flash)
    for name, share in _EAGER_COPIES.items() if eager else ():
        if name in saved:
            saved[name] += share * ACTIVATION_BYTES
    for operator in layer.operators.values() if dropout else ():
        if operator.adapter and operator.name.endswith("_a"):
            saved[operator.reads[0]] += _DROPOUT_BYTES
    return checkpoint(layer, saved, dropped, replayed, (*saved, *layer.operators) if offloads else ())


def layers(job: Job, layout: Layout) -> LayerExecution:
    compiled = job.hardware.platform == "tpu"
    # Fine-tuning libraries run a model's plain PyTorch code, whatever their age.
    eager = job.model.gated and (not compiled if job.finetune else keeps_more(job))
    dropout = bool(job.finetune and job.finetune.dropout)

    def checkpoints(recompute: str, offloads: bool) -> tuple[Checkpoint, ...]:
        kernels = layout.is_quantized, layout.flash_attention, compiled, eager, dropout
        return tuple(
            _checkpoint(layer, recompute, layout.recompute_modules, offloads, *kernels)
            for layer in job.layer_kinds
        )

    overlap = float(layout.overlap)
    return LayerExecution(
        checkpoints=checkpoints(layout.recompute, "activations" in layout.offload),
        other_checkpoints=checkpoints("none" if layout.recompute == "full" else layout.recompute, False),
        compiled=compiled,
        kernels=MIXED,
        regathers=job.training_pass.trains == ALL_WEIGHTS,
        # An AllReduce cannot be woven into a matmul; only the backward one hides, behind a weight gradient.
        tp_overlap=overlap if layout.sequence_parallel else overlap / 2,
        cp_overlap=overlap,
        ep_overlap=overlap if layout.expert_overlap else overlap / 2,
        pp_overlap=overlap,
        variable_lengths=not compiled,
    )


def buffers(job: Job, layout: Layout) -> tuple[Allocation, ...]:
    whole = _PLAIN_LOGIT_BYTES if has_plain_loss(job) else _FUSED_LOGIT_BYTES
    logit_bytes = whole / _LOSS_CHUNKS if layout.chunked_loss else whole
    return (Allocation("logits", LOGITS, logit_bytes, during=(LOSS,)), *_GRADIENTS)
