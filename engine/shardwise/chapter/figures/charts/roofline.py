"""FSDP's roofline: the share of its peak that a chip reaches, against the tokens that it is given."""

from shardwise.chapter.figures.parts import sweep
from shardwise.chapter.figures.parts.verdict import draw_verdict, verdict_of
from shardwise.chapter.rooflines.parallelism import dp, fsdp
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.drawing.canvas import Canvas
from shardwise.explorable.drawing.chart import Chart, Series
from shardwise.explorable.drawing.readout import add_marker
from shardwise.explorable.drawing.scales import Axis, brief, powers_around, round_values
from shardwise.explorable.figure import Drawn, Figure
from shardwise.notation import count, percent, seconds

_TOKENS_SHOWN = (10, 1e6)
_ROOF_LABEL_PX = 150
_HEADROOM = 0.16  # of the plot, over the roof, for labels


def _share_tick(share: float) -> str:
    """The room over the roof is not a share that a chip can reach."""
    return percent(share) if share <= 1 else ""


def _heading(tokens: float) -> str:
    return f"{sweep.tokens(tokens)} a chip"


def _draw(canvas: Canvas, s: Setup) -> Drawn:
    present, floor, comms_seconds = (
        dp.tokens_per_chip(s),
        fsdp.floor_tokens_per_chip(s),
        fsdp.comms_seconds(s),
    )
    verdict = verdict_of(fsdp.math_seconds(s), comms_seconds)
    seconds_per_token = fsdp.math_seconds(s.but(B=s.DP))

    def share(tokens: float) -> float:
        return tokens * seconds_per_token / max(tokens * seconds_per_token, comms_seconds)

    x = Axis(
        "tokens a chip ({B} / {DP})", *powers_around(*_TOKENS_SHOWN, floor / 3, floor * 3, present), brief, 10
    )
    lowest = powers_around(share(x.low), 0.01)[0]
    # At measured rates the roof is what matmuls really reach, which is well under the peak.
    roof_name = "peak" if s.numbers == "spec" else "measured"
    y = Axis(f"share of {roof_name} compute", lowest, lowest**-_HEADROOM, _share_tick, 10)
    chart = Chart(canvas, x, y, 200 if canvas.narrow else 230)

    ridge = floor if comms_seconds else x.low
    chart.shade("wash network", x=(x.low, ridge))
    chart.frame()
    slope = (
        chart.curve([(x.low, share(x.low)), (ridge, 1)], "thick network", series="slope")
        if comms_seconds
        else []
    )
    roof = chart.curve([(ridge, 1), (x.high, 1)], "thick compute", series="roof")
    rule = chart.curve([(ridge, 1), (ridge, lowest)], "axis", mark="floor") if comms_seconds else []
    at = chart.pin(present, share(present), 11)
    chart.note(at, sweep.tokens(present), gap=13)
    chart.name(rule, f"floor: {count(floor)}", "", 0.95)
    terse = canvas.narrow or chart.x(x.high) - chart.x(ridge) < _ROOF_LABEL_PX
    chart.name(roof, "busy" if terse else "compute sets the pace", "compute", 0.8)
    chart.name(slope, "waiting" if terse else "the network sets the pace", "network", 0.4)

    loads = sweep.within(x, [*round_values(x.low, x.high, sweep.COARSE), present, ridge])
    series = [
        Series(f"share of {roof_name}", "", [share(tokens) for tokens in loads], percent, chart.y),
        Series("compute", "compute", [tokens * seconds_per_token for tokens in loads], seconds),
        Series("traffic", "network", [comms_seconds] * len(loads), seconds),
        Series("batch", "batch", [tokens * s.DP for tokens in loads], count),
    ]
    chart.readout(loads, _heading, series, present)
    result = f"{percent(share(present))} of {roof_name} at {sweep.tokens(present)} a chip"
    add_marker(canvas, *at, "Batch", f"{sweep.tokens(s.B)}: {result}", sweep.batch_track(chart.x, s.DP))
    reason = f"the floor is {count(floor)}" if comms_seconds else "one chip sends nothing"
    return Drawn(
        draw_verdict(canvas, chart.bottom, verdict._replace(detail=f"{result}; {reason}")),
        f"FSDP on {sweep.chips(s.DP)} is {verdict.words}: {result}; {reason}.",
    )


ROOFLINE = Figure("roofline", "The roofline of DP and FSDP", _draw, ("B", "DP", "axes"))
