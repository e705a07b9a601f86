"""Samples curves that may bend, step, blow up or have no value, and finds their extent and crossings."""

from collections.abc import Callable, Sequence
from itertools import combinations, pairwise
from math import isclose, log10, sqrt
from typing import NamedTuple

from shardwise.explorable.plots.spec import PlotSpec

# Each curve's value at one x, or None where it has none.
Values = Sequence[float | None]

_INTERVALS = 40
_HALVINGS = 7
_FINEST = 2 / (_INTERVALS * 2**_HALVINGS)  # of the axis
_MOST_SAMPLES = 500
_MOST_CROSSINGS = 12
_CROSSING_HALVINGS = 18
_BEND = 0.002  # of the plot's height: the least that a line is seen to miss its curve by
_GOLDEN = (sqrt(5) - 1) / 2
# Beyond these, the arithmetic of an axis would overflow.
_LARGEST, _SMALLEST = 1e150, 1e-150
_MOST_DECADES = 140  # an axis ends short of those, so that a curve leaves it and does not seem to level off


class Crossing(NamedTuple):
    x: float
    y: float
    first: int
    second: int | None  # None where a lone curve crosses zero


def _bulk(heights: Sequence[float]) -> tuple[float, float]:
    """The extent of all but the few highest and lowest, which may lie beside a pole."""
    ranked, few = sorted(heights), len(heights) // 16
    return ranked[few], ranked[-1 - few]


def _is_pole(heights: Sequence[float | None], at: int, overshoot: float) -> bool:
    """A peak levels off as the samples close in on it. A pole does not."""
    top = heights[at]
    near = [heights[other] for other in (at - 2, at + 2) if 0 <= other < len(heights)]
    return top is not None and all(abs(top - one) > overshoot / 20 for one in near if one is not None)


class Sampler:
    """Keeps every sample, so the curves hold for as long as `compute` gives the same answers."""

    def __init__(self, spec: PlotSpec, compute: Callable[[float], Values]) -> None:
        self._spec, self._compute = spec, compute
        self._known: dict[float, Values] = {}
        self.grid = self._grid()

    def at(self, x: float) -> Values:
        if x not in self._known:
            self._known[x] = self._compute(x)
        return self._known[x]

    def drawable(self, value: float | None) -> float | None:
        if value is None or (self._spec.y.is_log and value <= 0):
            return None
        return min(max(value, _SMALLEST if self._spec.y.is_log else -_LARGEST), _LARGEST)

    def _height(self, x: float, curve: int) -> float | None:
        value = self.drawable(self.at(x)[curve])
        return log10(value) if value and self._spec.y.is_log else value

    def _between(self, left: float, right: float, share: float) -> float:
        return left * (right / left) ** share if self._spec.x.is_log else left + (right - left) * share

    def _share(self, left: float, x: float, right: float) -> float:
        return log10(x / left) / log10(right / left) if self._spec.x.is_log else (x - left) / (right - left)

    def _snapped(self, x: float) -> float:
        return float(round(x)) if self._spec.is_whole else x

    def _grid(self) -> list[float]:
        low, high = self._spec.x.low, self._spec.x.high
        if self._spec.is_whole and high - low <= 2 * _INTERVALS:
            return [low + step for step in range(int(high - low) + 1)]
        # Uneven, so that no curve that repeats can hide between the samples.
        shares = [(step + (step * _GOLDEN % 1 - 0.5) / 2) / _INTERVALS for step in range(1, _INTERVALS)]
        return sorted({low, *[self._snapped(self._between(low, high, share)) for share in shares], high})

    def _bulks(self) -> list[tuple[float, float] | None]:
        columns = [[self._height(x, curve) for x in self.grid] for curve in range(len(self._spec.curves))]
        defined = [[height for height in column if height is not None] for column in columns]
        return [_bulk(heights) if heights else None for heights in defined]

    def _is_straight(self, left: float, middle: float, right: float, seen: tuple[float, float]) -> bool:
        share, (lowest, highest) = self._share(left, middle, right), seen
        for curve in range(len(self._spec.curves)):
            start, mid, end = (self._height(x, curve) for x in (left, middle, right))
            if start is None or mid is None or end is None:
                if (start, mid, end) != (None, None, None):
                    return False
                continue
            beyond = max(0, mid - highest, lowest - mid)
            allowed = _BEND * (highest - lowest) + beyond / 50 + 1e-9 * abs(mid)
            if abs(start + (end - start) * share - mid) > allowed:
                return False
        return True

    def refined(self) -> list[float]:
        """The grid, with more samples wherever a straight line would not do."""
        span, edges = self._spec.y, [edge for bulk in self._bulks() if bulk for edge in bulk] or [0]
        if not span.is_fitted:
            edges = [log10(end) if span.is_log else end for end in (span.low, span.high)]
        seen, xs, rough = (min(edges), max(edges)), list(self.grid), list(pairwise(self.grid))
        for _ in range(_HALVINGS):
            if len(xs) + len(rough) > _MOST_SAMPLES:
                break
            halves = []
            for left, right in rough:
                middle = self._snapped(self._between(left, right, 0.5))
                if left < middle < right:
                    xs.append(middle)
                    if not self._is_straight(left, middle, right, seen):
                        halves += [(left, middle), (middle, right)]
            rough = halves
        return sorted(xs)

    def is_abrupt(self, left: float, right: float) -> bool:
        """Whether the curves were still far from straight between these samples, when sampling ended."""
        span = self._spec.x
        start, end = (self._share(span.low, x, span.high) for x in (left, right))
        return bool(end - start < _FINEST)

    def extent(self, xs: Sequence[float]) -> tuple[float, float] | None:
        """The values to make room for: all of them, but for those that run off to a pole."""
        edges: list[float] = []
        for curve, bulk in enumerate(self._bulks()):
            heights = [self._height(x, curve) for x in xs]
            ranked = sorted((height, at) for at, height in enumerate(heights) if height is not None)
            if not ranked:
                continue
            lowest, highest = bulk or (ranked[0][0], ranked[-1][0])
            reach = (highest - lowest) * (0.5 if self._spec.y.is_log else 3)
            for (extreme, at), edge in ((ranked[0], lowest), (ranked[-1], highest)):
                overshoot = abs(extreme - edge)
                is_cut = 0 < reach < overshoot and _is_pole(heights, at, overshoot)
                edges.append(edge + (extreme - edge) / overshoot * reach / 6 if is_cut else extreme)
            edges += [height for height in (heights[0], heights[-1]) if height is not None]
        if not edges:
            return None
        most = _MOST_DECADES if self._spec.y.is_log else 10.0**_MOST_DECADES
        low, high = (min(max(edge, -most), most) for edge in (min(edges), max(edges)))
        return (10.0**low, 10.0**high) if self._spec.y.is_log else (low, high)

    def _pair(self, x: float, first: int, second: int | None) -> tuple[float, float] | None:
        values = self.at(x)
        one, other = self.drawable(values[first]), 0.0 if second is None else self.drawable(values[second])
        return None if one is None or other is None else (one, other)

    def _order(self, x: float, first: int, second: int | None) -> int | None:
        pair = self._pair(x, first, second)
        return pair and (0 if isclose(*pair) else 1 if pair[0] > pair[1] else -1)

    def _close_in(self, left: float, right: float, first: int, second: int | None) -> tuple[float, float]:
        """Bisects between whole numbers too, since the limit of a count may be 11.2."""
        before = self._order(left, first, second)
        for _ in range(_CROSSING_HALVINGS):
            middle = self._between(left, right, 0.5)
            left, right = (middle, right) if self._order(middle, first, second) == before else (left, middle)
        return left, right

    def _crossing(
        self, left: float, right: float, first: int, second: int | None, fits: Callable[[float], bool]
    ) -> Crossing | None:
        outer = [self._pair(x, first, second) for x in (left, right)]
        left, right = self._close_in(left, right, first, second)
        before, after = self._pair(left, first, second), self._pair(right, first, second)
        if not before or not after:
            return None
        # Curves also change places through a pole, where the gap grows as the samples close in.
        widest = max(abs(pair[0] - pair[1]) for pair in outer if pair)
        if max(abs(before[0] - before[1]), abs(after[0] - after[1])) > 20 * widest:
            return None
        # Where one curve steps over the other, they meet at the height of the other.
        y = after[0] if abs(after[0] - before[0]) < abs(after[1] - before[1]) else after[1]
        is_zero = not self._spec.x.is_log and left <= 0 <= right
        return Crossing(0 if is_zero else right, y, first, second) if fits(y) else None

    def crossings(self, xs: Sequence[float], fits: Callable[[float], bool]) -> tuple[list[Crossing], bool]:
        """The crossings at a height that `fits`, from the left, and whether some were left unfound."""
        count = len(self._spec.curves)
        pairs: list[tuple[int, int | None]] = [*combinations(range(count), 2)] or [(0, None)]
        brackets = []
        for first, second in pairs:
            orders = [(x, order) for x in xs if (order := self._order(x, first, second)) != 0]
            for (left, before), (right, after) in pairwise(orders):
                if before and after and before != after:
                    brackets.append((left, right, first, second))
        brackets.sort(key=lambda bracket: bracket[0])
        found = [self._crossing(*bracket, fits) for bracket in brackets[:_MOST_CROSSINGS]]
        return sorted(filter(None, found), key=lambda one: one.x), len(brackets) > _MOST_CROSSINGS


def suits_log(samples: Sequence[Values], x_is_log: bool) -> bool:
    """Whether these values read better on a logarithmic axis."""
    values = sorted(value for sample in samples for value in sample if value is not None)
    positive = [value for value in values if value > 0]
    if not positive or values[0] < 0 or len(positive) < 0.8 * len(values):
        return False
    lowest, highest = _bulk(positive)
    return highest > 20 * lowest if x_is_log else highest > 50 * positive[len(positive) // 3]
