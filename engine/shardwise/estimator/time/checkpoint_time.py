"""What recomputing and offloading a layer's activations add to its time. Neither ever saves any."""

from typing import NamedTuple

from shardwise.catalog.blocks.operator import DISPATCH, ROWS
from shardwise.catalog.layers import Layer
from shardwise.estimator.execution import Checkpoint
from shardwise.estimator.memory.activations import offloaded_bytes
from shardwise.estimator.time.host import host_link_s, launching_s, with_host_s
from shardwise.estimator.time.layer_time import Cost, LayerTime, Microbatch, layer_times
from shardwise.estimator.time.layer_traffic import exposed_s
from shardwise.estimator.workload import Workload, remembered


class Repeats(NamedTuple):
    """What a layer's backward pass does a second time."""

    operators: tuple[tuple[int, str], ...]  # each with the number of its sublayer
    tp_collectives: int
    cp_exchanges: int
    expert_exchanges: int

    def traffic_s(self, time: LayerTime) -> tuple[float, float, float]:
        """For TP, CP and EP."""
        return (
            self.tp_collectives * time.tp_collective_s,
            self.cp_exchanges * time.cp_exchange_s,
            self.expert_exchanges * time.expert_exchange_s,
        )


@remembered
def _layer_repeats(work: Workload, layer: Layer, checkpoint: Checkpoint, regathers: bool) -> Repeats:
    again = [
        (number, operator)
        for number, sublayer in enumerate(layer.sublayers)
        for operator in sublayer.operators
        if operator.name in checkpoint.recomputed
    ] * layer.loops
    gathers = sum(one.has_row_split for one in layer.sublayers) if regathers else 0
    return Repeats(
        tuple((number, operator.name) for number, operator in again),
        # Once a block's last matmul is repeated, so are the gather before the block and the scatter after it.
        2 * sum(operator.split == ROWS and not operator.adapter for _, operator in again) + gathers,
        layer.loops * any(operator.attention for _, operator in again),
        sum(operator.kind == DISPATCH for _, operator in again),
    )


def _recompute_s(work: Workload, batch: Microbatch, time: LayerTime, again: Repeats) -> float:
    chip_s = launches = 0.0
    for number, name in again.operators:
        forward_s, _, launched = time.sublayers[number].operators[name]
        chip_s, launches = chip_s + forward_s, launches + launched
    return with_host_s(chip_s, launching_s(work, launches, batch.how, batch.cuda_graphs))


def offload_s(work: Workload, batch: Microbatch, kind: int, checkpoint: Checkpoint, cover_s: float) -> float:
    """Activations leave beside the forward pass, and come back beside the backward pass."""
    if not checkpoint.offloaded:
        return 0.0
    sent = offloaded_bytes(work, work.job.layer_kinds[kind], checkpoint, batch.split, batch.imbalance)
    one_way_s, overlap = host_link_s(work, batch.tokens * sent), work.constants.weight_overlap
    return exposed_s(one_way_s, cover_s / 3, overlap) + exposed_s(one_way_s, 2 * cover_s / 3, overlap)


def _others_compute_s(work: Workload, batch: Microbatch, checkpoints: tuple[Checkpoint, ...]) -> float:
    """That of the layers which offload nothing, for each layer that does. Copies go on behind them too."""
    times, kinds = layer_times(work, batch), work.kind_of_layer
    others = [times[kind].cost.compute for kind in kinds if not checkpoints[kind].offloaded]
    return sum(others) / (len(kinds) - len(others))


@remembered
def layer_costs(work: Workload, batch: Microbatch, checkpoints: tuple[Checkpoint, ...]) -> tuple[Cost, ...]:
    """One for each of the job's kinds of layer."""
    costs = []
    for kind, time in enumerate(layer_times(work, batch)):
        cost, checkpoint = time.cost, checkpoints[kind]
        regathers = checkpoint.regathers and batch.split.sequence_parallel and not batch.how.regathers
        again, copying_s = _layer_repeats(work, work.job.layer_kinds[kind], checkpoint, regathers), 0.0
        if checkpoint.offloaded:
            cover_s = cost.compute + _others_compute_s(work, batch, checkpoints)
            copying_s = offload_s(work, batch, kind, checkpoint, cover_s)
        recompute_s, (tp, cp, ep) = _recompute_s(work, batch, time, again), again.traffic_s(time)
        costs.append(Cost(cost.compute, recompute_s, cost.tp + tp, cost.cp + cp, cost.ep + ep, copying_s))
    return tuple(costs)
