"""The accuracy page's plots. A mark is a run, and pointing at it reads it out."""

from collections.abc import Sequence

from shardwise.explorable.drawing.canvas import Canvas, Point
from shardwise.explorable.drawing.chart import Chart
from shardwise.explorable.drawing.geometry import Box
from shardwise.explorable.drawing.readout import CrosshairStop, add_readout
from shardwise.explorable.drawing.scales import Axis, Scale, round_values
from shardwise.explorable.figure import Drawn
from shardwise.notation import number
from shardwise_site.training.measured.report import AccuracyReport, MeasuredAndEstimated, Row
from shardwise_site.training.measured.wording import TIME, Metric, headline, setting, signed

BAND = 0.25
_SERIES = [(name, "") for name in ("Source", "Measured", "Predicted", "Error")]
_NAMED_MISSES = 3
_REACH = 2  # bands to each side; a run beyond them is drawn at the edge
_ROW_PX = 28
_LANES = (0, -6, 6, -3, 3)


def _mark(canvas: Canvas, at: Point, is_moe: bool, **data: object) -> None:
    x, y = at
    if is_moe:
        corners = [(x, y - 5.8), (x + 5.8, y), (x, y + 5.8), (x - 5.8, y)]
        canvas.polygon(corners, "solid ringed experts", **data)
    else:
        canvas.circle(x, y, 3.8, "solid ringed residual", **data)


def _key(canvas: Canvas, y: float) -> None:
    right = canvas.width - 12
    for x, name, is_moe in ((right - 92, "dense", False), (right - 34, "MoE", True)):
        _mark(canvas, (x, y - 4), is_moe)
        canvas.text(x + 9, y, name, "small muted")


def _reading(at: Point, row: Row, metric: Metric, measured: float, predicted: float) -> CrosshairStop:
    shown = (metric.show(measured), metric.show(predicted), signed(predicted / measured - 1))
    return CrosshairStop(*at, f"{headline(row)}: {setting(row)}", (row.run.source.label, *shown))


def _axis(title: str, metric: Metric, runs: Sequence[tuple[Row, MeasuredAndEstimated]]) -> Axis:
    values = [value for _, found in runs for value in (found.measured, found.estimated)]
    if metric is TIME:
        low, high = min(values) / 1.4, max(values) * 1.4
        return Axis(f"{title} step time, s", low, high, number, 10, round_values(low, high, ("1", "3")))
    return Axis(f"{title} peak memory, GB", 0, 1.1 * max(values), lambda value: number(value / 1e9))


def against_measured(canvas: Canvas, report: AccuracyReport, metric: Metric) -> Drawn:
    """A step time is as predicted with its source left out of the fit."""
    runs = sorted(metric.shown(report), key=lambda run: run[1].measured)
    across, down = _axis("Measured", metric, runs), _axis("Predicted", metric, runs)
    chart = Chart(canvas, across, down, 280 if canvas.narrow else 420 if metric is TIME else 340)
    low, high = across.low, across.high
    band = [(low, low), (low / (1 - BAND), low), (high, high * (1 - BAND)), (high, high)]
    band += [(high / (1 + BAND), high), (low, low * (1 + BAND))]
    canvas.polygon([(chart.x(x), chart.y(y)) for x, y in band], "wash muted")
    chart.frame()
    _key(canvas, 13)
    chart.curve([(low, low), (high, high)], "axis")
    readings, places = [], {}
    for row, found in runs:
        places[row.key] = at = chart.pin(found.measured, found.estimated, 6)
        _mark(canvas, at, row.is_moe, run=row.key)
        readings.append(_reading(at, row, metric, found.measured, found.estimated))
    box = chart.box
    for text, spot in (
        ("predicted too high", (box.left + 8, box.top + 4, 1, 1)),
        ("predicted too low", (box.right - 4, box.bottom - 6, -1, -1)),
    ):
        chart.labels.place(text, "small muted", [spot])
    for row, found in sorted(runs, key=lambda run: -abs(run[1].error))[:_NAMED_MISSES]:
        x, y = places[row.key]
        # Away from the diagonal, where the other runs are.
        side = -1 if found.error > 0 else 1
        spots = [(x + 8 * side, y, side, 0), (x + 5 * side, y + 5 * side, side, side)]
        error = signed(found.error, 0)
        for text in (f"{row.run.job.model.name} {error}", error)[canvas.narrow :]:
            if chart.labels.place(text, "small", spots, symbols=False):
                break
    add_readout(canvas, box, _SERIES, readings, "xy")
    inside = sum(abs(found.error) <= BAND for _, found in runs)
    return Drawn(
        chart.bottom,
        f"{metric.title}, predicted against measured: {inside} of {len(runs)} runs are within {BAND:.0%}.",
    )


def by_source(canvas: Canvas, report: AccuracyReport) -> Drawn:
    """A row for each source: its runs' errors in step time, when the fit has seen none of them."""
    grouped: dict[str, list[tuple[Row, MeasuredAndEstimated]]] = {}
    for row, found in sorted(TIME.shown(report), key=lambda run: run[1].error):
        grouped.setdefault(row.run.source.label, []).append((row, found))
    means = {one.source.label: one.time.mean for one in report.sources if one.time}
    reach = _REACH * BAND
    # On a phone, a row's name stands over its marks.
    name_px, left, right = (17, 18, canvas.width - 18) if canvas.narrow else (0, 150, canvas.width - 72)
    box = Box(left, 42, right, 42 + (_ROW_PX + name_px) * len(grouped))
    scale = Scale(Axis("", -reach, reach), left, right)
    canvas.rect(scale(-BAND), box.top, scale(BAND) - scale(-BAND), box.bottom - box.top, "wash muted")
    canvas.line(scale(0), box.top, scale(0), box.bottom, "axis")
    _key(canvas, 13)
    canvas.text(canvas.width, box.top - 7, "mean size of error", "small muted end")
    readings = []
    for index, label in enumerate(sorted(means, key=means.__getitem__)):
        top = box.top + index * (_ROW_PX + name_px)
        middle = top + name_px + _ROW_PX / 2
        baseline = top + 16 if canvas.narrow else middle + 4
        canvas.line(0, top, canvas.width, top, "grid")
        canvas.text(0, baseline, label)
        canvas.text(canvas.width, baseline, f"{means[label]:.1%}", "end")
        for turn, (row, found) in enumerate(grouped[label]):
            at = scale(max(-reach, min(reach, found.error))), middle + _LANES[turn % len(_LANES)]
            _mark(canvas, at, row.is_moe, run=row.key)
            readings.append(_reading(at, row, TIME, found.measured, found.estimated))
    canvas.line(0, box.bottom, canvas.width, box.bottom, "axis")
    for step in range(-_REACH, _REACH + 1):
        canvas.text(scale(step * BAND), box.bottom + 17, signed(step * BAND, 0), "small muted middle")
    canvas.text(scale(0), box.bottom + 35, "Error in step time", "small muted middle")
    add_readout(canvas, box, _SERIES, readings, "xy")
    listed = ", ".join(f"{label} {mean:.1%}" for label, mean in means.items())
    return Drawn(box.bottom + 40, f"Mean error in step time with each source left out: {listed}.")
