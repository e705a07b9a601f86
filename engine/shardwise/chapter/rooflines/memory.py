"""What training keeps in HBM, from the real parameter count."""

from typing import NamedTuple

from shardwise.chapter.rooflines.quantities import quantity
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.explaining.term import call
from shardwise.explorable.quantity import round_up

# Bytes a parameter for weights, gradients and optimizer state. 10 is the book's count: bf16 weights and
# two fp32 moments. Mixed precision adds fp32 master weights, and gradients in bf16 (16) or fp32 (18).
BYTES_PER_PARAM = {"10": (2, 0, 8), "16": (2, 2, 12), "18": (2, 4, 12)}


class Footprint(NamedTuple):
    """Bytes on one chip."""

    weights: float
    gradients: float
    optimizer: float
    checkpoints: float

    @property
    def total(self) -> float:
        return self.weights + self.gradients + self.optimizer + self.checkpoints


@quantity("memory.state", "bytes", "Weights, gradients and optimizer state of the whole model.")
def state_bytes(s: Setup) -> float:
    return sum(BYTES_PER_PARAM[s.param_bytes]) * s.params


@quantity("memory.checkpoints", "bytes", "The activations that the backward pass needs, for the whole batch.")
def checkpoint_bytes(s: Setup) -> float:
    return 2 * s.L * s.B * (s.D + 2 * s.k * s.F)


def footprint(s: Setup, zero: int, tp: float = 1) -> Footprint:
    """One of DP·tp chips. ZeRO stage 1 shards the optimizer state, 2 the gradients too, 3 the weights too."""
    weights, gradients, optimizer = (width * s.params / tp for width in BYTES_PER_PARAM[s.param_bytes])
    return Footprint(
        weights / s.DP if zero >= 3 else weights,
        gradients / s.DP if zero >= 2 else gradients,
        optimizer / s.DP if zero >= 1 else optimizer,
        checkpoint_bytes(s) / (s.DP * tp),
    )


@quantity("memory.dp", "bytes", "What each of DP chips holds under plain data parallelism.")
def dp_bytes_per_chip(s: Setup) -> float:
    return state_bytes(s) + checkpoint_bytes(s) / s.DP


@quantity("memory.zero1", "bytes", "What each of DP chips holds with the optimizer state sharded.")
def zero1_bytes_per_chip(s: Setup) -> float:
    return footprint(s, 1).total


@quantity("memory.fsdp", "bytes", "What each of DP chips holds with everything sharded.")
def fsdp_bytes_per_chip(s: Setup) -> float:
    return (state_bytes(s) + checkpoint_bytes(s)) / s.DP


@quantity("memory.mixed", "bytes", "What each of N chips holds under FSDP and TP together.")
def mixed_bytes_per_chip(s: Setup) -> float:
    return (state_bytes(s) + checkpoint_bytes(s)) / s.N


@quantity("memory.recomputed", "bytes", "What each of N chips holds if a layer keeps only its input.")
def recomputed_bytes_per_chip(s: Setup) -> float:
    return (state_bytes(s) + 2 * s.L * s.B * s.D) / s.N


@quantity("memory.min_chips", "chips", "The fewest chips whose HBM holds the state and the checkpoints.")
def min_chips(s: Setup) -> float:
    return call(round_up, (state_bytes(s) + checkpoint_bytes(s)) / s.HBM)


@quantity("memory.max_params", "count", "The largest model whose state fits on one chip, with nothing else.")
def max_replicated_params(s: Setup) -> float:
    return s.HBM / sum(BYTES_PER_PARAM[s.param_bytes])
