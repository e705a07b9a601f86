"""Across pods (or nodes): the mix's N chips fill several, and gradients cross the scale-out network."""

from shardwise.chapter.rooflines.layer import sparsity
from shardwise.chapter.rooflines.links import unless_alone
from shardwise.chapter.rooflines.quantities import quantity
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.explaining.term import call
from shardwise.explorable.quantity import round_up


@quantity("pods.count", "number", "The pods or nodes that N chips fill.")
def count(s: Setup) -> float:
    return call(round_up, s.N / s.domain)


@quantity("pods.tokens", "tokens", "The tokens that one full pod or node works on.")
def tokens_per_pod(s: Setup) -> float:
    """The nodes of one TP group all work on the same tokens, each with its own share of the weights."""
    return s.B * max(s.domain, s.TP) / s.N if s.domain < s.N else s.B


@quantity("pods.math_time", "seconds", "One layer's backward matmuls on one of N chips.")
def math_seconds(s: Setup) -> float:
    return 8 * s.B * s.D * s.k_eff * s.F / (s.N * s.C)


@quantity("pods.comms_time", "seconds", "The AllReduce of one layer's gradients between pods; 0 within one.")
def comms_seconds(s: Setup) -> float:
    seconds = 8 * s.D * s.E_eff * s.F / (max(s.domain, s.TP) * s.W_dcn)
    return unless_alone(s.DP if s.DP <= 1 else count(s), seconds)


@quantity("pods.floor", "tokens", "The tokens a pod or node above which matmuls hide the scale-out traffic.")
def floor_tokens_per_pod(s: Setup) -> float:
    return sparsity(s) * (s.C / s.W_dcn)
