"""What a layer keeps under each remat policy, and the most that its backward pass holds."""

from functools import lru_cache
from typing import NamedTuple

from shardwise.catalog.blocks.operator import LAYER_INPUT
from shardwise.catalog.layers import Layer
from shardwise.catalog.model import Model
from shardwise.estimator import routing
from shardwise.estimator.execution import (
    ALL_GATHER,
    ALL_TO_ALL,
    COMPILED_REGIONS,
    EAGER,
    Checkpoint,
    LayerExecution,
)
from shardwise.estimator.stages import chunk_layers
from shardwise.frameworks.common.number_formats import BF16
from shardwise.frameworks.torchtitan.execution.layer_tensors import gathered_inputs, layer_tensors
from shardwise.frameworks.torchtitan.execution.tensors import Split
from shardwise.frameworks.torchtitan.model.families import uses_ulysses
from shardwise.frameworks.torchtitan.releases import compiles, is_older
from shardwise.frameworks.torchtitan.remat import default_modules, recomputed_operators
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout


class Policy(NamedTuple):
    recompute: str
    modules: tuple[str, ...]
    # The selective checkpointing of older releases, which saves the output of every other matmul.
    alternates: bool = False


class LayerActivations(NamedTuple):
    """One layer's, in bytes for each token."""

    kept: float
    at_work: tuple[float, ...]  # all that it holds during each operator's backward pass, in that pass's order
    unfreed: float  # the most that it holds where a split backward pass frees nothing
    output_gradients: float
    # What the routed experts keep, and save for their backward pass, where routing is even.
    routed_kept: float
    routed_saved: float


# Each of these is two matmuls in older releases, and one of the two runs again.
_PAIRED = ("kv_proj", "mlp_up", "shared_up")
# The catalog cannot run half of a pair again, so the time is that of an operator as large.
_ALTERNATE_MATMULS = ("out_proj", "mlp_down", "shared_down")


def split_of(layout: Layout) -> Split:
    return Split(layout.tp, layout.sequence_parallel, layout.cp, layout.ep > 1, layout.is_quantized)


def policy_of(job: Job, layout: Layout) -> Policy:
    if layout.recompute != "selective":
        return Policy(layout.recompute, ())
    is_usual = set(layout.recompute_modules) == set(default_modules(job.model))
    return Policy("selective", layout.recompute_modules, is_usual and is_older(job))


def _kept(model: Model, layer: Layer, split: Split, policy: Policy) -> float:
    tensors = layer_tensors(model, layer, split)
    if policy.recompute == "none":
        return sum(one.saved for one in tensors.values())
    again = recomputed_operators(layer, policy.recompute, policy.modules)
    held = {name: one for name, one in tensors.items() if name not in again}
    kept = BF16 * model.hidden * split.residual * model.residual_streams
    kept += sum(one.kept for one in held.values()) + sum(one.always_kept for one in tensors.values())
    if "core_attn" in again:
        kept += sum(one.for_core for one in held.values())
    if policy.alternates:
        kept -= sum(held[name].kept / 2 for name in _PAIRED if name in held)
    if policy.recompute == "selective" and split.tp > 1 and "layernorm" not in policy.modules:
        # Older releases gather them again, but save the MLP's output before it is scattered.
        kept += (1 if policy.alternates else gathered_inputs(layer)) * BF16 * model.hidden
    return kept


@lru_cache(maxsize=1024)
def _checkpoint(model: Model, layer: Layer, split: Split, policy: Policy) -> tuple[Checkpoint, float, float]:
    """With the bytes that it keeps outside the routed experts, and in them where routing is even."""
    even, unrouted = (_kept(model, layer, split._replace(imbalance=share), policy) for share in (1, 0))
    routed = even - unrouted
    # Many of these tensors are no operator's output, so their sums are given in widths of two that are.
    sizes = {LAYER_INPUT: unrouted / (model.hidden * split.residual)}
    if routed:
        sizes["dispatch"] = routed * split.tp / (model.top_k * model.routed_width)
    again = recomputed_operators(layer, policy.recompute, policy.modules)
    if policy.alternates:
        again |= layer.operators.keys() & _ALTERNATE_MATMULS
    regathers = policy.alternates or "layernorm" in policy.modules
    return Checkpoint(sizes, {}, {}, again, regathers), unrouted, routed


def _activations(
    model: Model, layer: Layer, split: Split, policy: Policy, lasting: float
) -> LayerActivations:
    """The layer at work has the tokens of `split.imbalance`, and the others those of `lasting`."""
    tensors, width = layer_tensors(model, layer, split), model.hidden * split.residual
    stream = BF16 * width * model.residual_streams
    # By the time that its backward pass starts, the replay has made all that autograd would have saved.
    live = sum(one.saved for one in tensors.values()) + stream  # with the gradient of the layer's output
    if policy.recompute != "none":
        live += stream
    unfreed, at_work = live + max(one.scratch for one in tensors.values()), []
    for one in reversed(tensors.values()):
        at_work.append(live + one.scratch)
        live -= one.saved
    even = split._replace(imbalance=1.0)
    _, unrouted, routed_kept = _checkpoint(model, layer, even, policy)
    _, _, routed_saved = _checkpoint(model, layer, even, Policy("none", ()))
    return LayerActivations(
        unrouted + lasting * routed_kept,
        tuple(at_work),
        unfreed,
        sum(one.output_gradient for one in tensors.values()),
        routed_kept,
        routed_saved,
    )


@lru_cache(maxsize=1024)
def _kinds(
    kinds: tuple[Layer, ...], model: Model, split: Split, policy: Policy, lasting: float
) -> tuple[LayerActivations, ...]:
    return tuple(_activations(model, layer, split, policy, lasting) for layer in kinds)


def _under(job: Job, layout: Layout, policy: Policy) -> tuple[LayerActivations, ...]:
    split = split_of(layout)._replace(
        imbalance=routing.imbalance(job, layout.ep), compiled=compiles(job, "model")
    )
    return _kinds(job.layer_kinds, job.model, split, policy, routing.lasting_imbalance(job, layout.ep))


def _uncovered_policy(job: Job) -> Policy:
    """The policy of the layers that `recompute_layers` does not reach. Older releases leave them alone."""
    return Policy("none", ()) if is_older(job) else Policy("selective", default_modules(job.model))


def _fullest_policy(job: Job, layout: Layout) -> Policy:
    return _uncovered_policy(job) if layout.recompute == "full" else policy_of(job, layout)


def fullest_layers(job: Job, layout: Layout) -> tuple[LayerActivations, ...]:
    """Each kind of layer under the policy that keeps most, however many layers `recompute_layers` covers."""
    return _under(job, layout, _fullest_policy(job, layout))


def last_layers(job: Job, layout: Layout) -> tuple[LayerActivations, ...]:
    """Each kind of layer as the last two of a chunk run it, where `recompute_layers` may not reach."""
    spared = 0 < layout.recompute_layers <= min(chunk_layers(job, layout)) - 2
    return _under(job, layout, _uncovered_policy(job) if spared else policy_of(job, layout))


def chunk_kept(job: Job, layout: Layout, layers: int) -> float:
    """The most that a chunk of so many layers keeps for each token."""
    covered = min(layers, layout.recompute_layers or layers)
    kept = covered * max([layer.kept for layer in _under(job, layout, policy_of(job, layout))])
    if covered < layers:
        kept += (layers - covered) * max([layer.kept for layer in fullest_layers(job, layout)])
    return kept


def _checkpoints(job: Job, layout: Layout, policy: Policy) -> tuple[Checkpoint, ...]:
    split = split_of(layout)._replace(compiled=compiles(job, "model"))
    return tuple([_checkpoint(job.model, layer, split, policy)[0] for layer in job.layer_kinds])


def layers(job: Job, layout: Layout) -> LayerExecution:
    # TP, CP and EP run their collectives on the stream that computes.
    return LayerExecution(
        checkpoints=_checkpoints(job, layout, policy_of(job, layout)),
        other_checkpoints=_checkpoints(job, layout, _fullest_policy(job, layout)),
        compiled=False,
        kernels=EAGER if is_older(job) and not compiles(job, "model") else COMPILED_REGIONS,
        regathers=False,
        tp_overlap=1.0 if compiles(job, "async_tp") else 0.0,
        cp_overlap=0.0,
        ep_overlap=0.0,
        pp_overlap=1.0,
        cp_exchange=ALL_TO_ALL if uses_ulysses(job.model, layout.tp, layout.cp) else ALL_GATHER,
        sends_need_chunks=True,
    )
