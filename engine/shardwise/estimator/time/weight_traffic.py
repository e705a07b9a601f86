"""What moving a stage's weights, gradients and optimizer state adds to a step."""

from typing import NamedTuple

from shardwise.estimator.execution import (
    AMONG_REPLICAS,
    AMONG_SHARDS,
    IN_HBM,
    IN_HOST,
    PARAMETERS,
    TO_HOST,
    TRAINED,
    Transfer,
)
from shardwise.estimator.shards import TensorSplit, stage_params, tensor_split
from shardwise.estimator.stages import Stage
from shardwise.estimator.time.host import host_link_s
from shardwise.estimator.time.layer_traffic import exposed_s
from shardwise.estimator.time.operator_time import streaming_s
from shardwise.estimator.workload import Workload, remembered
from shardwise.parallel.collectives import across_domains_s, all_gather_s
from shardwise.parallel.layout import Layout

# One chip's share of its host's memory bandwidth. It is assumed: an eighth of 400 GB/s.
_HOST_MEMORY_RATE = 5e10
_BUCKET_PARAMS = 1e6  # for each rank, as Megatron-LM's DistributedDataParallel sizes its buckets
# For a weight, and for each row of its matrix's shorter side: five Newton-Schulz steps of 4 to 6 FLOPs.
_MUON_FLOPS = 25
_TENSORS = 12  # in a layer: two norms and four matrices, each with a bias


class Traffic(NamedTuple):
    """Seconds on one kind of link, before any of it is hidden."""

    each_microbatch: float = 0.0  # beside compute
    once: float = 0.0  # the same
    blocking_each_microbatch: float = 0.0
    blocking_once: float = 0.0


class WeightTraffic(NamedTuple):
    network: Traffic
    host: Traffic
    optimizer_s: float


class _Holding(NamedTuple):
    """A stage's parameters, dense or routed, and how far apart the ranks that share them sit."""

    params: float
    layers: int
    stride: int


_Holdings = tuple[tuple[str, tuple[_Holding, _Holding]], ...]  # dense and routed, for each sort of parameter


def _collectives(work: Workload, transfer: Transfer, held: _Holding, shards: int) -> float:
    """How many a transfer is cut into: one for each layer, or buckets that grow with the ring."""
    if transfer.each_microbatch:
        return held.layers * (_TENSORS if work.software.gathers_by_tensor else 1)
    buckets = held.params / (_BUCKET_PARAMS * shards) if work.software.buckets_grow else held.layers
    return max(1.0, min(held.layers, buckets))


def _collectives_s(
    work: Workload, pp: int, transfer: Transfer, held: _Holding, shards: int
) -> tuple[float, float]:
    """All their time, and the part that cannot hide."""
    mesh, moved, stride = work.mesh, transfer.bytes_each * held.params, held.stride
    if transfer.route == AMONG_SHARDS:
        group, count = mesh.group(shards, stride), _collectives(work, transfer, held, shards)
        seconds = count * all_gather_s(group, moved / count)
        seconds += held.layers * transfer.hooked_modules * work.constants.hook_s
        # An AllGather has no tree. Its pieces pass every rank in turn, which slows a long ring of small ones.
        if group.domains > 1 and not mesh.fabric.is_torus:
            seconds += count * (shards - 1) * work.constants.ring_hop_s
    else:
        group, moved = (
            mesh.group(max(1, mesh.chips // (pp * stride * shards)), stride * shards),
            2 * moved / shards,
        )
        seconds = all_gather_s(group, moved)
    if transfer.each_microbatch and work.software.gathers_by_tensor:
        return seconds, seconds
    # Hosts carry the traffic between TPU slices, and measured runs hide none of it.
    return seconds, across_domains_s(group, moved) if mesh.fabric.is_torus else 0.0


@remembered
def _heaviest(work: Workload, stages: tuple[Stage, ...], split: TensorSplit) -> _Holdings:
    stage = max(stages, key=lambda stage: sum(stage_params(work, stage, split)[PARAMETERS]))
    held, layers = stage_params(work, stage, split), max(1, sum(stage.layers))
    routed = sum(
        count for count, layer in zip(stage.layers, work.job.layer_kinds, strict=True) if layer.kind.moe
    )
    spread = split.ep * split.expert_tp
    return tuple(
        (sort, (_Holding(held[sort].dense, layers, split.tp), _Holding(held[sort].expert, routed, spread)))
        for sort in (TRAINED, *work.frozen)
    )


def weight_traffic(work: Workload, layout: Layout, transfers: tuple[Transfer, ...]) -> WeightTraffic:
    """The traffic of the stage with the most parameters in an even split, for which the others wait."""
    holdings = _heaviest(work, work.even_stages(layout.pp), tensor_split(layout))
    return _weight_traffic(work, layout.pp, transfers, holdings)


def _orthogonalizing_s(
    work: Workload, transfers: tuple[Transfer, ...], dense: _Holding, expert: _Holding
) -> float:
    """Muon's matmuls, on the share of the matrices that a rank updates."""
    model, owners = work.model, max(one.shards for one in transfers if one.route in (IN_HBM, IN_HOST))
    sides = dense.params / owners.dense * model.hidden
    sides += expert.params / owners.expert * min(model.hidden, model.expert_ffn)
    return _MUON_FLOPS * sides / work.rates.matmul


@remembered
def _weight_traffic(
    work: Workload, pp: int, transfers: tuple[Transfer, ...], holdings: _Holdings
) -> WeightTraffic:
    network, host = dict.fromkeys(Traffic._fields, 0.0), dict.fromkeys(Traffic._fields, 0.0)
    optimizer_s = work.constants.step_overhead_s

    def add(link: dict[str, float], transfer: Transfer, seconds: float, blocking_s: float = 0.0) -> None:
        blocking_s = blocking_s if transfer.overlapped else seconds
        when = "each_microbatch" if transfer.each_microbatch else "once"
        link[when] += seconds - blocking_s
        link[f"blocking_{when}"] += blocking_s

    by_sort = dict(holdings)
    for transfer in transfers:
        shards, (dense, expert) = transfer.shards, by_sort[transfer.sized_by]
        owned_bytes = transfer.bytes_each * (dense.params / shards.dense + expert.params / shards.expert)
        if transfer.route == IN_HBM:
            optimizer_s += streaming_s(work, owned_bytes)
        elif transfer.route == IN_HOST:
            optimizer_s += owned_bytes / _HOST_MEMORY_RATE
        elif transfer.route == TO_HOST:
            add(host, transfer, host_link_s(work, owned_bytes))
        elif transfer.route in (AMONG_SHARDS, AMONG_REPLICAS):
            for held, ranks in ((dense, shards.dense), (expert, shards.expert)):
                if held.params / ranks:
                    add(network, transfer, *_collectives_s(work, pp, transfer, held, int(ranks)))
    if work.job.optimizer == "muon":
        optimizer_s += _orthogonalizing_s(work, transfers, *by_sort[TRAINED])
    return WeightTraffic(Traffic(**network), Traffic(**host), optimizer_s)


def exposed_traffic_s(work: Workload, layout: Layout, traffic: Traffic, microbatch_s: float) -> float:
    """For a whole step, given the time of one microbatch on the stage, behind which traffic can hide."""
    overlap, microbatches = work.constants.weight_overlap, work.job.microbatches(layout)
    # Traffic sent once a step has what is left of one microbatch to hide behind. Interleaving sends each
    # chunk's share while the other chunks run through a whole round of microbatches.
    chunks = layout.virtual_stages
    window = max(1.0, min(microbatches, layout.pp) * (chunks - 1) / chunks)
    cover_s = window * max(0.0, microbatch_s - traffic.each_microbatch)
    each_s = exposed_s(traffic.each_microbatch, microbatch_s, overlap) + traffic.blocking_each_microbatch
    # Fetching the next layer came with sharding itself. Hiding the rest came later.
    once_s = exposed_s(traffic.once, cover_s, overlap * work.software.overlap)
    return microbatches * each_s + once_s + traffic.blocking_once
