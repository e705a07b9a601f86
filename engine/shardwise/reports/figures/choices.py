"""The map of the choices: layouts by their memory and their step time, against what a chip can hold."""

from collections.abc import Sequence
from math import dist
from typing import NamedTuple

from shardwise.explorable.drawing.canvas import Canvas, Point, label_width
from shardwise.explorable.drawing.chart import Chart
from shardwise.explorable.drawing.readout import CrosshairStop, add_readout
from shardwise.explorable.drawing.scales import Axis
from shardwise.explorable.figure import Drawn
from shardwise.notation import seconds, size
from shardwise.planner.estimate import Estimate
from shardwise.planner.wording import framework_words, mesh_words, setting_words
from shardwise.reports.wording import fit_verdict

_SLOWEST = 1.6  # times the first layout's step
_FEW, _FULLEST_OF_FEW = 20, 2.2  # few points leave room for a wider view
_FULLEST = 1.45  # times the limit
_AXIS_TITLE = 40  # the pixels that it takes, on the line of the limit's label
_COVERED = 9  # pixels between two points, under which one hides the other's rank
_MARGIN = 0.08  # of an axis, at each end


class MappedLayout(NamedTuple):
    result: Estimate
    name: str = ""  # its rank, or what else it is known as
    is_own: bool = False  # the user's
    is_chosen: bool = False
    picks: str = ""  # what the page sets to select it


class MapPosition(NamedTuple):
    """What was measured of the user's run, with the estimate in place of what was not."""

    peak_memory_bytes: float
    step_time_s: float


def _in_view(choices: Sequence[MappedLayout]) -> list[MappedLayout]:
    """Those that have a name, and the others that are not far slower or larger than all of those."""
    named = [choice for choice in choices if choice.name]
    first = named[0].result
    slowest = max(_SLOWEST * first.step_time_s, *(one.result.step_time_s for one in named))
    room = max(first.memory_limit_bytes, first.peak_memory_bytes)

    def within(fullest: float) -> list[MappedLayout]:
        return [
            one
            for one in choices
            if one.name or (one.result.step_time_s <= slowest and one.result.peak_memory_bytes <= fullest)
        ]

    near = within(_FULLEST * room)
    return near if len(near) > _FEW else within(_FULLEST_OF_FEW * room)


def _span(values: Sequence[float], least_share: float) -> tuple[float, float]:
    low, high = min(values), max(values)
    margin = _MARGIN * max(high - low, least_share * high)
    return max(0.0, low - margin), max(high, low * (1 + least_share)) + margin


def _draw_limits(chart: Chart, first: Estimate) -> None:
    limit, canvas = first.memory_limit_bytes, chart.canvas
    band = chart.shade("wash network", x=(limit * (1 - first.headroom), limit), mark="headroom")
    chart.shade("wash muted", x=(limit, chart.x.axis.high))
    chart.frame()
    chart.vertical_rule(limit, "thick", mark="HBM")
    top, words = chart.box.top - 4, f"limit {size(limit)}"
    left = min(band.right + 1, canvas.width - label_width(words, "small"))
    canvas.text(left, top, words, "small")
    if first.headroom and left > _AXIS_TITLE + label_width("headroom", "small"):
        canvas.text(left - 6, top, "headroom", "small network end")


def _draw_point(chart: Chart, choice: MappedLayout, place: int) -> None:
    """A rank stands inside its point. `place` is the point's place among the crosshair's stops."""
    canvas, result, is_ranked = chart.canvas, choice.result, choice.name.isdigit()
    x, y = chart.x(result.peak_memory_bytes), chart.y(result.step_time_s)
    if choice.name:
        style, radius = (
            f"solid ringed {'network' if choice.is_own else 'compute strong'}",
            8.0 if is_ranked else 6,
        )
        chart.pin(result.peak_memory_bytes, result.step_time_s, radius + 2)
    else:
        style, radius = f"{'solid' if result.fits else 'hollow'} muted faint", 2.75
    if choice.is_chosen:
        canvas.circle(x, y, radius + 2.5, "line thick", mark="chosen")
    canvas.circle(x, y, radius, style, point=place, picks=choice.picks)
    if is_ranked:
        canvas.text(x, y + 4, choice.name, "small strong middle paper")


def _name_points(chart: Chart, named: Sequence[tuple[MappedLayout, Point]]) -> None:
    """A rank is repeated beside its point if a better or a chosen layout covers it."""
    for at, (choice, pixel) in enumerate(named):
        above = (
            other for place, (one, other) in enumerate(named) if place != at and (place < at or one.is_chosen)
        )
        is_covered = not choice.is_chosen and any(dist(pixel, other) < _COVERED for other in above)
        if is_covered or not choice.name.isdigit():
            chart.note(pixel, choice.name, f"strong {'network' if choice.is_own else 'compute'} halo", 15)


def _stop(choice: MappedLayout, x: float, y: float) -> CrosshairStop:
    result, layout = choice.result, choice.result.layout
    heading = f"{mesh_words(layout)} in {framework_words(layout)}: {setting_words(layout)}"
    memory = f"{size(result.peak_memory_bytes)}, {fit_verdict(result)}"
    return CrosshairStop(x, y, heading, [seconds(result.step_time_s), memory])


def draw_choices(
    canvas: Canvas, choices: Sequence[MappedLayout], measured: MapPosition | None = None
) -> Drawn:
    """The first choice that has a name gives the limit and the headroom."""
    shown = _in_view(choices)
    first = next(choice.result for choice in shown if choice.name)
    readings = [MapPosition(one.result.peak_memory_bytes, one.result.step_time_s) for one in shown]
    extremes = [*readings, measured] if measured else readings
    limit = first.memory_limit_bytes
    across = [*(one.peak_memory_bytes for one in extremes), 0.7 * limit, 1.1 * limit]
    x = Axis("memory on the fullest chip", *_span(across, 0.3), size)
    y = Axis("step", *_span([one.step_time_s for one in extremes], 0.15), seconds)
    chart = Chart(canvas, x, y, 214)
    _draw_limits(chart, first)

    # The arrow keys go from the fastest to the slowest. The named points are painted last, the best on top.
    order = sorted(range(len(shown)), key=lambda at: readings[at].step_time_s)
    pixels = [(chart.x(one.peak_memory_bytes), chart.y(one.step_time_s)) for one in readings]
    for at in sorted(order, key=lambda at: (bool(shown[at].name), shown[at].is_chosen, -at)):
        _draw_point(chart, shown[at], order.index(at))
    if measured:
        has_own = any(choice.is_own for choice in shown)
        at_x, at_y = chart.pin(*measured, 7)
        canvas.path(f"M{at_x:.1f} {at_y - 6:.1f}l6 6l-6 6l-6 -6Z", "hollow network", mark="measured")
        chart.note((at_x, at_y), "measured" if has_own else "your run", "network halo", 15)
    _name_points(chart, [(choice, pixel) for choice, pixel in zip(shown, pixels, strict=True) if choice.name])

    stops = [_stop(shown[at], *pixels[at]) for at in order]
    start = next((place for place, at in enumerate(order) if shown[at].is_chosen), 0)
    add_readout(canvas, chart.box, [("step", ""), ("memory", "")], stops, "xy", start)
    fitting = sum(choice.result.fits for choice in shown)
    said = f"{len(shown)} layouts by memory and step time, of which {fitting} fit in {size(limit)}."
    return Drawn(chart.bottom, said)
