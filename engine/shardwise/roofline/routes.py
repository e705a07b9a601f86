"""Even routing, sampled: where tokens from one chip go, to set beside the formulas in `ep`."""

from functools import lru_cache
from typing import NamedTuple

_PICKS = 3200  # in a sample, which bounds the work whatever k is
_MOST_TOKENS = 400


class Spread(NamedTuple):
    """Routed experts dealt in order over chips, and chips over domains, as evenly as they go."""

    experts: int
    chips: int
    domains: int

    def domain_of(self, chip: int) -> int:
        return chip * self.domains // self.chips

    def first_chip(self, domain: int) -> int:
        return -(-domain * self.chips // self.domains)

    def chips_for(self, experts: tuple[int, ...]) -> list[int]:
        return [expert * self.chips // self.experts for expert in experts]


class Sample(NamedTuple):
    """Means for a token."""

    tokens: int
    near: float
    far: float


@lru_cache(maxsize=4)
def picks(experts: int, used: int) -> tuple[tuple[int, ...], ...]:
    """Each token's `used` different experts. The generator is Knuth's, so every Python draws the same."""
    state, deck, tokens = 1, list(range(experts)), []
    for _ in range(min(_MOST_TOKENS, _PICKS // used)):
        for dealt in range(used):
            state = (state * 6364136223846793005 + 1442695040888963407) % 2**64
            other = dealt + (state >> 32) % (experts - dealt)
            deck[dealt], deck[other] = deck[other], deck[dealt]
        tokens.append(tuple(deck[:used]))
    return tuple(tokens)


def copies(spread: Spread, experts: tuple[int, ...]) -> tuple[list[int], list[int]]:
    """The chips that get a near and a far copy of a token that starts on chip 0.

    One far copy goes to the first chip of each other domain that the token needs. Near copies go on from
    there, or from chip 0 at home.
    """
    needed = set(spread.chips_for(experts))
    landings = {spread.first_chip(spread.domain_of(chip)) for chip in needed}
    return sorted(needed - landings), sorted(landings - {0})


@lru_cache(maxsize=32)
def sample(spread: Spread, used: int) -> Sample:
    tokens = picks(spread.experts, used)
    experts, chips, domains = spread
    landings = {spread.first_chip(domain) for domain in range(domains)}
    near = far = 0
    for token in tokens:  # as `copies`, but only counting
        needed = {expert * chips // experts for expert in token}
        near += len(needed - landings)
        far += len({chip * domains // chips for chip in needed} - {0})
    return Sample(len(tokens), near / len(tokens), far / len(tokens))


def hops(chip: int, side: int) -> int:
    """From chip 0 along the torus's longest side, the shorter way round."""
    return min(chip % side, -chip % side)


@lru_cache(maxsize=32)
def mean_hops(spread: Spread, used: int, side: int) -> float:
    """The hops that all of a token's copies make along the longest side; each expert gets its own copy."""
    tokens = picks(spread.experts, used)
    distances = [hops(column, side) for column in range(side)]
    total = sum([distances[chip % side] for token in tokens for chip in spread.chips_for(token)])
    return total / len(tokens)
