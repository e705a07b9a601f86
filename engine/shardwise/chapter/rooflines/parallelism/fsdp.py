"""FSDP (ZeRO-3): weights are sharded over the DP chips and gathered a layer at a time."""

from shardwise.chapter.rooflines.layer import intensity, sparsity, torus_axes
from shardwise.chapter.rooflines.links import largest_group, unless_alone
from shardwise.chapter.rooflines.parallelism import dp
from shardwise.chapter.rooflines.quantities import quantity
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.explaining.term import call
from shardwise.explorable.quantity import NotApplicable, round_down


@quantity("fsdp.math_time", "seconds", "One layer's forward matmuls on one of DP chips.")
def math_seconds(s: Setup) -> float:
    return 4 * s.B * s.D * s.k_eff * s.F / (s.DP * s.C)


@quantity("fsdp.comms_time", "seconds", "The AllGather of one layer's weights. One chip alone sends nothing.")
def comms_seconds(s: Setup) -> float:
    return unless_alone(s.DP, 4 * s.D * s.E_eff * s.F / dp.link(s))


@quantity("fsdp.floor", "tokens", "The tokens a chip above which a layer's matmuls hide its weight traffic.")
def floor_tokens_per_chip(s: Setup) -> float:
    return dp.floor_tokens_per_chip(s)


@quantity("fsdp.torus_floor", "tokens", "FSDP's floor within one torus, when it has every axis.")
def torus_floor(s: Setup) -> float:
    if not s.is_torus:
        raise NotApplicable("A switched fabric has no axes.")
    return sparsity(s) * intensity(s) / torus_axes(s)


@quantity("fsdp.min_batch", "tokens", "The smallest batch that keeps DP chips compute-bound.")
def min_batch_tokens(s: Setup) -> float:
    return s.DP * floor_tokens_per_chip(s)


@quantity("fsdp.max_chips", "chips", "The most chips that FSDP keeps compute-bound at this batch.")
def max_chips(s: Setup) -> float:
    limit = largest_group(s, lambda alpha: s.B / (sparsity(s) * alpha))
    return call(round_down, limit) if limit >= 1 else 1


def over_all_chips(s: Setup) -> Setup:
    """The mix's N chips given to FSDP alone, with every axis of the torus."""
    return s.but(DP=s.N, TP=1, axes=s.torus_axes or 1)
