"""What Megatron-LM keeps of a forward pass, what its backward pass holds, and how its traffic overlaps."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from shardwise.catalog.blocks.linear_attention import CHUNK
from shardwise.catalog.blocks.operator import FEED_FORWARD_INPUT, LAYER_INPUT, MIXER_INPUT, SCORES
from shardwise.catalog.layers import Layer
from shardwise.catalog.model import LINEAR, MAMBA
from shardwise.estimator.checkpointing import checkpoint, saved_tensors
from shardwise.estimator.execution import (
    ALL_TO_ALL,
    BACKWARD,
    HIDDEN,
    LOGITS,
    LOSS,
    RING,
    Allocation,
    Checkpoint,
    LayerExecution,
)
from shardwise.estimator.job import Job
from shardwise.frameworks.megatron import features, flex
from shardwise.parallel.layout import Layout

# For each token and expert: the router's scores and weights in fp32, and the permutation's two int32 maps.
_ROUTING_BYTES = 4 * 4
_EXPERT_OFFLOAD = ("dispatch", "expert_up")  # the inputs of the modules expert_fc1 and moe_act
# tensor_parallel.checkpoint runs all of these again. The other modules only discard their outputs.
_CHECKPOINTED = ("core_attn", "mlp", "moe", "shared_experts")
# initialize_ub, in Transformer Engine's module/base.py, makes one for each matmul that it overlaps.
_USERBUFFERS = 12
_MAMBA_CHUNK = 128  # tokens; no flag changes it


class Kernels(NamedTuple):
    quantized: bool
    flash_attention: bool
    cp_all_to_all: bool
    cuda_graphs: bool


def _saved_by_linear_attention(layer: Layer) -> dict[str, float]:
    """gated_delta_net/common.py copies the normed queries and keys for each value head."""
    shape, conv = layer.attention, layer.operators["conv"].width
    copies, chunk_inverse = 2 * shape.qk_width, CHUNK * shape.heads
    # The output's norm saves its input, and the gate saves the norm's output.
    return {"conv": 2 * (conv + copies + chunk_inverse) / conv, "core_attn": 2 + 2}


def _saved(layer: Layer, kernels: Kernels) -> dict[str, float]:
    """Transformer Engine's matmuls save their inputs, the outputs of fused norms too, in their own format."""
    saved, operators = saved_tensors(layer, kernels.quantized, kernels.flash_attention), layer.operators
    if kernels.cuda_graphs:
        saved[LAYER_INPUT] = 2 + 2  # it is copied into the graph's own buffer
    if layer.kind.moe:
        saved |= {FEED_FORWARD_INPUT: 2, "router": _ROUTING_BYTES}
    if "kv_down" in operators:
        saved[MIXER_INPUT] = 2  # in fp8, each of the two matmuls that read it has a copy
    if "attn_gate" in operators:
        saved["attn_gate"] = 2
    if layer.kind.attention == LINEAR:
        saved.pop(SCORES, None)
        return saved | _saved_by_linear_attention(layer)
    if "ssm_scan" in operators:
        saved["ssm_scan"] = 2 + 2  # the scan saves its output before the gate, and the norm after it
    if "core_attn" not in operators or "kv_proj" not in operators:
        saved.pop(SCORES, None)
        return saved
    if kernels.cp_all_to_all:
        saved["core_attn"] = 2 + 2  # once split by heads, and once by tokens
    if not kernels.flash_attention:
        # Without dropout only the softmax stays. Keys and values are repeated for each query head.
        shape = layer.attention
        repeats = (shape.qk_width + shape.v_width) / operators["kv_proj"].width
        saved |= {SCORES: 2, "kv_proj": 2 * repeats}
    return saved


def _selected(layer: Layer, modules: tuple[str, ...]) -> tuple[frozenset[str], frozenset[str]]:
    """The operators whose outputs are dropped, and those that run again whatever is kept."""
    if layer.kind.attention in (LINEAR, MAMBA):
        modules = tuple(word for word in modules if word != "core_attn")
    replayed = layer.operators_of([word for word in modules if word in _CHECKPOINTED])
    dropped = set(layer.operators_of([word for word in modules if word not in ("layernorm", "core_attn")]))
    # A norm that is fused into its matmul goes with that matmul's module, and `layernorm` leaves it alone.
    if "layernorm" in modules and "kv_down" in layer.operators:
        dropped.add(MIXER_INPUT)
    if layer.kind.mlp and ("layernorm" if layer.kind.moe else "mlp") in modules:
        dropped.add(FEED_FORWARD_INPUT)
    return frozenset(dropped), replayed


@lru_cache(maxsize=512)
def _checkpoint(
    layer: Layer, recompute: str, modules: tuple[str, ...], offloads: str, kernels: Kernels
) -> Checkpoint:
    saved = _saved(layer, kernels)
    if recompute == "full":
        return checkpoint(layer, saved, layer.operators, layer.operators)
    if offloads == "layers":
        # A layer comes back only once a later one has freed its room (Transformer Engine's cpu_offload.py).
        return Checkpoint(kept={}, offloaded=saved, rebuilt={}, recomputed=frozenset())
    if offloads and layer.kind.moe:
        saved["dispatch"] = 2  # TEGroupedMLP has the matmul save its input as it came
    return checkpoint(layer, saved, *_selected(layer, modules), _EXPERT_OFFLOAD if offloads else ())


@lru_cache(maxsize=512)
def _checkpoints(
    kinds: tuple[Layer, ...], recompute: str, modules: tuple[str, ...], offloads: str, kernels: Kernels
) -> tuple[Checkpoint, ...]:
    return tuple(_checkpoint(layer, recompute, modules, offloads, kernels) for layer in kinds)


def layers(job: Job, layout: Layout) -> LayerExecution:
    all_to_all, modules = features.cp_all_to_all(job, layout), layout.recompute_modules
    kernels = Kernels(layout.is_quantized, layout.flash_attention, all_to_all, layout.cuda_graphs)
    offloads = "" if "activations" not in layout.offload else "experts" if job.model.is_moe else "layers"
    overlap = float(layout.overlap)
    return LayerExecution(
        checkpoints=_checkpoints(job.layer_kinds, layout.recompute, modules, offloads, kernels),
        other_checkpoints=_checkpoints(job.layer_kinds, "none", modules, "", kernels),
        compiled=False,
        regathers=True,
        # Without userbuffers, only the backward pass's collectives hide, behind the weight gradients.
        tp_overlap=1.0 if features.uses_userbuffers(job, layout) else overlap / 2,
        cp_overlap=0.0 if all_to_all else 1.0,
        ep_overlap=float(layout.expert_overlap),
        pp_overlap=overlap,
        cp_exchange=ALL_TO_ALL if all_to_all else RING,
        sends_need_chunks=True,
    )


def _during_backward(**bytes_each: float) -> tuple[Allocation, ...]:
    return tuple(Allocation("buffers", name, each, during=(BACKWARD,)) for name, each in bytes_each.items())


# A block's gathered input and the gradient of it.
_GATHERED = Allocation("buffers", HIDDEN, 2 * 2, during=(LOSS, BACKWARD))
_MLP_GRADIENT = _during_backward(mlp_up=2)
# Routed tokens' gradients exist as they were received, and sorted by expert.
_EXPERT_GRADIENTS = _during_backward(expert_up=2, dispatch=2 * 2)
# Two steps of the ring are in flight, each with keys, values and their gradients.
_RING = _during_backward(kv_proj=2 * 2 * 2)
_SCORE_GRADIENTS = _during_backward(**{SCORES: 2 * 2})
# The next microbatch's forward pass fills one layer before this one's backward pass has emptied one.
_OVERLAPPED_LAYER = _during_backward(
    layer_input=4 * 2, q_proj=2, kv_proj=2, core_attn=2, dispatch=2 * 2, expert_up=2, expert_act=2
)
# The last layer's tensors never leave, and another layer's are on their way.
_OFFLOAD_MARGIN = tuple(Allocation("buffers", name, 2, during=(LOSS, BACKWARD)) for name in _EXPERT_OFFLOAD)
_IN_PLACE_LOGITS = Allocation("logits", LOGITS, 2, during=(LOSS,))
_LOGITS_AND_SOFTMAX = Allocation("logits", LOGITS, 2 + 4, during=(LOSS,))


def buffers(job: Job, layout: Layout) -> Iterator[Allocation]:
    yield _IN_PLACE_LOGITS if features.has_in_place_loss(layout) else _LOGITS_AND_SOFTMAX
    yield _GATHERED
    yield from _EXPERT_GRADIENTS if job.model.is_moe else _MLP_GRADIENT
    if layout.cp > 1 and not features.cp_all_to_all(job, layout):
        yield from _RING
    if not layout.flash_attention:
        yield from _SCORE_GRADIENTS
    if layout.expert_overlap:
        yield from _OVERLAPPED_LAYER
    if features.offloads_experts(job, layout):
        yield from _OFFLOAD_MARGIN
    if features.uses_userbuffers(job, layout):
        yield Allocation("buffers", HIDDEN, 2 * _USERBUFFERS)
    if flex.uses_hybridep(job, layout):
        # init_hybrid_ep_buffer is told how many tokens a rank has. Room for all its peers' is assumed.
        yield Allocation("buffers", LAYER_INPUT, 2 * layout.ep * layout.expert_tp)
    if ssm := job.model.mamba:
        # Each chunk's state and its gradient in fp32, beside the convolution that is run again.
        yield from _during_backward(ssm_scan=2 * 4 * ssm.state / _MAMBA_CHUNK, ssm_conv=2 * 2, ssm_proj=2)
