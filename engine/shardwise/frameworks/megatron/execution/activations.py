"""What Megatron-LM keeps of a forward pass, what its backward pass holds, and how its traffic overlaps."""

from collections.abc import Iterator
from functools import lru_cache

from shardwise.catalog.blocks.operator import FEED_FORWARD_INPUT, LAYER_INPUT, MIXER_INPUT, SCORES
from shardwise.catalog.layers import Layer
from shardwise.catalog.model import LINEAR, MAMBA
from shardwise.estimator.execution import (
    BACKWARD,
    HIDDEN,
    LOGITS,
    LOSS,
    RING,
    UPDATE,
    Allocation,
    Checkpoint,
    LayerExecution,
)
from shardwise.estimator.memory.checkpointing import checkpoint
from shardwise.frameworks.megatron import features, flex
from shardwise.frameworks.megatron.execution.saved import LayerKernels, kernels_of, saved_by
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout

_INPUTS = {"expert_fc1": "dispatch", "moe_act": "expert_up"}  # what offloading a module moves
_WHOLE_LAYERS = ("layers",)
# tensor_parallel.checkpoint runs all of these again. The other modules only discard their outputs.
_CHECKPOINTED = ("core_attn", "mlp", "moe", "shared_experts")
# initialize_ub, in Transformer Engine's module/base.py, makes one for each matmul that it overlaps.
_USERBUFFERS = 12
# Bytes that are read and written for each logit, by the steps in ops/loss. Transformer Engine reads the
# logits, writes their gradient over them, and scales it. The others widen them to fp32, exponentiate, sum,
# divide, scale and narrow them, and without fusion the maximum is found and subtracted in further passes.
_NATIVE_LOSS_BYTES = 6 + 8 + 4 + 8 + 8 + 6
_LOSS_BYTES = {"te": 2 + 4 + 4, "native": _NATIVE_LOSS_BYTES, "none": _NATIVE_LOSS_BYTES + 4 + 8}
_MAMBA_CHUNK = 128  # tokens; no flag changes it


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
    layer: Layer, recompute: str, modules: tuple[str, ...], offloads: tuple[str, ...], kernels: LayerKernels
) -> Checkpoint:
    saved = saved_by(layer, kernels)
    if recompute == "full":
        return checkpoint(layer, saved, layer.operators, layer.operators)
    if offloads == _WHOLE_LAYERS:
        # A layer comes back only once a later one has freed its room (Transformer Engine's cpu_offload.py).
        return Checkpoint(kept={}, offloaded=saved, rebuilt={}, recomputed=frozenset())
    if offloads and layer.kind.moe:
        saved["dispatch"] = 2  # TEGroupedMLP has the matmul save its input as it came
    dropped, replayed = _selected(layer, modules)
    if kernels.context_parallel and not kernels.absorbed:
        # Transformer Engine saves its own copy of what it sent, so dropping the original frees nothing.
        sent = dropped & ({"q_proj", "kv_proj"} if kernels.cp_all_to_all else {"kv_proj"})
        dropped, replayed = dropped - sent, replayed | sent
    return checkpoint(layer, saved, dropped, replayed, offloads)


@lru_cache(maxsize=512)
def _checkpoints(
    kinds: tuple[Layer, ...],
    recompute: str,
    modules: tuple[str, ...],
    offloads: tuple[str, ...],
    kernels: LayerKernels,
) -> tuple[Checkpoint, ...]:
    return tuple(_checkpoint(layer, recompute, modules, offloads, kernels) for layer in kinds)


def _offloaded(job: Job, layout: Layout) -> tuple[str, ...]:
    if features.offloads_experts(job, layout):
        return tuple(_INPUTS[module] for module in features.offloaded_modules(layout))
    return _WHOLE_LAYERS if features.offloads_layers(job, layout) else ()


def _extra_loss_bytes(job: Job, layout: Layout) -> int:
    """The estimator's constants describe the best loss that the software has for the format."""
    best = "native" if layout.precision == "fp16" or features.is_before_lean_kernels(job) else "te"
    return max(0, _LOSS_BYTES[features.loss_fusion(job, layout)] - _LOSS_BYTES[best])


def layers(job: Job, layout: Layout) -> LayerExecution:
    exchange, modules = features.cp_exchange(job, layout), layout.recompute_modules
    kernels, offloads, overlap = kernels_of(job, layout), _offloaded(job, layout), float(layout.overlap)
    return LayerExecution(
        checkpoints=_checkpoints(job.layer_kinds, layout.recompute, modules, offloads, kernels),
        other_checkpoints=_checkpoints(job.layer_kinds, "none", modules, (), kernels),
        compiled=False,
        regathers=True,
        # Without userbuffers, only the backward pass's collectives hide, behind the weight gradients.
        tp_overlap=1.0 if features.uses_userbuffers(job, layout) else overlap / 2,
        cp_overlap=float(exchange == RING),
        ep_overlap=float(layout.expert_overlap),
        pp_overlap=overlap,
        cp_exchange=exchange,
        sends_need_chunks=True,
        attention_dropout=job.attention_dropout > 0,
        hidden_dropout=job.hidden_dropout > 0,
        extra_loss_bytes=_extra_loss_bytes(job, layout),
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


def _logits(job: Job, layout: Layout) -> Allocation:
    in_place = features.loss_fusion(job, layout) == "te" and not features.is_before_lean_kernels(job)
    return Allocation("logits", LOGITS, 2 if in_place else 2 + 4, during=(LOSS,))


def _held_by_graphs(job: Job, layout: Layout) -> Iterator[Allocation]:
    """A graph's activations are never given back. Routed experts are in none, so theirs are."""
    layer = next(layer for layer in job.layer_kinds if layer.kind.moe)
    kept = layers(job, layout).checkpoints[job.layer_kinds.index(layer)].kept
    routed = {name for name, operator in layer.operators.items() if operator.experts}
    for name in sorted(kept.keys() - routed):
        # The first stage has a microbatch in flight for each stage, which makes a whole model's layers.
        yield Allocation("activations", name, kept[name] * job.model.layers, during=(UPDATE,))


def buffers(job: Job, layout: Layout) -> Iterator[Allocation]:
    yield _logits(job, layout)
    yield _GATHERED
    yield from _EXPERT_GRADIENTS if job.model.is_moe else _MLP_GRADIENT
    if layout.cp > 1 and features.cp_exchange(job, layout) == RING:
        yield from _RING
    if not layout.flash_attention:
        yield from _SCORE_GRADIENTS
    if layout.recompute == "full" and job.model.is_moe:
        # Traces show a recomputed layer's input staying, with its gradient, after its backward pass.
        recomputed = layout.recompute_layers * layout.virtual_stages or job.model.layers / layout.pp
        yield from _during_backward(**{LAYER_INPUT: 2 * job.model.residual_streams * recomputed})
    if layout.expert_overlap:
        yield from _OVERLAPPED_LAYER
    if features.offloads_experts(job, layout):
        # The last layer's tensors never leave, and another layer's are on their way.
        yield from (
            Allocation("buffers", name, 2, during=(LOSS, BACKWARD)) for name in _offloaded(job, layout)
        )
    if layout.cuda_graphs and any(layer.kind.moe for layer in job.layer_kinds):
        yield from _held_by_graphs(job, layout)
    if features.uses_userbuffers(job, layout):
        yield Allocation("buffers", HIDDEN, 2 * _USERBUFFERS)
    if flex.uses_hybridep(job, layout):
        # init_hybrid_ep_buffer is told how many tokens a rank has. Room for all its peers' is assumed.
        yield Allocation("buffers", LAYER_INPUT, 2 * layout.ep * layout.expert_tp)
    if ssm := job.model.mamba:
        # Each chunk's state and its gradient in fp32, beside the convolution that is run again.
        yield from _during_backward(ssm_scan=2 * 4 * ssm.state / _MAMBA_CHUNK, ssm_conv=2 * 2, ssm_proj=2)
