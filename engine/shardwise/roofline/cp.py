"""Context parallelism: a sequence is split over CP chips, and keys and values go round a ring."""

from shardwise.parallel.fabric import link_bytes_per_s
from shardwise.roofline.quantity import quantity
from shardwise.roofline.setup import Setup


def _link(s: Setup) -> float:
    return link_bytes_per_s(s.fabric, s.CP, s.axes)


@quantity("cp.tokens", "tokens", "The tokens of one sequence on each of CP chips.")
def tokens_per_chip(s: Setup) -> float:
    return s.T / s.CP


@quantity("cp.kv_share", "number", "KV heads over query heads.")
def kv_share(s: Setup) -> float:
    return s.kv_share


@quantity("cp.math_time", "seconds", "One layer's causal attention on one sequence, on one of CP chips.")
def math_seconds(s: Setup) -> float:
    return 2 * s.T**2 * s.attention_width / (s.CP * s.C)


@quantity("cp.comms_time", "seconds", "One sequence's keys and values going round the ring; 0 on one chip.")
def comms_seconds(s: Setup) -> float:
    return 4 * s.T * s.kv_share * s.attention_width / _link(s) if s.CP > 1 else 0.0


@quantity("cp.floor", "tokens", "The tokens of a sequence a chip above which attention hides the ring.")
def floor_tokens_per_chip(s: Setup) -> float:
    return 2 * s.kv_share * s.C / _link(s)


@quantity(
    "attention.crossover", "tokens", "The length at which full causal attention costs as much as the layer."
)
def crossover_tokens(s: Setup) -> float:
    return 2 * s.D * s.k_eff * s.F / s.attention_width


@quantity("attention.ratio", "times", "Full causal attention's FLOPs, over those of the two-matrix layer.")
def attention_over_layer(s: Setup) -> float:
    return s.T * s.attention_width / (2 * s.D * s.k_eff * s.F)
