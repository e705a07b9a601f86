"""Axes, and the scales that turn their values into pixels and choose their ticks."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from math import ceil, floor, log, log10, nan
from typing import NamedTuple

from shardwise import notation

_SLACK = 1e-9
_FAR_BELOW = -1e3  # stands in for the logarithm of 0
_ROUND_STEPS = ("1", "1.2", "1.5", "2", "2.5", "3", "4", "5", "6", "8")


def brief(value: float) -> str:
    """A count for a tick: 500, 20k, 4M."""
    return f"{notation.number(value / 1e3)}k" if 1e3 <= value < 1e6 else notation.count(value)


@lru_cache(maxsize=4096)
def cached_text(show: Callable[[float], str], value: float | None) -> str:
    """Most of a chart's numbers outlast a change of state, and writing them is much of a draw."""
    return "" if value is None else show(value)


class Axis(NamedTuple):
    """`title` may hold symbols such as {B}. `base` is 10 or 2 for a logarithmic axis, 0 for a linear one."""

    title: str
    low: float
    high: float
    show: Callable[[float], str] = brief
    base: int = 0
    ticks: Sequence[float] = ()  # in place of the automatic ones


def powers_around(*values: float, base: int = 10) -> tuple[float, float]:
    """The nearest powers of `base` that enclose the positive values, at least one step apart."""
    exponents = [log(value, base) for value in values if value > 0] or [0.0]
    low, high = floor(min(exponents) + _SLACK), ceil(max(exponents) - _SLACK)
    return float(base) ** low, float(base) ** max(high, low + 1)


def round_step(least: float) -> float:
    """The smallest of 1, 2 or 5 times a power of ten that is at least `least`."""
    power = 10.0 ** floor(log10(least))
    return next(step * power for step in (1, 2, 5, 10) if step * power >= least * (1 - _SLACK))


@lru_cache(maxsize=64)
def round_values(low: float, high: float, steps: tuple[str, ...] = _ROUND_STEPS) -> tuple[float, ...]:
    """Each of `steps` times each power of ten, between two positive bounds."""
    powers = range(floor(log10(low)), floor(log10(high) + _SLACK) + 1)
    values = [float(f"{step}e{power}") for power in powers for step in steps]
    return tuple([value for value in values if low * (1 - _SLACK) <= value <= high * (1 + _SLACK)])


def doublings(low: float, high: float, base: int = 2) -> list[float]:
    """The powers of `base` between two positive bounds."""
    first, last = ceil(log(low, base) - _SLACK), floor(log(high, base) + _SLACK)
    return [float(base) ** power for power in range(first, last + 1)]


class Scale:
    """Calling it gives a value's pixel, which lies beyond `start` or `end` if the value is off the axis."""

    def __init__(self, axis: Axis, start: float, end: float) -> None:
        self.axis, self.start, self.end = axis, start, end
        self._logarithmic = axis.base > 0
        low, high = (log(axis.low), log(axis.high)) if axis.base else (axis.low, axis.high)
        self._slope = (end - start) / ((high - low) or 1)
        self._offset = start - low * self._slope

    def __call__(self, value: float) -> float:
        if self._logarithmic:
            value = log(value) if value > 0 else _FAR_BELOW
        return self._offset + self._slope * value

    def contains(self, value: float) -> bool:
        slack = _SLACK * abs(value)
        return self.axis.low - slack <= value <= self.axis.high + slack

    def pixels(self, values: Iterable[float]) -> list[float]:
        """This is faster than calling the scale on each value."""
        offset, slope = self._offset, self._slope
        if self._logarithmic:
            return [offset + slope * (log(value) if value > 0 else _FAR_BELOW) for value in values]
        return [offset + slope * value for value in values]

    def visible_pixels(self, values: Sequence[float | None]) -> list[float | None]:
        """The pixel of each value that is on the axis."""
        least, most = min(self.start, self.end) - 0.01, max(self.start, self.end) + 0.01
        pixels = self.pixels([nan if value is None else value for value in values])
        return [pixel if least <= pixel <= most else None for pixel in pixels]

    def clamped(self, value: float) -> float:
        return self(min(max(value, self.axis.low), self.axis.high))

    def ticks(self, gap: float) -> list[float]:
        """Round values at least `gap` pixels apart."""
        _, low, high, _, base, given = self.axis
        if given:
            return [value for value in given if self.contains(value)]
        if not base:
            step = round_step(gap / abs(self._slope))
            return [step * i for i in range(ceil(low / step - _SLACK), floor(high / step + _SLACK) + 1)]
        if base == 10 and abs(self._slope) * log(2) >= gap:
            return list(round_values(low, high, ("1", "2", "5")))
        stride = ceil(gap / (abs(self._slope) * log(base)))
        return [value for value in doublings(low, high, base) if round(log(value, base)) % stride == 0]
