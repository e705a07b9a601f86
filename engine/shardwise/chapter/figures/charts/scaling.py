"""Strong scaling: how much faster more chips get through one batch, under FSDP."""

from shardwise.chapter.figures.parts import sweep
from shardwise.chapter.figures.parts.verdict import draw_verdict, verdict_of
from shardwise.chapter.rooflines.parallelism import fsdp
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.drawing.canvas import Canvas
from shardwise.explorable.drawing.chart import Chart, Series
from shardwise.explorable.drawing.readout import add_marker
from shardwise.explorable.drawing.scales import Axis, brief, doublings, powers_around
from shardwise.explorable.figure import Drawn, Figure
from shardwise.notation import count, percent, times

_CHIPS_SHOWN = 1e5


def _draw(canvas: Canvas, s: Setup) -> Drawn:
    verdict = verdict_of(fsdp.math_seconds(s), fsdp.comms_seconds(s))
    limit = fsdp.max_chips(s)
    alone_seconds = fsdp.math_seconds(s.but(DP=1))

    def speed_up(chips: float) -> float:
        group = s.but(DP=chips)
        return alone_seconds / max(fsdp.math_seconds(group), fsdp.comms_seconds(group))

    x = Axis("chips ({DP})", 1, powers_around(_CHIPS_SHOWN, s.DP)[1], brief, 10)
    edges = (2, s.domain, s.domain * sweep.JUST_OVER, x.high)
    knees = [alone_seconds / fsdp.comms_seconds(s.but(DP=chips)) for chips in (2, x.high)]
    bends = sweep.within(x, [1, *edges, *[knee for knee in knees if knee > 2]])
    curve = [(chips, speed_up(chips)) for chips in bends]
    lowest = powers_around(1, *[gain for _, gain in curve])[0]
    y = Axis("throughput, as a multiple of one chip’s", lowest, x.high, brief, 10)
    chart = Chart(canvas, x, y, 210 if canvas.narrow else 240)

    chart.shade("wash network", x=(limit, x.high))
    chart.frame()
    ideal = chart.curve([(1, 1), (x.high, x.high)], "dashed muted", series="ideal")
    real = chart.curve(curve, "thick batch", series="FSDP")
    rule = chart.vertical_rule(limit, "axis", mark="limit") if limit > 1 else []
    gain = speed_up(s.DP)
    at = chart.pin(s.DP, gain, 11)
    chart.note(at, sweep.chips(s.DP), gap=13)
    chart.name(real, "FSDP", "strong batch", 1)
    chart.name(ideal, "ideal", "muted", 0.92)
    chart.name(rule, f"limit: {sweep.chips(limit)}", "", 0.95)
    chart.name(rule, "traffic exposed", "network", 0.05, side=1)

    sizes = sweep.within(x, [*doublings(1, x.high), s.DP])
    gains = [speed_up(chips) for chips in sizes]
    busy = [speed / chips for speed, chips in zip(gains, sizes, strict=True)]
    series = [
        Series("throughput", "batch", gains, times, chart.y),
        Series("share of ideal", "", busy, percent),
        Series("tokens a chip", "", [s.B / chips for chips in sizes], count),
    ]
    chart.readout(sizes, sweep.chips, series, s.DP)
    result = f"{times(gain)} as fast on {sweep.chips(s.DP)} as on one, {percent(gain / s.DP)} of ideal"
    add_marker(canvas, *at, "Chips", result, sweep.track(chart.x, "DP", sweep.degrees(x.high)))
    return Drawn(
        draw_verdict(canvas, chart.bottom, verdict._replace(detail=result)),
        f"With a batch of {sweep.tokens(s.B)}, FSDP scales ideally up to {sweep.chips(limit)} and no further."
        f" It is {verdict.words}: {result}.",
    )


SCALING = Figure("scaling", "More chips, the same batch", _draw, ("B", "DP", "axes"))
