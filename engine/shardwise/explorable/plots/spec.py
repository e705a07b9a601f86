"""What a plot shows. The build settles all of this, and the page is sent it as JSON."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self


class Curve(NamedTuple):
    source: str
    label: str
    colour: str
    unit: str


class Span(NamedTuple):
    """An axis. One whose ends are equal fits itself to the curves."""

    title: str
    unit: str
    is_log: bool
    low: float = 0
    high: float = 0

    @property
    def is_fitted(self) -> bool:
        return self.low == self.high


class PlotSpec(NamedTuple):
    variable: str
    name: str  # the variable, in a word or two
    is_whole: bool
    stops: tuple[float, ...]  # where the marker can be dragged to
    x: Span
    y: Span
    curves: tuple[Curve, ...]

    @property
    def sources(self) -> list[str]:
        return [self.variable, *(curve.source for curve in self.curves)]

    def to_json(self) -> dict[str, Any]:
        curves = [curve._asdict() for curve in self.curves]
        return self._asdict() | {"x": self.x._asdict(), "y": self.y._asdict(), "curves": curves}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        curves = tuple(Curve(**curve) for curve in data["curves"])
        return cls(**{**data, "x": Span(**data["x"]), "y": Span(**data["y"]), "curves": curves})
