"""Even routing, sampled: where tokens from one chip go, to set beside the formulas in `ep`."""

from collections.abc import Iterable
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

_PICKS = 3200  # in a sample, which bounds the work whatever k is
_MOST_TOKENS = 400


class ExpertPlacement(NamedTuple):
    """Routed experts dealt in order over chips, and chips over domains, as evenly as they go."""

    experts: int
    chips: int
    domains: int

    def domain_of(self, chip: int) -> int:
        return chip * self.domains // self.chips

    def first_chip(self, domain: int) -> int:
        return -(-domain * self.chips // self.domains)

    def chips_for(self, experts: Iterable[int]) -> list[int]:
        return [expert * self.chips // self.experts for expert in experts]


class Sample(NamedTuple):
    """Its figures are means over the sampled tokens."""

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


def copies(spread: ExpertPlacement, experts: tuple[int, ...]) -> tuple[list[int], list[int]]:
    """The chips that get a near and a far copy of a token that starts on chip 0.

    One far copy goes to the first chip of each other domain that the token needs. Near copies go on from
    there, or from chip 0 at home.
    """
    needed = set(spread.chips_for(experts))
    landings = {spread.first_chip(spread.domain_of(chip)) for chip in needed}
    return sorted(needed - landings), sorted(landings - {0})


@lru_cache(maxsize=32)
def sample(spread: ExpertPlacement, used: int) -> Sample:
    """Counts what `copies` lists, by looking each expert up in a table where 0 is no copy."""
    tokens = picks(spread.experts, used)
    chips = spread.chips_for(range(spread.experts))
    landings = {spread.first_chip(domain) for domain in range(spread.domains)}
    near_chips = [0 if chip in landings else chip for chip in chips]
    far_domains = [chip * spread.domains // spread.chips for chip in chips]
    near = far = 0
    for token in tokens:
        look_up = itemgetter(0, *token)  # expert 0 is on chip 0, so every set holds the 0
        near += len(set(look_up(near_chips))) - 1
        far += len(set(look_up(far_domains))) - 1
    return Sample(len(tokens), near / len(tokens), far / len(tokens))


def hops(chip: int, side: int) -> int:
    """Counts the hops from chip 0 along the torus's longest side, the shorter way round."""
    return min(chip % side, -chip % side)


@lru_cache(maxsize=32)
def mean_hops(spread: ExpertPlacement, used: int, side: int) -> float:
    """The hops that all of a token's copies make along the longest side; each expert gets its own copy."""
    tokens = picks(spread.experts, used)
    distances = [hops(chip, side) for chip in spread.chips_for(range(spread.experts))]
    return sum([distances[expert] for token in tokens for expert in token]) / len(tokens)
