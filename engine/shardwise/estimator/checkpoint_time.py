"""What recomputing and offloading a layer's activations add to its time. Neither ever saves any."""

from typing import NamedTuple

from shardwise.catalog.blocks.operator import DISPATCH, ROWS
from shardwise.catalog.layers import Layer
from shardwise.estimator.activations import layer_activations
from shardwise.estimator.execution import Checkpoint
from shardwise.estimator.host import host_link_s, launching_s, offload_overlap, with_host_s
from shardwise.estimator.layer_time import Cost, LayerTime, Microbatch, layer_times
from shardwise.estimator.layer_traffic import exposed_s
from shardwise.estimator.workload import Workload, remembered


class _Repeats(NamedTuple):
    operators: tuple[tuple[int, str], ...]  # each with the number of its sublayer
    tp_collectives: int
    cp_exchanges: int
    expert_exchanges: int


@remembered
def _repeats(work: Workload, layer: Layer, checkpoint: Checkpoint) -> _Repeats:
    again = [
        (number, operator)
        for number, sublayer in enumerate(layer.sublayers)
        for operator in sublayer.operators
        if operator.name in checkpoint.recomputed
    ] * layer.passes
    return _Repeats(
        tuple((number, operator.name) for number, operator in again),
        # Once a block's last matmul is repeated, so are the gather before the block and the scatter after it.
        2 * sum(operator.split == ROWS and not operator.adapter for _, operator in again),
        layer.passes * any(operator.attention for _, operator in again),
        sum(operator.kind == DISPATCH for _, operator in again),
    )


def _recompute_s(work: Workload, batch: Microbatch, time: LayerTime, again: _Repeats) -> float:
    chip_s = launches = 0.0
    for number, name in again.operators:
        forward_s, _, launched = time.forwards[number].operators[name]
        chip_s, launches = chip_s + forward_s, launches + launched
    return with_host_s(chip_s, launching_s(work, launches, batch.how.compiled, batch.cuda_graphs))


def _offload_s(work: Workload, sent_bytes: float, compute_s: float) -> float:
    """They leave beside the forward pass, and come back beside the backward pass."""
    one_way_s, overlap = host_link_s(work, sent_bytes), offload_overlap(work)
    return exposed_s(one_way_s, compute_s / 3, overlap) + exposed_s(one_way_s, 2 * compute_s / 3, overlap)


@remembered
def layer_costs(work: Workload, batch: Microbatch, checkpoints: tuple[Checkpoint, ...]) -> tuple[Cost, ...]:
    """One for each of the job's kinds of layer."""
    costs = []
    for kind, time in enumerate(layer_times(work, batch)):
        cost, checkpoint = time.cost, checkpoints[kind]
        again = _repeats(work, work.job.layer_kinds[kind], checkpoint)
        sent = (
            layer_activations(work, checkpoints, batch.split)[kind].offloaded if checkpoint.offloaded else 0
        )
        regathered = checkpoint.regathers and batch.split.sequence_parallel and not batch.how.regathers
        gathers = sum(one.has_row_split for one in work.job.layer_kinds[kind].sublayers) if regathered else 0
        costs.append(
            Cost(
                cost.compute,
                _recompute_s(work, batch, time, again),
                cost.tp + (again.tp_collectives + gathers) * time.tp_collective_s,
                cost.cp + again.cp_exchanges * time.cp_exchange_s,
                cost.ep + again.expert_exchanges * time.expert_exchange_s,
                _offload_s(work, batch.tokens * sent, cost.compute) if sent else 0.0,
            )
        )
    return tuple(costs)
