"""The seconds that activations take to move between chips inside a layer, and how much of that hides."""

from collections.abc import Mapping
from math import log2

from shardwise.catalog.blocks.operator import Attention
from shardwise.estimator.execution import ALL_GATHER, RING
from shardwise.estimator.shards import TensorSplit
from shardwise.estimator.time.operator_time import Kernels, ring_steps
from shardwise.estimator.workload import Workload
from shardwise.parallel.collectives import all_gather_s, dispatch_s, send_s


def exposed_s(traffic_s: float, cover_s: float, overlap: float) -> float:
    """Overlap hides a share of the shorter of the two, so traffic is never free."""
    return traffic_s - overlap * min(traffic_s, cover_s)


def tp_collective_s(
    work: Workload, split: TensorSplit, tokens: float, cover_s: float, overlap: float
) -> float:
    """What is exposed of one AllGather or ReduceScatter of the residual stream, or of half an AllReduce."""
    group = (work.mesh if split.sequence_parallel else work.all_reduce_mesh).group(split.tp)
    traffic_s = all_gather_s(group, 2 * tokens * work.model.hidden)
    # GPUs launch their kernels each in its own time, so every collective waits for the last of them.
    if not work.job.hardware.is_torus:
        traffic_s += work.constants.rendezvous_s * log2(split.tp)
    # The kernels that weave a collective into its matmul work only inside a domain.
    return exposed_s(traffic_s, cover_s, overlap * work.hiding * (group.domains == 1))


def cp_exchange_s(
    work: Workload, shape: Attention, widths: Mapping[str, float], tp: int, kernels: Kernels
) -> float:
    """What one attention operator sends in its forward pass."""
    cp, token_bytes = kernels.cp, 2 * kernels.tokens
    if cp == 1:
        return 0.0
    key_bytes = token_bytes * sum(widths[name] for name in shape.keys)
    heads_group = work.all_to_all_mesh.group(cp, tp)
    if shape.recurrent:  # its `keys` are all its inputs and its output
        return dispatch_s(heads_group, key_bytes, cp, 1, once_per_domain=False)
    if kernels.cp_exchange == RING:
        return ring_steps(work, shape, cp) * send_s(work.mesh.group(cp, tp), key_bytes)
    if kernels.cp_exchange == ALL_GATHER:
        return all_gather_s(work.mesh.group(cp, tp), cp * key_bytes)
    traded_bytes = key_bytes + token_bytes * (shape.qk_width + shape.v_width) / tp
    return dispatch_s(heads_group, traded_bytes, cp, 1, once_per_domain=False)


def routed_tokens_s(work: Workload, split: TensorSplit, element_bytes: float, once_per_domain: bool) -> float:
    """To send tokens to their experts or bring them back. `element_bytes` is summed over the tokens."""
    model, mesh = work.model, work.deepep_mesh if once_per_domain else work.all_to_all_mesh
    token_bytes = element_bytes * (model.expert_latent or model.hidden) / split.tp
    group = mesh.group(split.ep, split.expert_tp)
    sending = dispatch_s(group, token_bytes, model.experts, model.top_k, once_per_domain=once_per_domain)
    gathered_bytes = token_bytes * model.top_k * split.expert_tp
    return sending + all_gather_s(work.mesh.group(split.expert_tp), gathered_bytes)
