"""What the chapter's charts share: where they sample a variable, and how they mark a domain's edge."""

from collections.abc import Iterable
from functools import lru_cache

from shardwise import notation
from shardwise.chapter.rooflines import words
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.drawing.chart import Chart, Line
from shardwise.explorable.drawing.readout import DragStops
from shardwise.explorable.drawing.scales import Axis, Scale, doublings, powers_around, round_values

# A marker offers no value that its variable would refuse.
MOST = {"B": 1e11, "DP": 2**21, "TP": 4096, "EP": 16_384}
# A cost jumps as a group passes one chip, or its domain. This factor samples the far side of the jump.
JUST_OVER = 1 + 1e-6
COARSE = ("1", "2", "5")


@lru_cache(maxsize=16)
def degrees(high: float) -> tuple[float, ...]:
    """1, 2, 3, 4, 6, 8, 12 and so on."""
    return tuple(sorted([*doublings(1, high), *[3 * power for power in doublings(1, high / 3)]]))


def within(axis: Axis, values: Iterable[float]) -> list[float]:
    """The distinct values that lie on the axis, in order."""
    return sorted({value for value in values if axis.low <= value <= axis.high})


def track(scale: Scale, variable: str, values: Iterable[float]) -> DragStops:
    """The stops of a marker that sets the variable which its axis shows."""
    allowed = [value for value in values if value <= MOST[variable]]
    return DragStops(scale.pixels(allowed), {variable: allowed})


def batch_track(scale: Scale, sharers: float = 1) -> DragStops:
    """Round batches, along an axis that shows the batch over `sharers` chips."""
    rounded = round_values(max(1, scale.axis.low * sharers), min(MOST["B"], scale.axis.high * sharers))
    batches = [batch for batch in rounded if batch.is_integer()]
    return DragStops(scale.pixels([batch / sharers for batch in batches]), {"B": batches})


def time_axis(title: str, *seconds: float) -> Axis:
    return Axis(title, *powers_around(*seconds), _tick_seconds, 10)


def ratio_axis(title: str, *ratios: float) -> Axis:
    return Axis(title, *powers_around(*ratios), notation.times, 10)


def _tick_seconds(value: float) -> str:
    """A power of ten is not round in hours or days."""
    return f"{notation.count(value)}\xa0s" if value > 1 else notation.seconds(value)


def chips(count: float) -> str:
    return "1 chip" if count == 1 else f"{notation.count(count)} chips"


def tokens(count: float) -> str:
    return "1 token" if count == 1 else f"{notation.count(count)} tokens"


def domain_edge(chart: Chart, s: Setup) -> Line:
    """A rule where a group of chips outgrows its pod or node, on an axis that counts them."""
    return chart.vertical_rule(s.domain, "axis dashed", mark="domain") if s.domain < chart.x.axis.high else []


def name_domain_edge(chart: Chart, edge: Line, s: Setup, share: float = 1) -> None:
    chart.name(edge, f"{words.domain(s)} of {notation.count(s.domain)}", "muted", share)
