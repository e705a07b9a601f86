"""Tensor parallelism: F is sharded, and activations are gathered and scattered around each layer."""

from shardwise.parallel.fabric import largest_group, link_bytes_per_s
from shardwise.roofline.quantity import quantity
from shardwise.roofline.setup import Setup


@quantity("tp.link", "bytes/s", "W for a group of TP chips.")
def link(s: Setup) -> float:
    return link_bytes_per_s(s.fabric, s.TP, s.axes)


@quantity("tp.math_time", "seconds", "One layer's forward matmuls on one of TP chips.")
def math_seconds(s: Setup) -> float:
    return 4 * s.B * s.D * s.k_eff * s.F / (s.TP * s.C)


@quantity("tp.comms_time", "seconds", "Gathering a layer's input and scattering its output; 0 on one chip.")
def comms_seconds(s: Setup) -> float:
    return 4 * s.B * s.D / link(s) if s.TP > 1 else 0.0


@quantity("tp.max_degree", "number", "The widest tensor parallelism whose traffic hides, whatever the batch.")
def max_degree(s: Setup) -> float:
    return largest_group(s.fabric, s.k_eff * s.F / s.C, s.axes)
