"""A plot's curves in one state, as numbers and in words. Dragging the marker does not change them."""

from collections.abc import Callable, Mapping
from functools import cache
from math import isclose

from shardwise import notation
from shardwise.explorable.plots.axes import Show, fitted
from shardwise.explorable.plots.sampling import Crossing, Sampler, Values
from shardwise.explorable.plots.spec import PlotSpec, Span

MOST_NAMED = 5  # crossings


@cache
def _naming(name: str, show: Show) -> Show:
    """“DP = 512”. One function serves all of a plot's states, since the readout keeps texts by function."""
    return lambda x: f"{name} = {show(x)}"


class Traced:
    def __init__(self, spec: PlotSpec, units: Mapping[str, Show], compute: Callable[[float], Values]) -> None:
        self.spec, self.units, self.compute = spec, units, compute
        self.sampler = sampler = Sampler(spec, compute)
        xs = sampler.refined()
        extent = sampler.extent(xs)
        if not extent and spec.y.is_log and spec.y.is_fitted:
            self.spec = spec._replace(y=spec.y._replace(is_log=False))
            self.sampler = sampler = Sampler(self.spec, compute)
            xs = sampler.refined()
            extent = sampler.extent(xs)
        self.is_empty = all(value is None for x in xs for value in sampler.at(x))
        self.y: Span = fitted(self.spec.y, *(extent or (0, 0))) if spec.y.is_fitted else self.spec.y
        self.crossings, self._has_more = sampler.crossings(xs, lambda y: self.y.low <= y <= self.y.high)
        self._xs = sorted({*xs, *[crossing.x for crossing in self.crossings]})
        self.is_flat = [self._stays_level(curve) for curve in range(len(spec.curves))]
        self.lines = [self._points(curve) for curve in range(len(spec.curves))]
        self.show_x = units[spec.x.unit]
        self.where = _naming(spec.name, self.show_x)

    def _stays_level(self, curve: int) -> bool:
        first, *others = [self.sampler.at(x)[curve] for x in self._xs]
        return first is not None and all(other is not None and isclose(other, first) for other in others)

    def _points(self, curve: int) -> list[tuple[float, float | None]]:
        """The line breaks where it has no value, or leaves by one edge and returns by the other."""
        points: list[tuple[float, float | None]] = []
        last_side = 0
        for x in self._xs:
            y = self.sampler.drawable(self.sampler.at(x)[curve])
            side = 0 if y is None else (y > self.y.high) - (y < self.y.low)
            if side * last_side < 0 and self.sampler.is_abrupt(points[-1][0], x):
                points.append((x, None))
            points.append((x, y))
            last_side = side
        return points

    def texts(self, values: Values) -> list[str]:
        return [
            notation.MISSING if value is None else self.units[curve.unit](value)
            for curve, value in zip(self.spec.curves, values, strict=True)
        ]

    def _crossing_in_words(self, crossing: Crossing) -> str:
        curves = self.spec.curves
        other = "zero" if crossing.second is None else curves[crossing.second].label
        return f"{curves[crossing.first].label} crosses {other} at {self.where(crossing.x)}"

    def summary(self, result: str) -> str:
        spec = self.spec
        starts, ends = (self.texts(self.sampler.at(x)) for x in (spec.x.low, spec.x.high))
        courses = [
            f"{curve.label} stays at {start}" if is_flat else f"{curve.label} goes from {start} to {end}"
            for curve, is_flat, start, end in zip(spec.curves, self.is_flat, starts, ends, strict=True)
            if not (is_flat and curve.label == start)
        ]
        crossings = list(map(self._crossing_in_words, self.crossings[:MOST_NAMED]))
        if self._has_more or len(self.crossings) > MOST_NAMED:
            crossings.append("there are more crossings further on")
        elif not crossings and len(spec.curves) > 1:
            crossings.append("the curves do not cross here")
        course = "; ".join([*courses, *crossings]) or "the line is level"
        across = f"From {self.where(spec.x.low)} to {self.show_x(spec.x.high)}"
        return f"{across}, {course}. At {result}."
