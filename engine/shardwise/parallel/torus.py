"""Whole-number shapes of a group of chips."""

from functools import lru_cache
from math import isqrt


@lru_cache(maxsize=256)
def divisors(n: int) -> tuple[int, ...]:
    """The divisors, in rising order."""
    low = [d for d in range(1, isqrt(n) + 1) if n % d == 0]
    return (*low, *(n // d for d in reversed(low) if d * d != n))


@lru_cache(maxsize=256)
def longest_side(chips: int, axes: int) -> int:
    """The longest side of the most compact block of `chips` on `axes` axes."""
    if axes == 1:
        return chips
    return min(max(side, longest_side(chips // side, axes - 1)) for side in divisors(chips))
