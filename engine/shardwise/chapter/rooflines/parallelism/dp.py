"""Data parallelism: every chip holds all weights, and gradients are all-reduced in the backward pass."""

from shardwise.chapter.rooflines.layer import sparsity
from shardwise.chapter.rooflines.links import alpha, group_link, unless_alone
from shardwise.chapter.rooflines.quantities import quantity
from shardwise.chapter.rooflines.setup import Setup


@quantity("dp.link", "bytes/s", "W for a group of DP chips.")
def link(s: Setup) -> float:
    return group_link(s, s.DP)


@quantity("dp.alpha", "number", "The FLOPs that a chip does while one byte crosses the DP group's link.")
def intensity(s: Setup) -> float:
    return alpha(s, link(s))


@quantity("dp.tokens", "tokens", "The tokens that each of DP chips takes from the batch.")
def tokens_per_chip(s: Setup) -> float:
    return s.B / s.DP


@quantity("dp.math_time", "seconds", "One layer's backward matmuls on one of DP chips.")
def math_seconds(s: Setup) -> float:
    return 8 * s.B * s.D * s.k_eff * s.F / (s.DP * s.C)


@quantity("dp.comms_time", "seconds", "The AllReduce of one layer's gradients. One chip alone sends nothing.")
def comms_seconds(s: Setup) -> float:
    return unless_alone(s.DP, 8 * s.D * s.E_eff * s.F / link(s))


@quantity("dp.floor", "tokens", "The tokens a chip above which matmuls hide the gradient AllReduce.")
def floor_tokens_per_chip(s: Setup) -> float:
    return sparsity(s) * intensity(s)
