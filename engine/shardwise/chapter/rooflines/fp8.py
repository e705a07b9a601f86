"""The bounds with eight-bit matmuls: `fp8.*` sends bf16 as before, `fp8_sent.*` sends eight bits if it can.

A bound holds C and the bytes only as their product, so a cut in the bytes is counted as a cut in C.

Sums stay in bf16, and the scales that travel with eight-bit copies are left out.
"""

from collections.abc import Callable

from shardwise.chapter.rooflines.parallelism import dp, ep, fsdp, mixed, pods, tp
from shardwise.chapter.rooflines.quantities import quantity
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.explaining.term import looked_up, named
from shardwise.explorable.quantity import NotApplicable

# Sums stay in bf16, and each of these schemes pairs a copy with a sum of as many numbers: FSDP's backward
# AllGather and ReduceScatter, TP's pair of the same, and EP's dispatch and combine.
_BYTES_LEFT = (1 + 2) / (2 + 2)


@quantity("fp8.speedup", "times", "The chip's eight-bit matmul rate, over its bf16 rate.")
def speedup(s: Setup) -> float:
    if not s.hardware.C_fp8:
        raise NotApplicable(f"The {s.hardware.name} has no faster matmuls in eight bits.")
    return looked_up("speed-up", s.hardware.C_fp8 / s.hardware.C, like=s.C)


def _round_trip_ratio(s: Setup) -> float:
    return named("t_comms", ep.comms_seconds(s)) / named("t_math", ep.math_seconds(s))


def _define(name: str, unit: str, what: str, bound: Callable[[Setup], float], sends_copies: bool) -> None:
    quantity(f"fp8.{name}", unit, f"{what}, with eight-bit matmuls and bf16 traffic.")(
        lambda s: bound(s.but(C=speedup(s) * s.C))
    )
    if sends_copies:
        quantity(f"fp8_sent.{name}", unit, f"{what}, when copies also travel in eight bits.")(
            lambda s: bound(s.but(C=_BYTES_LEFT * speedup(s) * s.C))
        )


_define("dp_floor", "tokens", "Data parallelism's floor", dp.floor_tokens_per_chip, sends_copies=False)
_define("fsdp_floor", "tokens", "FSDP's floor", fsdp.floor_tokens_per_chip, sends_copies=True)
_define("tp_limit", "number", "TP's limit", tp.max_degree, sends_copies=True)
_define("mixed_floor", "tokens", "The mix's floor", mixed.floor_tokens_per_chip, sends_copies=True)
_define("ep_ratio", "times", "EP's round trip over its matmuls", _round_trip_ratio, sends_copies=True)
_define("pods_floor", "tokens", "The floor between domains", pods.floor_tokens_per_pod, sends_copies=False)
