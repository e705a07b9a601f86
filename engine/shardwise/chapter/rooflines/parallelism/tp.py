"""Tensor parallelism: F is sharded, and activations are gathered and scattered around each layer."""

from shardwise.chapter.rooflines.links import group_link, largest_group, unless_alone
from shardwise.chapter.rooflines.quantities import quantity
from shardwise.chapter.rooflines.setup import Setup


@quantity("tp.link", "bytes/s", "W for a group of TP chips.")
def link(s: Setup) -> float:
    return group_link(s, s.TP)


@quantity("tp.math_time", "seconds", "One layer's forward matmuls on one of TP chips.")
def math_seconds(s: Setup) -> float:
    return 4 * s.B * s.D * s.k_eff * s.F / (s.TP * s.C)


@quantity("tp.comms_time", "seconds", "Gathering a layer's input and scattering its output; 0 on one chip.")
def comms_seconds(s: Setup) -> float:
    return unless_alone(s.TP, 4 * s.B * s.D / link(s))


@quantity("tp.max_degree", "number", "The widest tensor parallelism whose traffic hides, whatever the batch.")
def max_degree(s: Setup) -> float:
    return largest_group(s, lambda alpha: s.k_eff * s.F / alpha)
