"""A plot's axes: round ends for the values that it must hold, and ticks in the author's unit."""

from collections.abc import Callable, Mapping
from functools import cache
from math import ceil, floor

from shardwise import notation
from shardwise.explorable.drawing.scales import Axis, Scale, brief, powers_around, round_step
from shardwise.explorable.plots.spec import Span

Show = Callable[[float], str]

_AIR = 0.06  # of the values' range, between the curves and the frame
# Ticks have three figures, which cannot tell apart the values in a narrower range than this.
_LEAST_RANGE = 0.1
_LONG_TIMES = ((4 * 86_400, 86_400, "days"), (4 * 3_600, 3_600, "h"))
COUNT_UNITS = ("number", "count", "tokens", "chips")


def fitted(span: Span, low: float, high: float) -> Span:
    if span.is_log:
        low, high = powers_around(low / (1 + _AIR), high * (1 + _AIR))
        return span._replace(low=low, high=high)
    if 0 <= low <= high / 2 or low == high > 0:
        low = 0
    elif low / 2 <= high <= 0 or low == high < 0:
        high = 0
    width = max(high - low, _LEAST_RANGE * max(abs(low), abs(high)))
    if width < 1e-150:
        return span._replace(low=0, high=1)
    air, step = (width - (high - low)) / 2 + _AIR * width, round_step(width / 8)
    return span._replace(
        low=low and step * floor((low - air) / step), high=high and step * ceil((high + air) / step)
    )


def _count(value: float) -> str:
    return f"-{brief(-value)}" if value < 0 else brief(value)


def _dollars(value: float) -> str:
    if abs(value) < 1e3:
        return notation.dollars(value).removesuffix(".00")
    return f"{'-' if value < 0 else ''}${brief(abs(value))}"


def _plain_seconds(value: float) -> str:
    """A power of ten is not round in hours or days."""
    return f"{notation.count(value)}\xa0s" if abs(value) > 1 else notation.seconds(value)


def _in_full(value: float) -> str:
    return f"{value:,.12g}"


@cache
def _in_long_times(size: float, word: str) -> Show:
    return lambda value: (
        f"{notation.count(value / size)}\xa0{'day' if (value, word) == (size, 'days') else word}"
    )


def _ticks(axis: Axis, length: float, gap: float, is_whole: bool) -> list[float]:
    ticks = Scale(axis, 0, length).ticks(gap)
    if len(ticks) < 2:
        ticks = Scale(axis._replace(base=0), 0, length).ticks(gap)
    return [tick for tick in ticks if not is_whole or tick.is_integer()] or [axis.low, axis.high]


def axis_of(
    span: Span, units: Mapping[str, Show], length: float, gap: float, base: int, is_whole: bool
) -> Axis:
    """Its ticks are at least `gap` apart over `length` pixels. `base` is for a logarithmic axis."""
    own = {"dollars": _dollars, "seconds": _plain_seconds}
    show = (
        _count
        if span.unit in COUNT_UNITS or span.unit not in units
        else own.get(span.unit) or units[span.unit]
    )
    size, reach = 1, abs(span.low) if span.is_log else span.high - span.low
    if span.unit == "seconds":
        for least, seconds, word in _LONG_TIMES:
            if (span.high if span.is_log and reach >= 36 else reach) >= least:
                size, show = seconds, _in_long_times(seconds, word)
                break
    if base == 2 and span.is_log and span.unit in COUNT_UNITS:
        show = notation.count
    scaled = Axis("", span.low / size, span.high / size, show, base if span.is_log else 0)
    ticks = tuple([tick * size for tick in _ticks(scaled, length, gap, is_whole)])
    if len(set(map(show, ticks))) < len(ticks):
        show = _in_full
    return Axis(span.title, span.low, span.high, show, scaled.base, ticks)
