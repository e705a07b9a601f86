"""How long a data set's samples are, from their mean and the length at which they are cut off."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import erf, exp, pi, sqrt

_TAIL = 6  # in scales; not one sample in 10^15 is longer
_SLICES = 256
_BISECTIONS = 60


def _clipped_mean(scale: float, cap: float) -> float:
    return scale * sqrt(pi) / 2 * erf(cap / scale)


@lru_cache(maxsize=1024)
def _expected_longest(scale: float, cap: float, samples: int) -> float:
    """The integral, over all lengths, of the chance that some sample is longer."""
    width = min(cap, _TAIL * scale) / _SLICES
    shorter = (1 - exp(-(((at + 0.5) * width / scale) ** 2)) for at in range(_SLICES))
    return width * sum(1 - chance**samples for chance in shorter)


@dataclass(frozen=True)
class Lengths:
    """Their spread is assumed: a Rayleigh distribution, whose deviation is about half its mean."""

    mean: int
    cap: int

    @cached_property
    def _scale(self) -> float:
        """A share exp(-(x / scale)²) of the samples is longer than x, before they are cut off."""
        low, high = float(self.mean), 1e6 * self.cap
        for _ in range(_BISECTIONS):
            middle = sqrt(low * high)
            low, high = (middle, high) if _clipped_mean(middle, self.cap) < self.mean else (low, middle)
        return high

    def longest_of(self, samples: int) -> float:
        """The mean length to which so many samples are padded."""
        if samples == 1 or self.mean == self.cap:
            return self.mean
        return min(self.cap, max(self.mean, _expected_longest(self._scale, self.cap, samples)))

    @cached_property
    def around_a_token(self) -> float:
        """The mean length of the sample that a token is in. Long samples hold more of the tokens."""
        if self.mean == self.cap:
            return self.cap
        mean_square = self._scale**2 * (1 - exp(-((self.cap / self._scale) ** 2)))
        return min(self.cap, max(self.mean, mean_square / self.mean))
