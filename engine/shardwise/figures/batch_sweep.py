"""Three ways to use N chips, against the batch: their times, and their traffic over their compute."""

from collections.abc import Callable
from typing import NamedTuple

from shardwise.figures import sweep
from shardwise.figures.canvas import Canvas
from shardwise.figures.chart import Chart
from shardwise.figures.figure import Drawn, Figure
from shardwise.figures.readout import Reading, add_marker, add_readout
from shardwise.figures.scales import Axis, brief, powers_around, round_values
from shardwise.figures.verdict import draw_verdict, verdict_of
from shardwise.notation import count, seconds, times
from shardwise.roofline import fsdp, mixed, tp
from shardwise.roofline.quantity import NotApplicable, at_least
from shardwise.roofline.setup import Setup

_BATCHES_SHOWN = (1e4, 1e9)
_SAMPLES = ("1", "1.4", "2", "3", "5", "7")


class _Way(NamedTuple):
    name: str
    colour: str
    stroke: str
    comms_seconds: Callable[[float], float]  # at a batch
    floor: float  # the least batch that hides the traffic; 0 where the batch does not decide


def _best_mix(s: Setup) -> Callable[[float], float]:
    """The traffic of the split that suits each batch. On a torus, as in `mixed.floor`, it need not be whole."""
    costs = [
        (max(mixed.fsdp_seconds(split), mixed.dcn_seconds(split)), mixed.tp_seconds(split) / s.B)
        for split in mixed.splits(s)
    ]

    def comms_seconds(batch: float) -> float:
        whole = min([fixed if fixed > rate * batch else rate * batch for fixed, rate in costs])
        if not s.is_torus:
            return whole
        best_dp = mixed.best_dp(s.but(B=batch))
        return min(whole, mixed.comms_seconds(s.but(B=batch, DP=best_dp, TP=s.N / best_dp)))

    return comms_seconds


def _ways(s: Setup, seconds_per_token: float) -> list[_Way]:
    sharded = fsdp.over_all_chips(s)
    weight_seconds = fsdp.comms_seconds(sharded)
    tp_seconds_per_token = tp.comms_seconds(sharded.but(TP=s.N)) / s.B
    mix_floor = mixed.floor_tokens_per_chip(s) * s.N
    if mix_floor:
        mix_floor = max(mix_floor, mixed.dcn_seconds(sharded) / seconds_per_token)
    return [
        _Way("FSDP alone", "batch", "thick", lambda _: weight_seconds, fsdp.min_batch_tokens(sharded)),
        _Way("TP alone", "ffn", "thick", lambda batch: batch * tp_seconds_per_token, 0),
        _Way("best mix", "network", "thick dashed", _best_mix(s), mix_floor),
    ]


def _add_readout(upper: Chart, lower: Chart, ways: list[_Way], seconds_per_token: float, present: float) -> None:
    axis = upper.x.axis
    batches = sweep.within(axis, [*round_values(axis.low, axis.high, sweep.COARSE), present])
    readings = []
    for batch in batches:
        math_seconds = batch * seconds_per_token
        comms = [way.comms_seconds(batch) for way in ways]
        texts = [seconds(math_seconds), *[f"{seconds(time)} · {times(time / math_seconds)}" for time in comms]]
        dots = [upper.y.seen(time) for time in (math_seconds, *comms)]
        dots += [None, *[lower.y.seen(time / math_seconds) for time in comms]]
        readings.append(Reading(upper.x(batch), 0, f"{count(batch)} tokens", texts, dots))
    series = [("compute", "compute"), *[(way.name, way.colour) for way in ways]]
    box = upper.box._replace(bottom=lower.box.bottom)
    add_readout(upper.canvas, box, series, readings, start=batches.index(present))


def _draw(canvas: Canvas, s: Setup) -> Drawn:
    if s.N <= 1:
        raise NotApplicable("One chip sends nothing, whatever the batch. Raise DP or TP.")
    seconds_per_token = mixed.math_seconds(s) / s.B
    ways = _ways(s, seconds_per_token)
    floors = [min(max(way.floor, 1), sweep.MOST["B"]) for way in ways if way.floor]
    title = f"batch in tokens ({{B}}), on {sweep.chips(s.N)}"
    x = Axis(title, *powers_around(*_BATCHES_SHOWN, s.B, *floors), brief, 10)
    batches = sweep.within(x, [*round_values(x.low, x.high, _SAMPLES), *floors])
    comms = [[way.comms_seconds(batch) for batch in batches] for way in ways]
    ratios = [[time / (batch * seconds_per_token) for batch, time in zip(batches, way, strict=True)] for way in comms]

    ends = [batch * seconds_per_token for batch in (x.low, x.high)]
    time_axis = sweep.time_axis("time for one layer, forward", *ends, comms[0][0] * 3)
    upper, lower = Chart.pair(canvas, x, time_axis, sweep.ratio_axis(0.02, 20, ratios[1][0] * 3, ratios[1][0] / 2), 160)
    upper.frame(x_labels=False)
    lower.shade("wash network", y=(1, lower.y.axis.high))
    lower.frame()
    compute = upper.curve(zip((x.low, x.high), ends, strict=True), "thick compute", series="compute")
    tie = lower.level(1, "compute")
    named = []
    for chart, curves in ((upper, comms), (lower, ratios)):
        chart.upright(s.B, "axis", mark="batch")
        for way, curve in zip(ways, curves, strict=True):
            points = zip(batches, curve, strict=True)
            named.append((chart, way, chart.curve(points, f"{way.stroke} {way.colour}", series=way.name)))
    crossings = [
        (way, lower.dot(way.floor, 1, way.colour, floor=way.name))
        for way in ways
        if way.floor and lower.x.holds(way.floor)
    ]
    at = lower.pin(s.B, lower.y.axis.low, 11)
    for way, crossing in crossings:
        lower.note(crossing, count(way.floor), f"strong {way.colour}", gap=6)
    lower.note(at, f"{{B}} {count(s.B)}", gap=13)
    for (chart, way, line), share in zip(named, (0.9, 0.6, 0.1, 0.25, 0.9, 0.25), strict=True):
        chart.name(line, way.name, way.colour, share)
    upper.name(compute, "compute", "compute", 0.15)
    lower.name(tie, "hidden below 1×", "compute", 1)

    _add_readout(upper, lower, ways, seconds_per_token, s.B)
    math_seconds = mixed.math_seconds(s)
    present = {way.name: way.comms_seconds(s.B) for way in ways}
    hidden = [name for name, time in present.items() if at_least(math_seconds, time)]
    result = f"at {count(s.B)} tokens, " + (
        f"traffic hides with: {', '.join(hidden)}" if hidden else "none of the three hides its traffic"
    )
    add_marker(canvas, *at, "Batch", result, sweep.batch_stops(lower.x))
    verdict = verdict_of(math_seconds, min(present.values()))._replace(detail=result)
    needs = [f"{way.name} needs {count(way.floor)} tokens" for way in ways if way.floor]
    return Drawn(
        draw_verdict(canvas, lower.bottom + 4, verdict),
        f"On {sweep.chips(s.N)}, {' and the '.join(needs)}; with TP alone, traffic takes {times(ratios[1][0])}"
        f" the compute at any batch. Here, {result}.",
    )


BATCH_SWEEP = Figure("batch-sweep", "What each scheme needs of the batch", _draw, ("B", "DP", "TP", "M_TP"))
