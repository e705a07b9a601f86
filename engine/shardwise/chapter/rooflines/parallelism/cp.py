"""Context parallelism: a sequence is split over CP chips, and keys and values go round a ring.

Attention is full and causal, and is balanced over the ring. Latent attention sends its keys and values
expanded, which is the costly way.
"""

from math import gcd

from shardwise.chapter.rooflines.links import alpha, group_link, unless_alone
from shardwise.chapter.rooflines.quantities import quantity
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.explaining.term import call, looked_up
from shardwise.explorable.quantity import NotApplicable, round_down, round_up
from shardwise.parallel.torus import divisors


@quantity("cp.sequences", "count", "The whole sequences that the batch holds.")
def sequences(s: Setup) -> float:
    if s.T > s.B:
        raise NotApplicable("The batch is smaller than one sequence.")
    return call(round_down, s.B / s.T)


@quantity("cp.sharers", "chips", "The fewest chips that must share a sequence, for all N to have work.")
def chips_per_sequence(s: Setup) -> float:
    return call(round_up, s.N / sequences(s))


def degrees(s: Setup) -> list[int]:
    """Each CP that divides the N chips and a sequence, and leaves its rings equally many whole sequences."""
    chips, whole = round(s.N), round(sequences(s))
    return [degree for degree in divisors(gcd(chips, round(s.T))) if whole % (chips // degree) == 0]


@quantity(
    "cp.needed", "number", "The narrowest CP that divides N and T, and shares the sequences out evenly."
)
def degree_needed(s: Setup) -> float:
    if not (possible := degrees(s)):
        raise NotApplicable(
            f"No CP divides both {s.N:,.0f} chips and a sequence of {s.T:,.0f} tokens, and leaves rings that"
            f" can share the batch’s sequences, which number {sequences(s):,.0f}."
        )
    return looked_up("CP_needed", possible[0], like=s.T)


@quantity("cp.tokens", "tokens", "The tokens of one sequence on each of CP chips.")
def tokens_per_chip(s: Setup) -> float:
    return s.T / s.CP


@quantity("cp.kv_share", "number", "KV heads over query heads.")
def kv_share(s: Setup) -> float:
    return s.kv_width / s.attention_width


@quantity("cp.math_time", "seconds", "One layer's causal attention on one sequence, on one of CP chips.")
def math_seconds(s: Setup) -> float:
    return 2 * s.T**2 * s.attention_width / (s.CP * s.C)


@quantity("cp.comms_time", "seconds", "One sequence's keys and values going round the ring; 0 on one chip.")
def comms_seconds(s: Setup) -> float:
    return unless_alone(s.CP, 4 * s.T * s.kv_width / group_link(s, s.CP))


@quantity("cp.floor", "tokens", "The tokens of a sequence a chip above which attention hides the ring.")
def floor_tokens_per_chip(s: Setup) -> float:
    return 2 * kv_share(s) * alpha(s, group_link(s, s.CP))


@quantity(
    "attention.crossover", "tokens", "The length at which full causal attention costs as much as the layer."
)
def crossover_tokens(s: Setup) -> float:
    return 2 * s.D * s.k_eff * s.F / s.attention_width


@quantity("attention.ratio", "times", "Full causal attention's FLOPs, over those of the two-matrix layer.")
def attention_over_layer(s: Setup) -> float:
    return s.T * s.attention_width / (2 * s.D * s.k_eff * s.F)
