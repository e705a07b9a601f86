"""The borders of the map: the least batch at which each answer of the checklist holds."""

from math import gcd
from typing import NamedTuple

from shardwise.chapter.figures.parts.sweep_cache import cached_sweep
from shardwise.chapter.rooflines import checklist
from shardwise.chapter.rooflines.parallelism import ep, fsdp, mixed
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.quantity import at_least
from shardwise.parallel.torus import divisors


class LeastBatches(NamedTuple):
    """They are in tokens. Each allows all that those before it do, so none is larger than they are."""

    fsdp_alone: float
    with_tp: float
    with_ep: float
    with_any_ep: float  # one that hides the weights, though the tokens' round trip may show


@cached_sweep
def least_batches(s: Setup, sizes: tuple[float, ...]) -> list[LeastBatches]:
    return [_least_batches(s.but(B=1.0, DP=chips, TP=1), chips) for chips in sizes]


def _least_batches(s: Setup, chips: float) -> LeastBatches:
    alone = fsdp.min_batch_tokens(fsdp.over_all_chips(s)) if chips > 1 else 0.0
    token_seconds, with_tp = mixed.math_seconds(s), alone
    for split in mixed.splits(s):
        if not at_least(token_seconds, mixed.tp_seconds(split)):
            break
        with_tp = min(with_tp, max(mixed.fsdp_seconds(split), mixed.dcn_seconds(split)) / token_seconds)
    if not s.is_moe:
        return LeastBatches(alone, with_tp, with_tp, with_tp)
    with_ep = min(with_tp, checklist.lowest_floor(s) * chips)
    widths = divisors(gcd(round(chips), round(s.E_r)))[1:]
    floors = [chips * ep.floor_tokens_per_chip(s.but(EP=width, axes=s.M_DP)) for width in widths]
    return LeastBatches(alone, with_tp, with_ep, min([with_ep, *floors]))
