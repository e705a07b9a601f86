"""Seconds for a collective on a placed group. The two levels run at once, so the slower one counts."""

from functools import lru_cache

from shardwise.parallel.mesh import Group


def across_domains_s(group: Group, gathered_bytes: float) -> float:
    """An AllGather's time on the scale-out network: each domain's peers fetch what the others hold."""
    return gathered_bytes * (1 - 1 / group.domains) / (group.peers * group.W_across)


def all_gather_s(group: Group, gathered_bytes: float) -> float:
    """Each member ends with `gathered_bytes`. A ReduceScatter from that size costs the same."""
    if group.size == 1 or not gathered_bytes:
        return 0.0
    inside = gathered_bytes * (1 - 1 / group.size) / group.W_inside if group.peers > 1 else 0.0
    return group.latency_s + max(inside, across_domains_s(group, gathered_bytes))


def all_reduce_s(group: Group, message_bytes: float) -> float:
    return 2 * all_gather_s(group, message_bytes)


def send_s(group: Group, message_bytes: float) -> float:
    """Every member sends to the next at once, over the slowest hop of the chain."""
    if group.size == 1:
        return 0.0
    if group.domains > 1:
        return group.latency_s + message_bytes / group.W_across
    # A torus axis's rate counts both directions, and a send uses one.
    return group.latency_s + message_bytes / (group.W_axis / 2 if group.torus_side else group.W_axis)


@lru_cache(maxsize=1024)
def reach(experts: int, top_k: int, places: float) -> float:
    """The chance that an evenly routed token needs a given one of `places` that share the experts."""
    elsewhere = experts - experts / places
    missed = 1.0
    for chosen in range(top_k):
        missed *= max(0.0, elsewhere - chosen) / (experts - chosen)
    return 1 - missed


def dispatch_s(
    group: Group, token_bytes: float, experts: int, top_k: int, *, once_per_domain: bool = True
) -> float:
    """The AllToAll that takes one chip's `token_bytes` to their experts; bringing them back costs the same.

    With `once_per_domain`, as in DeepEP, a token travels once to each domain, and from there once to each
    chip that needs it. Without it, and always on a torus, each of a token's experts is sent its own copy.
    """
    if group.size == 1:
        return 0.0
    across = top_k * (1 - 1 / group.domains) / group.W_across
    if group.torus_side:
        # The bisection limits a large block, and a chip's own links a small one.
        inside = top_k * max(group.torus_side / (4 * group.W_axis), (1 - 1 / group.peers) / group.W_inside)
    elif once_per_domain:
        inside = (group.size - group.domains) * reach(experts, top_k, group.size) / group.W_inside
        across = (group.domains - 1) * reach(experts, top_k, group.domains) / group.W_across
    else:
        inside = top_k * (group.peers - 1) / group.size / group.W_inside
    return group.latency_s + token_bytes * max(inside, across)
