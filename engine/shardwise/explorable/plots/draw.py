"""Draws a plot: its traced curves, the marker, the labels and the key."""

from collections.abc import Callable, Sequence
from math import ceil, log2

from shardwise.explorable.drawing.canvas import (
    LINE_PX,
    SMALL_PX,
    Canvas,
    Point,
    label_width,
    text_width,
    wrap,
)
from shardwise.explorable.drawing.chart import Chart, Line, Series
from shardwise.explorable.drawing.labels import along, around
from shardwise.explorable.drawing.readout import DragStops, add_marker
from shardwise.explorable.figure import Drawn
from shardwise.explorable.plots.axes import axis_of
from shardwise.explorable.plots.sampling import Values
from shardwise.explorable.plots.traced import MOST_NAMED, Traced
from shardwise.explorable.quantity import NotApplicable

_MOST_READINGS = 30
_MOST_DOTTED = 24  # whole numbers, each with a dot of its own
_VALUE_PX = 84  # kept for a value in the key, so that its rows hold still during a drag
_SWATCH_PX = 22
_SIDES = ((1, -1), (-1, -1), (1, 1), (-1, 1))


def _shortened(text: str, width: float) -> str:
    if label_width(text, "small") <= width:
        return text
    while text and text_width(f"{text}…", SMALL_PX) > width:
        text = text[:-1]
    return f"{text.rstrip()}…"


def _chart(traced: Traced, canvas: Canvas) -> Chart:
    spec, height = traced.spec, 200 if canvas.narrow else 240
    powers_of_two = sum(log2(stop).is_integer() for stop in spec.stops if stop > 0)
    base = 2 if spec.is_whole and powers_of_two > len(spec.stops) / 4 else 10
    x = spec.x._replace(title=_shortened(spec.x.title, canvas.width - 90))
    y = traced.y._replace(title=_shortened(traced.y.title, canvas.width))
    across = axis_of(x, traced.units, canvas.width - 70, 48 if canvas.narrow else 58, base, spec.is_whole)
    return Chart(canvas, across, axis_of(y, traced.units, height, 30, 10, is_whole=False), height)


def _stroke(traced: Traced, curve: int) -> str:
    is_reference = traced.is_flat[curve] and not all(traced.is_flat)
    return f"{'thick dashed' if is_reference else 'thick'} {traced.spec.curves[curve].colour}"


def _draw_curve(traced: Traced, chart: Chart, curve: int) -> Line:
    spec, points = traced.spec, traced.lines[curve]
    line = chart.curve(points, _stroke(traced, curve), series=spec.curves[curve].label)
    is_dotted = spec.is_whole and spec.x.high - spec.x.low < _MOST_DOTTED and not traced.is_flat[curve]
    heights = [None, *[y for _, y in points], None]
    for (x, y), before, after in zip(points, heights, heights[2:], strict=False):
        is_alone = before is None and after is None
        if (is_alone or (is_dotted and x % 1 == 0)) and y is not None and chart.y.contains(y):
            chart.canvas.circle(chart.x(x), chart.y(y), 2.75, f"solid {spec.curves[curve].colour}")
    return line


def _name_crossings(traced: Traced, chart: Chart, dots: Sequence[Point]) -> None:
    named: list[tuple[str, Point]] = []
    for crossing, at in zip(traced.crossings[:MOST_NAMED], dots, strict=False):
        value = traced.show_x(crossing.x)
        if any(value == text and abs(at[1] - other[1]) < LINE_PX for text, other in named):
            continue
        named.append((value, at))
        wording = f"{'zero' if crossing.second is None else 'cross'} at {value}"
        tries = [(wording, True)] if len(dots) <= 2 else []
        for text, clear in (*tries, (value, False)):
            if chart.labels.place(text, "small strong", around(*at, 9), symbols=False, clear=clear):
                break


def _name_curves(traced: Traced, chart: Chart, lines: Sequence[Line]) -> None:
    """Labels each curve that has room for it. The key names them all."""
    for curve, line in zip(traced.spec.curves, lines, strict=True):
        if len(lines) > 1 and label_width(curve.label, "small") < chart.canvas.width * 0.45:
            spots = along(line, 0.85, _SIDES)
            chart.labels.place(curve.label, f"small strong {curve.colour}", spots, symbols=False, clear=True)


def _draw_key(traced: Traced, canvas: Canvas, top: float, present: float, texts: Sequence[str]) -> float:
    """Each curve with its value at the marker. Returns the height of the whole drawing."""
    x, y = 0.0, top + 14
    canvas.text(0, y, _shortened(f"At {traced.where(present)}", canvas.width), "small muted")
    y += LINE_PX + 1
    for index, (curve, text) in enumerate(zip(traced.spec.curves, texts, strict=True)):
        room = canvas.width - _SWATCH_PX - _VALUE_PX
        lines = [_shortened(line, room) for line in wrap(curve.label, room, SMALL_PX)]
        width = _SWATCH_PX + max(text_width(line, SMALL_PX) for line in lines) + _VALUE_PX
        if x and (x + width > canvas.width or len(lines) > 1):
            x, y = 0, y + LINE_PX + 1
        canvas.line(x, y - 4, x + _SWATCH_PX - 4, y - 4, _stroke(traced, index))
        for row, line in enumerate(lines[:-1]):
            canvas.text(x + _SWATCH_PX, y + row * LINE_PX, line, f"small {curve.colour}")
        y += (len(lines) - 1) * LINE_PX
        label = "" if curve.label == text else f"{lines[-1]}:"
        canvas.labelled_value(x + _SWATCH_PX, y, label, text, f"small {curve.colour}")
        x += width + 8
    return y + 6


def _add_readout(traced: Traced, chart: Chart, present: float, values: Values) -> None:
    spec = traced.spec
    samples = {x: traced.sampler.at(x) for x in spec.stops[:: ceil(len(spec.stops) / _MOST_READINGS)]}
    samples |= {x: traced.sampler.at(x) for x in (spec.stops[-1], *[one.x for one in traced.crossings])}
    if chart.x.contains(present):
        samples[present] = values
    xs = sorted(samples)
    series = [
        Series(curve.label, curve.colour, [samples[x][index] for x in xs], traced.units[curve.unit], chart.y)
        for index, curve in enumerate(spec.curves)
    ]
    chart.readout(xs, traced.where, series, present)


def draw_plot(traced: Traced, canvas: Canvas, present: float, reason: Callable[[], str]) -> Drawn:
    """`reason` says why no curve has a value, if none has."""
    if traced.is_empty:
        raise NotApplicable(reason())
    spec, chart, values = traced.spec, _chart(traced, canvas), traced.compute(present)
    chart.frame()
    if traced.y.low < 0 < traced.y.high:
        chart.horizontal_rule(0, "axis", mark="zero")
    chart.vertical_rule(present, "axis", mark="present")
    lines = [_draw_curve(traced, chart, curve) for curve in range(len(spec.curves))]
    dots = [chart.dot(one.x, one.y, radius=4, crossing=f"{one.x:.6g}") for one in traced.crossings]

    heights = {curve: y for curve, y in enumerate(map(traced.sampler.drawable, values)) if y is not None}
    ridden = min(heights, key=traced.is_flat.__getitem__, default=None)
    is_inside = chart.x.contains(present)
    for curve, y in heights.items():
        if curve != ridden and is_inside and chart.y.contains(y):
            chart.dot(present, y, spec.curves[curve].colour, radius=4)
    at = chart.pin(present, traced.y.low if ridden is None or not is_inside else heights[ridden], 11)
    _name_crossings(traced, chart, dots)
    note = traced.where(present) if len(spec.name) <= 12 else traced.show_x(present)
    note += "" if is_inside else ", off the axis"
    chart.labels.place(note, "small strong", around(*at, 14), symbols=False)
    _name_curves(traced, chart, lines)

    _add_readout(traced, chart, present, values)
    texts = traced.texts(values)
    labelled = zip([curve.label for curve in spec.curves], texts, strict=True)
    said = [f"{label} is {text}" for label, text in labelled if label != text]
    result = ", ".join([traced.where(present), *said])
    stops = DragStops(chart.x.pixels(spec.stops), {spec.variable: spec.stops})
    add_marker(canvas, *at, spec.name, result, stops)
    return Drawn(_draw_key(traced, canvas, chart.bottom, present, texts), traced.summary(result))
