"""The data-parallel traffic of a stage: gathering weights and reducing gradients."""

from shardwise.parallel.collectives import across_domains_s, all_gather_s
from shardwise.parallel.layout import Layout
from shardwise.parallel.placement import Group
from shardwise.planner.layer_time import exposed_s
from shardwise.planner.memory import WEIGHT_BYTES
from shardwise.planner.shards import StageShard
from shardwise.planner.workload import Workload


def _zero3_ring(work: Workload, group: Group) -> Group:
    """Measured ZeRO-3 rings over very many nodes slow to the rate of one NIC a node."""
    if group.domains == 1 or work.fabric.is_torus:
        return group
    rails = 1 + (group.peers - 1) / (1 + (group.domains / work.constants.zero3_ring_nodes) ** 4)
    return group._replace(W_across=group.W_across * rails / group.peers)


def exposed_weight_traffic_s(
    work: Workload, layout: Layout, shard: StageShard, microbatches: int, microbatch_s: float
) -> float:
    """For a whole step, given the time of one microbatch on the stage, behind which traffic can hide."""
    zero, replicas, grad_bytes = layout.zero, layout.replicas, layout.grad_bytes
    # Bytes for each parameter. Gradients that are scattered after every microbatch travel in 16 bits.
    repeated_bytes = (2 * WEIGHT_BYTES if zero == 3 else 0) + (2 if layout.shards_gradients else 0)
    reduced_bytes = 0 if layout.shards_gradients else grad_bytes
    gathered_bytes = grad_bytes if zero == 0 else 0 if zero == 3 else WEIGHT_BYTES
    repeated = once = unhidden = 0.0
    for params, layers, shards, stride in (
        (shard.dense_params, shard.layers, layout.dense_shards, layout.tp),
        (shard.expert_params, shard.expert_layers, layout.expert_shards, layout.ep * layout.expert_tp),
    ):
        if not params:
            continue
        group = work.group(shards, stride)
        if repeated_bytes:
            ring = _zero3_ring(work, group) if zero == 3 else group
            collectives = layers * repeated_bytes / 2
            repeated += collectives * all_gather_s(ring, 2 * params / layers)
        once += layers * all_gather_s(group, (reduced_bytes + gathered_bytes) * params / layers)
        between_pods = across_domains_s(group, (reduced_bytes + gathered_bytes) * params)
        if replicas > 1:
            copies = work.group(replicas, stride * shards)
            once += all_gather_s(copies, 2 * grad_bytes * params / shards)
            between_pods += across_domains_s(copies, 2 * grad_bytes * params / shards)
        if work.fabric.is_torus:
            # Hosts carry the traffic between pods, and measured runs hide none of it.
            unhidden += between_pods
    overlap = work.constants.weight_overlap if layout.overlap else 0.0
    # Traffic sent once a step has what is left of one microbatch to hide behind. Interleaving sends each
    # chunk's share while the other chunks run through a whole round of microbatches.
    chunks = layout.virtual_stages
    window = max(1.0, min(microbatches, layout.pp) * (chunks - 1) / chunks)
    cover = window * max(0.0, microbatch_s - repeated)
    each = exposed_s(repeated, microbatch_s, overlap)
    return microbatches * each + exposed_s(once - unhidden, cover, overlap) + unhidden
