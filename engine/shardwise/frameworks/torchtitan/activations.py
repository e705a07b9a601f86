"""What a layer keeps under each remat policy, and the most that its backward pass holds."""

from functools import lru_cache
from typing import NamedTuple

from shardwise.catalog.blocks.operator import LAYER_INPUT
from shardwise.catalog.layers import Layer
from shardwise.catalog.model import Model
from shardwise.estimator.execution import ALL_GATHER, ALL_TO_ALL, EAGER, Checkpoint, LayerExecution
from shardwise.estimator.job import Job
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
    at_work: dict[str, float]  # all that the layer holds during each operator's backward pass, the last first
    unfreed: float  # the most that it holds where a split backward pass frees nothing
    output_gradients: float


def split_of(layout: Layout) -> Split:
    return Split(layout.tp, layout.sequence_parallel, layout.cp, layout.ep > 1)


def policy_of(layout: Layout) -> Policy:
    return Policy(layout.recompute, layout.recompute_modules if layout.recompute == "selective" else ())


@lru_cache(maxsize=4096)
def layer_activations(model: Model, layer: Layer, split: Split, policy: Policy) -> Activations:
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
    unfreed, at_work = live + max(one.scratch for one in tensors.values()), {}
    for name, one in reversed(tensors.items()):
        at_work[name] = live + one.scratch
        live -= one.saved
    # Many of these tensors are no operator's output, so their sum is stated in widths of the layer's input.
    checkpoint = Checkpoint({LAYER_INPUT: kept / stream}, {}, {}, again)
    return Activations(checkpoint, kept, at_work, unfreed, sum(one.output_gradient for one in tensors.values()))


@lru_cache(maxsize=1024)
def _layers(model: Model, kinds: tuple[Layer, ...], split: Split, policy: Policy) -> LayerExecution:
    others = Policy("selective", default_modules(model)) if policy.recompute == "full" else policy
    # Only the pipeline's sends are asynchronous. The other collectives run on the stream that computes.
    return LayerExecution(
        checkpoints=tuple(layer_activations(model, layer, split, policy).checkpoint for layer in kinds),
        other_checkpoints=tuple(layer_activations(model, layer, split, others).checkpoint for layer in kinds),
        compiled=False,
        kernels=EAGER,
        regathers="layernorm" in policy.modules,
        tp_overlap=0.0,
        cp_overlap=0.0,
        ep_overlap=0.0,
        pp_overlap=0.5,
        cp_exchange=ALL_TO_ALL if uses_ulysses(model, split.tp, split.cp) else ALL_GATHER,
    )


def layers(job: Job, layout: Layout) -> LayerExecution:
    return _layers(job.model, job.layer_kinds, split_of(layout), policy_of(layout))
