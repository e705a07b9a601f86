"""What a layer keeps under each remat policy, and the most that its backward pass holds."""

from functools import lru_cache
from typing import NamedTuple

from shardwise.catalog.blocks.operator import LAYER_INPUT
from shardwise.catalog.layers import Layer
from shardwise.catalog.model import Model
from shardwise.estimator import routing
from shardwise.estimator.execution import ALL_GATHER, ALL_TO_ALL, EAGER, Checkpoint, LayerExecution
from shardwise.estimator.job import Job
from shardwise.estimator.stages import chunk_layers
from shardwise.frameworks.torchtitan.models import uses_ulysses
from shardwise.frameworks.torchtitan.remat import default_modules, recomputed_operators
from shardwise.frameworks.torchtitan.tensors import BF16, Split, gathered_inputs, layer_tensors
from shardwise.parallel.layout import Layout


class Policy(NamedTuple):
    recompute: str
    modules: tuple[str, ...]


class Activations(NamedTuple):
    """One layer's, in bytes for each token."""

    checkpoint: Checkpoint
    kept: float
    at_work: tuple[float, ...]  # all that it holds during each operator's backward pass, in that pass's order
    unfreed: float  # the most that it holds where a split backward pass frees nothing
    output_gradients: float


def split_of(layout: Layout) -> Split:
    return Split(layout.tp, layout.sequence_parallel, layout.cp, layout.ep > 1, layout.is_quantized)


def policy_of(layout: Layout) -> Policy:
    return Policy(layout.recompute, layout.recompute_modules if layout.recompute == "selective" else ())


def _activations(model: Model, layer: Layer, split: Split, policy: Policy) -> Activations:
    tensors, again = layer_tensors(model, layer, split), recomputed_operators(layer, *policy)
    stream = model.hidden * split.residual
    kept = saved = sum(one.saved for one in tensors.values())
    live = saved + BF16 * stream  # with the gradient of the layer's output
    if policy.recompute != "none":
        # By the time that its backward pass starts, the replay has made all that autograd would have saved.
        live += BF16 * stream
        kept = BF16 * stream + sum(one.kept for name, one in tensors.items() if name not in again)
        if policy.recompute == "selective" and split.tp > 1 and "layernorm" not in policy.modules:
            kept += gathered_inputs(layer) * BF16 * model.hidden
    unfreed, at_work = live + max(one.scratch for one in tensors.values()), []
    for one in reversed(tensors.values()):
        at_work.append(live + one.scratch)
        live -= one.saved
    # Many of these tensors are no operator's output, so their sum is given in widths of the layer's input.
    checkpoint = Checkpoint(
        {LAYER_INPUT: kept / stream}, {}, {}, again, regathers="layernorm" in policy.modules
    )
    output_gradients = sum(one.output_gradient for one in tensors.values())
    return Activations(checkpoint, kept, tuple(at_work), unfreed, output_gradients)


@lru_cache(maxsize=1024)
def _kinds(kinds: tuple[Layer, ...], model: Model, split: Split, policy: Policy) -> tuple[Activations, ...]:
    return tuple(_activations(model, layer, split, policy) for layer in kinds)


def _under(job: Job, layout: Layout, policy: Policy) -> tuple[Activations, ...]:
    imbalance = routing.imbalance(job, layout.ep)
    return _kinds(job.layer_kinds, job.model, split_of(layout)._replace(imbalance=imbalance), policy)


def _default_policy(job: Job) -> Policy:
    return Policy("selective", default_modules(job.model))


def last_layers(job: Job, layout: Layout) -> tuple[Activations, ...]:
    """Each kind of layer as the last two of a chunk run it, where `recompute_layers` may not reach."""
    spared = 0 < layout.recompute_layers <= min(chunk_layers(job, layout)) - 2
    return _under(job, layout, _default_policy(job) if spared else policy_of(layout))


def chunk_kept(job: Job, layout: Layout, layers: int) -> float:
    """The most that a chunk of so many layers keeps for each token."""
    covered = min(layers, layout.recompute_layers or layers)
    kept = covered * max([layer.kept for layer in _under(job, layout, policy_of(layout))])
    if covered < layers:
        kept += (layers - covered) * max([layer.kept for layer in _under(job, layout, _default_policy(job))])
    return kept


def layers(job: Job, layout: Layout) -> LayerExecution:
    checkpoints = others = tuple([one.checkpoint for one in _under(job, layout, policy_of(layout))])
    if layout.recompute == "full":
        others = tuple([one.checkpoint for one in _under(job, layout, _default_policy(job))])
    # TP, CP and EP run their collectives on the stream that computes.
    return LayerExecution(
        checkpoints=checkpoints,
        other_checkpoints=others,
        compiled=False,
        kernels=EAGER,
        regathers=False,
        tp_overlap=0.0,
        cp_overlap=0.0,
        ep_overlap=0.0,
        pp_overlap=1.0,
        cp_exchange=ALL_TO_ALL if uses_ulysses(job.model, layout.tp, layout.cp) else ALL_GATHER,
        sends_need_chunks=True,
    )
