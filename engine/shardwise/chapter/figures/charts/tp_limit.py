"""Tensor parallelism's two clocks against its degree, at two batches that cross at the same place."""

from shardwise.chapter.figures.parts import sweep
from shardwise.chapter.figures.parts.verdict import draw_verdict, verdict_of
from shardwise.chapter.rooflines.parallelism import tp
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.drawing.canvas import Canvas
from shardwise.explorable.drawing.chart import Chart, Series
from shardwise.explorable.drawing.readout import add_marker
from shardwise.explorable.drawing.scales import Axis, powers_around
from shardwise.explorable.figure import Drawn, Figure
from shardwise.notation import count, number, seconds, times

_DEGREES_SHOWN = 256
_SMALLER = 10  # the second batch is this many times smaller


def _heading(width: float) -> str:
    return f"TP {count(width)}"


def _draw(canvas: Canvas, s: Setup) -> Drawn:
    verdict, limit = verdict_of(tp.math_seconds(s), tp.comms_seconds(s)), tp.max_degree(s)
    widest = min(powers_around(_DEGREES_SHOWN, s.TP, limit * 1.5, base=2)[1], sweep.MOST["TP"])
    x = Axis("tensor-parallel degree ({TP})", 1, widest, count, 2)
    bends = sweep.within(x, [sweep.JUST_OVER, s.domain, s.domain * sweep.JUST_OVER, widest])
    compute = [(width, tp.math_seconds(s.but(TP=width))) for width in (1, widest)]
    traffic = [(width, tp.comms_seconds(s.but(TP=width))) for width in bends if width > 1]
    shown = [compute[0][1], compute[1][1], traffic[0][1] / _SMALLER / 2, traffic[-1][1] * 1.5]
    chart = Chart(canvas, x, sweep.time_axis("time for one layer, forward", *shown), 250)

    chart.shade("wash network", x=(limit, widest))
    chart.frame()
    edge = sweep.domain_edge(chart, s)
    rule = chart.vertical_rule(limit, "axis", mark="limit")
    lines, faint = {}, {}
    for colour, curve in (("compute", compute), ("network", traffic)):
        smaller = [(width, time / _SMALLER) for width, time in curve]
        faint[colour] = chart.curve(smaller, f"dashed {colour}", series=f"{colour}, smaller batch")
        lines[colour] = chart.curve(curve, f"thick {colour}", series=colour)
    if rule:
        crossing = tp.math_seconds(s.but(TP=limit))
        chart.dot(limit, crossing / _SMALLER, radius=3.5)
        chart.dot(limit, crossing, radius=3.5)
    at = chart.pin(s.TP, tp.math_seconds(s), 11)
    chart.name(rule, f"limit: {number(limit)}", "strong", 0.03, side=1)
    chart.note(at, f"{{TP}} {count(s.TP)}", gap=13)
    chart.name(lines["compute"], "compute", "strong compute", 0.12)
    chart.name(lines["network"], "traffic", "strong network", 0.95)
    chart.name(faint["network"], "a tenth of the batch", "muted", 0.88)
    sweep.name_domain_edge(chart, edge, s)

    widths = sweep.degrees(widest)
    groups = [s.but(TP=width) for width in sweep.within(x, [*widths, s.TP])]
    math, comms = [tp.math_seconds(group) for group in groups], [tp.comms_seconds(group) for group in groups]
    series = [
        Series("compute", "compute", math, seconds, chart.y),
        Series("traffic", "network", comms, seconds, chart.y),
        Series("ratio, at any batch", "", [b / a for a, b in zip(math, comms, strict=True)], times),
    ]
    chart.readout([group.TP for group in groups], _heading, series, s.TP)
    stops = sweep.track(chart.x, "TP", widths)
    add_marker(canvas, *at, "Tensor-parallel degree", f"TP {count(s.TP)}: {verdict.words}", stops)
    reach = f"hides up to a degree of {number(limit)}" if limit >= 2 else "does not hide even on two chips"
    return Drawn(
        draw_verdict(canvas, chart.bottom, verdict._replace(detail=f"{verdict.detail}, whatever the batch")),
        f"Tensor parallelism’s traffic {reach}, whatever the batch."
        f" TP {count(s.TP)} is {verdict.words}: {verdict.detail}.",
    )


TP_LIMIT = Figure("tp-limit", "How wide tensor parallelism can go", _draw, ("TP", "B", "F", "axes"))
