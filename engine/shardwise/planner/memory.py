"""The peak memory of the heaviest chip."""

from functools import lru_cache
from operator import mul
from typing import NamedTuple

from shardwise.parallel.layout import Layout
from shardwise.planner.shards import layer_shards, stage_shards
from shardwise.planner.stages import microbatches_in_flight
from shardwise.planner.workload import Workload

# The share of HBM to plan for. The rest goes to the runtime and its communication buffers.
USABLE_MEMORY = 0.95
WEIGHT_BYTES = 2
OPTIMIZER_BYTES = 12  # fp32 master weights and Adam's two moments
SCORE_BYTES = 5  # the softmax, its dropout mask and the dropped copy (Korthikanti et al., 2022)


class Memory(NamedTuple):
    """Bytes on one chip. The parts add up to the peak."""

    weights: float
    gradients: float
    optimizer: float
    activations: float  # kept for the backward pass, over the microbatches in flight
    logits: float
    buffers: float  # the layer at work, gathered weights, and the allocator's slack

    @property
    def total(self) -> float:
        return sum(self)


class _PerToken(NamedTuple):
    kept: tuple[float, ...]  # by each kind of layer
    recomputed: float  # by the layer at work
    passing: float  # that layer's gradients and gathered inputs
    gathered_params: float  # not for each token: the largest layer, which ZeRO-3 holds whole


@lru_cache(maxsize=4096)
def _per_token(
    work: Workload, tp: int, ep: int, expert_tp: int, recompute: str, fp8: bool, split: bool, flash: bool
) -> _PerToken:
    model, layers = work.model, layer_shards(work, tp, ep, expert_tp)
    residual = model.hidden / tp if split else model.hidden
    operand_bytes = 1 if fp8 else 2
    scores = 0 if flash else SCORE_BYTES * model.heads * work.job.seq_len / tp
    kept, recomputed, passing = [], 0.0, 0.0
    for layer in layers:
        costly = 2 * (2 * residual + layer.attention + layer.mlp_in) + operand_bytes * layer.routed
        cheap = operand_bytes * (2 * residual + layer.mlp_out)  # what norms and the activation function give
        whole = costly + cheap + scores
        selective = work.constants.selective_keeps * costly if flash else costly + cheap
        keeps = {"none": whole, "selective": selective, "full": 2 * residual}[recompute]
        kept.append(keeps)
        recomputed = max(recomputed, whole - keeps)
        passing = max(passing, 2 * (2 * model.hidden + layer.mlp_in + layer.routed))
    return _PerToken(
        tuple(kept), recomputed, passing, max(layer.dense_params + layer.expert_params for layer in layers)
    )


def stage_memories(work: Workload, layout: Layout) -> list[Memory]:
    """One for each of `work.stages(layout.pp)`."""
    tp, pp, _, cp, ep, expert_tp, zero = layout[:7]
    model, constants = work.model, work.constants
    tokens = layout.microbatch * work.job.seq_len / cp
    microbatches, grad_bytes = work.microbatches(layout), layout.grad_bytes
    dense_shards, expert_shards, shards_gradients = (
        layout.dense_shards,
        layout.expert_shards,
        layout.shards_gradients,
    )
    kept, recomputed, passing, largest = _per_token(
        work, tp, ep, expert_tp, layout.recompute, layout.precision == "fp8",
        layout.sequence_parallel, layout.flash_attention,
    )  # fmt: skip
    # ZeRO holds a layer's gathered weights, or its gradients until they are scattered, in 16 bits.
    whole_copies = (zero == 3) + shards_gradients if dense_shards > 1 else 0
    # A TPU's compiler plans every buffer. On a GPU the next layer is held too, and memory fragments.
    layers_held, copies = (1, 1.0) if work.fabric.is_torus else (2, constants.buffer_copies)
    buffers = tokens * (recomputed + copies * passing) + 2 * layers_held * whole_copies * largest
    memories = []
    for stage, (dense, experts, _, _) in zip(
        work.stages(pp), stage_shards(work, pp, tp, ep, expert_tp), strict=True
    ):
        held, owned = dense + experts, dense / dense_shards + experts / expert_shards
        weights = WEIGHT_BYTES * (owned if zero == 3 else held)
        gradients = grad_bytes * (owned if shards_gradients else held)
        optimizer = OPTIMIZER_BYTES * (owned if zero else held)
        in_flight = microbatches_in_flight(layout, microbatches, stage.position)
        activations = in_flight * tokens * sum(map(mul, stage.layers, kept))
        logits = constants.logit_bytes * tokens * model.vocab / tp if stage.last else 0.0
        memories.append(Memory(weights, gradients, optimizer, activations, logits, buffers))
    return memories


def peak_memory(work: Workload, layout: Layout) -> Memory:
    return max(stage_memories(work, layout), key=sum)
