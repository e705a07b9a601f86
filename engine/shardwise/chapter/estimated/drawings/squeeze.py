"""Memory and idle time against the number of microbatches, for FSDP and for a pipeline on the same chips."""

from typing import NamedTuple

from shardwise.chapter.estimated.jobs import memory_limit, mesh, peak
from shardwise.chapter.estimated.pricing import price_of, traffic_of
from shardwise.chapter.figures.parts import sweep
from shardwise.chapter.rooflines.parallelism import pipeline
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.drawing.canvas import Canvas
from shardwise.explorable.drawing.chart import Chart, Series
from shardwise.explorable.drawing.readout import DragStops, add_marker
from shardwise.explorable.drawing.scales import Axis, doublings, powers_around
from shardwise.explorable.figure import Drawn
from shardwise.explorable.quantity import NotApplicable
from shardwise.notation import count, percent, size
from shardwise.parallel.layout import Layout

_MOST_SHOWN = 64


class _Curve(NamedTuple):
    name: str
    colour: str
    memory: list[float]
    idle: list[float]
    sequences: float  # on one rank; with more microbatches than this, each is part of a sequence


def _curve(s: Setup, name: str, colour: str, layout: Layout, counts: list[float]) -> _Curve:
    traffic, tokens = traffic_of(s, layout), s.B / layout.dp
    memory = [peak(s, layout, tokens / each, round(each)).total for each in counts]
    idle = [1 - 1 / price_of(s, layout, traffic, round(each)).slowdown for each in counts]
    return _Curve(name, colour, memory, idle, tokens / s.T)


def _plot(chart: Chart, curve: _Curve, counts: list[float], values: list[float], share: float) -> None:
    points = list(zip(counts, values, strict=True))
    whole = [point for point in points if point[0] <= curve.sequences]
    line = chart.curve(points, f"dashed {curve.colour}", series=curve.name)
    if len(whole) > 1:
        chart.curve(whole, f"thick {curve.colour}")
    chart.name(line, curve.name, f"strong {curve.colour}", share)


def _heading(microbatches: float) -> str:
    return f"M = {count(microbatches)}"


def _result(curve: _Curve, microbatches: float, at: int, limit: float) -> str:
    if microbatches > curve.sequences:
        return "has too few sequences for that"
    verdict = "fits" if curve.memory[at] <= limit else "does not fit"
    return f"{verdict} at {size(curve.memory[at])}, and idles {percent(curve.idle[at])}"


def draw(canvas: Canvas, s: Setup) -> Drawn:
    pipeline.require_layers(s)
    if s.PP == 1 or s.DP % s.PP:
        raise NotApplicable("To make a pipeline of the same chips, PP must be above 1 and divide DP.")
    x = Axis("microbatches ({M})", 1, powers_around(_MOST_SHOWN, s.microbatches, base=2)[1], count, 2)
    counts, limit = sweep.within(x, [*doublings(1, x.high), s.microbatches]), memory_limit(s)
    curves = (
        _curve(s, "FSDP", "batch", mesh(s, s.DP, s.TP), counts),
        _curve(s, "pipeline", "layers", mesh(s, s.DP / s.PP, s.TP, s.PP), counts),
    )
    held = [each for curve in curves for each in curve.memory]
    memory_axis = Axis("memory on a chip", *powers_around(min(held), max(held), limit), size, 10)
    idle_axis = Axis("share of the step spent idle", 0, 1, percent, ticks=(0, 0.5, 1))
    upper, lower = Chart.pair(canvas, x, memory_axis, idle_axis, 124)
    upper.shade("wash muted", y=(limit, memory_axis.high))
    upper.frame(x_labels=False)
    lower.frame()
    rule = upper.horizontal_rule(limit, "axis", mark="HBM")
    now = counts.index(s.microbatches)
    for chart in (upper, lower):
        chart.vertical_rule(s.microbatches, "axis dashed")
    at = lower.pin(s.microbatches, curves[0].idle[now], 11)
    for curve, share in zip(curves, (0.85, 0.12), strict=True):
        _plot(upper, curve, counts, curve.memory, share)
        _plot(lower, curve, counts, curve.idle, share)
        upper.dot(s.microbatches, curve.memory[now], curve.colour)
    lower.dot(s.microbatches, curves[1].idle[now], curves[1].colour)
    upper.name(rule, "the most that fits", "muted", 0.02, side=1)

    series = [Series(f"{one.name}, memory", one.colour, one.memory, size, upper.y) for one in curves]
    series += [Series(f"{one.name}, idle", one.colour, one.idle, percent, lower.y) for one in curves]
    upper.readout(counts, _heading, series, s.microbatches, lower.box.bottom)
    results = [_result(one, s.microbatches, now, limit) for one in curves]
    for row, (one, result) in enumerate(zip(curves, results, strict=True)):
        y = lower.bottom + 18 + 18 * row
        canvas.text(0, y, one.name, f"strong {one.colour}")
        canvas.text(64, y, result, scheme=one.name)
    summary = f"With {_heading(s.microbatches)}: FSDP {results[0]}; the pipeline {results[1]}."
    stops = doublings(1, x.high)
    add_marker(
        canvas, *at, "Microbatches", summary, DragStops(lower.x.pixels(stops), {"microbatches": stops})
    )
    return Drawn(lower.bottom + 42, summary)
