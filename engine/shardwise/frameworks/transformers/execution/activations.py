"""What each kind of layer keeps for its backward pass, and what it runs again."""

from functools import lru_cache
from typing import NamedTuple

from shardwise.catalog.blocks.operator import LAYER_INPUT
from shardwise.catalog.layers import Layer, layer_stack
from shardwise.catalog.model import Model
from shardwise.estimator.execution import Checkpoint, LayerExecution
from shardwise.frameworks.transformers import features, releases, timing
from shardwise.frameworks.transformers.execution.layer import LayerMemory, layer_memory
from shardwise.frameworks.transformers.execution.modules import FP32_GAIN, LAYER_NORM, RMS, LayerVariant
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


def memories(job: Job, layout: Layout, is_padded: bool = False) -> list[LayerMemory]:
    """One for each of the job's kinds of layer."""
    finetune, recipe = job.finetune, recipe_of(job, layout)
    kernels = LayerVariant(
        formats=features.formats(job, layout),
        norm=norm_of(job.model),
        trains_all=finetune is None,
        rank=finetune.rank if finetune else 0,
        dropout=features.dropout(job) > 0,
        bits=finetune.bits if finetune else 0,
        liger=layout.liger_kernels,
        fused_lora=layout.lora_kernels and finetune is not None,
        fused_linears=job.model.gated and job.model.name.lower().startswith("phi"),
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
        found.append(layer_memory(recipe, layer, own, keys, features.is_reentrant(job, layout)))
    return found


class PerToken(NamedTuple):
    """A layer's bytes for each token."""

    kept: float
    offloaded: float
    rebuilt: float  # the most that it adds as it runs again; `buffers` has the rest of its work


def per_token(layout: Layout, memory: LayerMemory) -> PerToken:
    """Only what autograd saves is offloaded, and TRL leaves a tensor that a second operator saves."""
    if layout.recompute == "none":
        stays = max(memory.pinned, memory.profile.saved_twice)
        saved = memory.profile.saved - stays
    else:
        stays = memory.pinned + (memory.attended if layout.recompute == "selective" else 0)
        saved = memory.source
    kept, offloaded = (stays, saved) if "activations" in layout.offload else (stays + saved, 0.0)
    most = kept if layout.recompute == "none" else memory.profile.instants[0].per_token
    return PerToken(kept, offloaded, max(0.0, most - kept))


@lru_cache(maxsize=256)
def _checkpoint(layer: Layer, hidden: int, held: PerToken, recompute: str, reentrant: bool) -> Checkpoint:
    """It gives all that the layer holds as so many bytes for each element of its input."""
    names = [] if recompute == "none" else list(layer.operators)
    while names and not reentrant and not layer.operators[names[-1]].saves:
        names.pop()
    # A matmul saves its input before it runs, so the last one is spared.
    again = set(names if reentrant else names[:-1]) - ({"core_attn"} if recompute == "selective" else set())
    kept, offloaded, rebuilt = ({LAYER_INPUT: each / hidden} if each else {} for each in held)
    return Checkpoint(kept, offloaded, rebuilt, frozenset(again))


def layers(job: Job, layout: Layout) -> LayerExecution:
    hidden, reentrant = job.model.hidden, features.is_reentrant(job, layout)
    checkpoints = tuple(
        _checkpoint(layer, hidden, per_token(layout, memory), layout.recompute, reentrant)
        for layer, memory in zip(job.layer_kinds, memories(job, layout), strict=True)
    )
    plain = LayerExecution(checkpoints, checkpoints, False, False, 0.0, 0.0, 0.0, 0.0, variable_lengths=True)
    return timing.timed(job, layout, plain)
