"""What each kind of layer keeps for its backward pass, and what it runs again."""

from functools import lru_cache

from shardwise.catalog.blocks.operator import LAYER_INPUT
from shardwise.catalog.layers import Layer, layer_stack
from shardwise.catalog.model import Model
from shardwise.estimator.execution import Checkpoint, LayerExecution
from shardwise.frameworks.transformers import features, releases, timing
from shardwise.frameworks.transformers.execution.layer import LayerMemory, layer_memory
from shardwise.frameworks.transformers.execution.modules import FP32_GAIN, LAYER_NORM, RMS, Kernels
from shardwise.frameworks.transformers.execution.weights import recipe_of
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout


def norm_of(model: Model) -> str:
    """A shape that does not give its norm is judged by its biases, and by Gemma's four norms a layer."""
    if model.norm is None:
        return LAYER_NORM if model.norm_bias else FP32_GAIN if model.layer_norms == 4 else RMS
    if model.norm.kind == "layer":
        return LAYER_NORM
    return FP32_GAIN if model.norm.zero_centered or model.norm.after or model.attention_sinks else RMS


@lru_cache(maxsize=32)
def _plain_kinds(model: Model) -> tuple[Layer, ...]:
    return tuple(dict.fromkeys(layer_stack(model)))


def _is_reentrant(job: Job, layout: Layout) -> bool:
    return layout.recompute == "full" and not releases.has(job, releases.VERSION_5)


def memories(job: Job, layout: Layout, is_padded: bool = False) -> list[LayerMemory]:
    """One for each of the job's kinds of layer."""
    finetune, recipe = job.finetune, recipe_of(job, layout)
    kernels = Kernels(
        formats=features.formats(job, layout),
        norm=norm_of(job.model),
        trains_all=finetune is None,
        rank=finetune.rank if finetune else 0,
        dropout=features.dropout(job) > 0,
        bits=finetune.bits if finetune else 0,
        liger=layout.liger_kernels,
        fused_lora=layout.lora_kernels and finetune is not None,
        attention=features.FLASH,
        sinks=job.model.attention_sinks,
        repeats_keys=layout.attention_kernel == "sdpa" and not releases.has(job, releases.GROUPED_SDPA),
    )
    found = []
    for layer in _plain_kinds(job.model):
        window = job.model.sliding_window if layer.kind.sliding else 0
        kernel = features.attention(job, layout, window, is_padded)
        keys = 0 if kernel == features.FLASH else job.seq_len
        own = kernels._replace(attention=kernel)
        found.append(layer_memory(recipe, layer, own, keys, _is_reentrant(job, layout)))
    return found


def held_bytes(layout: Layout, memory: LayerMemory) -> tuple[float, float]:
    """For each token, on the GPU and on the host. Only what autograd saves is offloaded."""
    if layout.recompute == "none":
        saved, stays = memory.profile.saved - memory.pinned, memory.pinned
    else:
        saved, stays = (
            memory.source,
            memory.pinned + (memory.attended if layout.recompute == "selective" else 0),
        )
    return (stays, saved) if "activations" in layout.offload else (stays + saved, 0.0)


@lru_cache(maxsize=256)
def _checkpoint(layer: Layer, kept: float, offloaded: float, recompute: str, reentrant: bool) -> Checkpoint:
    """What it rebuilds is among the buffers, since the weights at work decide when the peak comes."""
    names = [] if recompute == "none" else list(layer.operators)
    while names and not reentrant and not layer.operators[names[-1]].saves:
        names.pop()
    # A matmul saves its input before it runs, so the last one is spared.
    again = set(names if reentrant else names[:-1]) - ({"core_attn"} if recompute == "selective" else set())
    return Checkpoint(
        {LAYER_INPUT: kept}, {LAYER_INPUT: offloaded} if offloaded else {}, {}, frozenset(again)
    )


def layers(job: Job, layout: Layout) -> LayerExecution:
    """A checkpoint gives all that a layer holds as so many bytes for each element of its input."""
    hidden, reentrant = job.model.hidden, _is_reentrant(job, layout)
    held = (held_bytes(layout, memory) for memory in memories(job, layout))
    checkpoints = tuple(
        _checkpoint(layer, kept / hidden, offloaded / hidden, layout.recompute, reentrant)
        for layer, (kept, offloaded) in zip(job.layer_kinds, held, strict=True)
    )
    plain = LayerExecution(checkpoints, checkpoints, False, False, 0.0, 0.0, 0.0, 0.0, variable_lengths=True)
    return timing.timed(job, layout, plain)
