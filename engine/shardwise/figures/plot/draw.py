"""Draws a plot. The curves are traced apart from the marker, so that dragging it samples nothing again."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from math import ceil, isclose, log2

from shardwise import notation
from shardwise.drawing.canvas import LINE_PX, SMALL_PX, Canvas, Point, label_width, text_width, wrap
from shardwise.drawing.chart import Chart, Line, Series
from shardwise.drawing.labels import along, around
from shardwise.drawing.readout import DragStops, add_marker
from shardwise.figures.figure import Drawn
from shardwise.figures.plot.axes import Show, axis_of, fitted
from shardwise.figures.plot.sampling import Crossing, Sampler, Values
from shardwise.figures.plot.spec import PlotSpec, Span
from shardwise.roofline.quantity import NotApplicable

_MOST_READINGS = 30
_MOST_DOTTED = 24  # whole numbers, each with a dot of its own
_MOST_NAMED = 5  # crossings
_VALUE_PX = 84  # kept for a value in the key, so that its rows hold still during a drag
_SWATCH_PX = 22
_SIDES = ((1, -1), (-1, -1), (1, 1), (-1, 1))


def _shortened(text: str, width: float) -> str:
    if label_width(text, "small") <= width:
        return text
    while text and text_width(f"{text}…", SMALL_PX) > width:
        text = text[:-1]
    return f"{text.rstrip()}…"


@cache
def _naming(name: str, show: Show) -> Show:
    """“DP = 512”. One function serves all of a plot's states, since the readout keeps texts by function."""
    return lambda x: f"{name} = {show(x)}"


class Traced:
    """A plot's curves in one state, whatever the value of the variable that they are plotted over."""

    def __init__(self, spec: PlotSpec, units: Mapping[str, Show], compute: Callable[[float], Values]) -> None:
        self._spec, self._units, self._compute = spec, units, compute
        self._sampler = sampler = Sampler(spec, compute)
        xs = sampler.refined()
        extent = sampler.extent(xs)
        if not extent and spec.y.is_log and spec.y.is_fitted:
            self._sampler = sampler = Sampler(spec._replace(y=spec.y._replace(is_log=False)), compute)
            self._spec, xs = spec._replace(y=spec.y._replace(is_log=False)), sampler.refined()
            extent = sampler.extent(xs)
        self.is_empty = all(value is None for x in xs for value in sampler.at(x))
        self._y: Span = fitted(self._spec.y, *(extent or (0, 0))) if spec.y.is_fitted else self._spec.y
        self._crossings, self._has_more = sampler.crossings(xs, lambda y: self._y.low <= y <= self._y.high)
        self._xs = sorted({*xs, *[crossing.x for crossing in self._crossings]})
        self._is_flat = [self._stays_level(curve) for curve in range(len(spec.curves))]
        self._show_x = units[spec.x.unit]
        self._where = _naming(spec.name, self._show_x)

    def _stays_level(self, curve: int) -> bool:
        first, *others = [self._sampler.at(x)[curve] for x in self._xs]
        return first is not None and all(other is not None and isclose(other, first) for other in others)

    def _texts(self, values: Values) -> list[str]:
        return [
            notation.MISSING if value is None else self._units[curve.unit](value)
            for curve, value in zip(self._spec.curves, values, strict=True)
        ]

    def _chart(self, canvas: Canvas) -> Chart:
        spec, height = self._spec, 200 if canvas.narrow else 240
        doubles = spec.is_whole and sum(log2(stop).is_integer() for stop in spec.stops if stop > 0) * 4 > len(
            spec.stops
        )
        x = spec.x._replace(title=_shortened(spec.x.title, canvas.width - 90))
        y = self._y._replace(title=_shortened(self._y.title, canvas.width))
        return Chart(
            canvas,
            axis_of(
                x,
                self._units,
                canvas.width - 70,
                48 if canvas.narrow else 58,
                2 if doubles else 10,
                spec.is_whole,
            ),
            axis_of(y, self._units, height, 30, 10, is_whole=False),
            height,
        )

    def _points(self, curve: int) -> list[tuple[float, float | None]]:
        """With a break where it has no value, and where it leaves by one edge and returns by the other."""
        points: list[tuple[float, float | None]] = []
        last_side = 0
        for x in self._xs:
            y = self._sampler.drawable(self._sampler.at(x)[curve])
            side = 0 if y is None else (y > self._y.high) - (y < self._y.low)
            if side * last_side < 0 and self._sampler.is_abrupt(points[-1][0], x):
                points.append((x, None))
            points.append((x, y))
            last_side = side
        return points

    def _stroke(self, curve: int) -> str:
        is_reference = self._is_flat[curve] and not all(self._is_flat)
        return f"{'thick dashed' if is_reference else 'thick'} {self._spec.curves[curve].colour}"

    def _draw_curve(self, chart: Chart, curve: int) -> Line:
        spec, points = self._spec, self._points(curve)
        line = chart.curve(points, self._stroke(curve), series=spec.curves[curve].label)
        is_dotted = spec.is_whole and spec.x.high - spec.x.low < _MOST_DOTTED and not self._is_flat[curve]
        heights = [None, *[y for _, y in points], None]
        for (x, y), before, after in zip(points, heights, heights[2:], strict=False):
            is_alone = before is None and after is None
            if y is not None and chart.y.contains(y) and (is_alone or (is_dotted and x % 1 == 0)):
                chart.canvas.circle(chart.x(x), chart.y(y), 2.75, f"solid {spec.curves[curve].colour}")
        return line

    def _name_crossings(self, chart: Chart, dots: Sequence[Point]) -> None:
        named: list[tuple[str, Point]] = []
        for crossing, at in zip(self._crossings[:_MOST_NAMED], dots, strict=False):
            value = self._show_x(crossing.x)
            if any(value == text and abs(at[1] - other[1]) < LINE_PX for text, other in named):
                continue
            named.append((value, at))
            wording = f"{'zero' if crossing.second is None else 'cross'} at {value}"
            tries = [(wording, True)] if len(dots) <= 2 else []
            for text, clear in (*tries, (value, False)):
                if chart.labels.place(text, "small strong", around(*at, 9), symbols=False, clear=clear):
                    break

    def _name_curves(self, chart: Chart, lines: Sequence[Line]) -> None:
        """Where there is room. The key names them all."""
        for curve, line in zip(self._spec.curves, lines, strict=True):
            if len(lines) > 1 and label_width(curve.label, "small") < chart.canvas.width * 0.45:
                spots = along(line, 0.85, _SIDES)
                chart.labels.place(
                    curve.label, f"small strong {curve.colour}", spots, symbols=False, clear=True
                )

    def _draw_key(self, canvas: Canvas, top: float, present: float, texts: Sequence[str]) -> float:
        """Each curve with its value at the marker. Returns the height of the whole drawing."""
        x, y = 0.0, top + 14
        canvas.text(0, y, _shortened(f"At {self._where(present)}", canvas.width), "small muted")
        y += LINE_PX + 1
        for index, (curve, text) in enumerate(zip(self._spec.curves, texts, strict=True)):
            room = canvas.width - _SWATCH_PX - _VALUE_PX
            lines = [_shortened(line, room) for line in wrap(curve.label, room, SMALL_PX)]
            width = _SWATCH_PX + max(text_width(line, SMALL_PX) for line in lines) + _VALUE_PX
            if x and (x + width > canvas.width or len(lines) > 1):
                x, y = 0, y + LINE_PX + 1
            canvas.line(x, y - 4, x + _SWATCH_PX - 4, y - 4, self._stroke(index))
            for row, line in enumerate(lines[:-1]):
                canvas.text(x + _SWATCH_PX, y + row * LINE_PX, line, f"small {curve.colour}")
            y += (len(lines) - 1) * LINE_PX
            label = "" if curve.label == text else f"{lines[-1]}:"
            canvas.labelled_value(x + _SWATCH_PX, y, label, text, f"small {curve.colour}")
            x += width + 8
        return y + 6

    def _add_readout(self, chart: Chart, present: float, values: Values) -> None:
        spec = self._spec
        samples = {x: self._sampler.at(x) for x in spec.stops[:: ceil(len(spec.stops) / _MOST_READINGS)]}
        samples |= {x: self._sampler.at(x) for x in (spec.stops[-1], *[one.x for one in self._crossings])}
        if chart.x.contains(present):
            samples[present] = values
        xs = sorted(samples)
        series = [
            Series(
                curve.label, curve.colour, [samples[x][index] for x in xs], self._units[curve.unit], chart.y
            )
            for index, curve in enumerate(spec.curves)
        ]
        chart.readout(xs, self._where, series, present)

    def _crossing_in_words(self, crossing: Crossing) -> str:
        curves = self._spec.curves
        other = "zero" if crossing.second is None else curves[crossing.second].label
        return f"{curves[crossing.first].label} crosses {other} at {self._where(crossing.x)}"

    def _summary(self, result: str) -> str:
        spec = self._spec
        starts, ends = (self._texts(self._sampler.at(x)) for x in (spec.x.low, spec.x.high))
        courses = [
            f"{curve.label} stays at {start}" if is_flat else f"{curve.label} goes from {start} to {end}"
            for curve, is_flat, start, end in zip(spec.curves, self._is_flat, starts, ends, strict=True)
        ]
        crossings = list(map(self._crossing_in_words, self._crossings[:_MOST_NAMED]))
        if self._has_more or len(self._crossings) > _MOST_NAMED:
            crossings.append("there are more crossings further on")
        elif not crossings and len(spec.curves) > 1:
            crossings.append("the curves do not cross here")
        across = f"From {self._where(spec.x.low)} to {self._show_x(spec.x.high)}"
        return f"{across}, {'; '.join([*courses, *crossings])}. At {result}."

    def draw(self, canvas: Canvas, present: float, reason: Callable[[], str]) -> Drawn:
        """`reason` says why no curve has a value, if none has."""
        if self.is_empty:
            raise NotApplicable(reason())
        spec, chart, values = self._spec, self._chart(canvas), self._compute(present)
        chart.frame()
        if self._y.low < 0 < self._y.high:
            chart.horizontal_rule(0, "axis", mark="zero")
        chart.vertical_rule(present, "axis", mark="present")
        lines = [self._draw_curve(chart, curve) for curve in range(len(spec.curves))]
        dots = [chart.dot(one.x, one.y, radius=4, crossing=f"{one.x:.6g}") for one in self._crossings]

        heights = {curve: y for curve, y in enumerate(map(self._sampler.drawable, values)) if y is not None}
        ridden = min(heights, key=self._is_flat.__getitem__, default=None)
        is_inside = chart.x.contains(present)
        for curve, y in heights.items():
            if curve != ridden and is_inside and chart.y.contains(y):
                chart.dot(present, y, spec.curves[curve].colour, radius=4)
        at = chart.pin(present, self._y.low if ridden is None or not is_inside else heights[ridden], 11)
        self._name_crossings(chart, dots)
        note = self._where(present) if len(spec.name) <= 12 else self._show_x(present)
        note += "" if is_inside else ", off the axis"
        chart.labels.place(note, "small strong", around(*at, 14), symbols=False)
        self._name_curves(chart, lines)

        self._add_readout(chart, present, values)
        texts = self._texts(values)
        said = ", ".join(f"{curve.label} is {text}" for curve, text in zip(spec.curves, texts, strict=True))
        result = f"{self._where(present)}, {said}"
        stops = DragStops(chart.x.pixels(spec.stops), {spec.variable: spec.stops})
        add_marker(canvas, *at, spec.name, result, stops)
        return Drawn(self._draw_key(canvas, chart.bottom, present, texts), self._summary(result))
