"""The mix's clocks against the way that its N chips are split between FSDP and TP."""

from math import dist

from shardwise.chapter.figures.parts import sweep
from shardwise.chapter.figures.parts.verdict import draw_verdict, verdict_of
from shardwise.chapter.rooflines.parallelism import mixed
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.drawing.canvas import Canvas
from shardwise.explorable.drawing.chart import Chart, Series
from shardwise.explorable.drawing.labels import along
from shardwise.explorable.drawing.readout import DragStops, add_marker
from shardwise.explorable.drawing.scales import Axis, powers_around
from shardwise.explorable.drawing.spans import spans_under
from shardwise.explorable.figure import Drawn, Figure
from shardwise.explorable.quantity import NotApplicable, at_least
from shardwise.notation import count, seconds

_DEGREES_SHOWN = 256
_MOST_STOPS = 40
_TRANSFERS = (
    ("FSDP traffic", "batch", mixed.fsdp_seconds),
    ("TP traffic", "ffn", mixed.tp_seconds),
    ("scale-out", "network", mixed.dcn_seconds),
)


def _named(split: Setup) -> str:
    return f"DP {count(split.DP)} × TP {count(split.TP)}"


def _window(times: dict[float, float], math_seconds: float) -> str:
    hidden = [width for width, time in times.items() if at_least(math_seconds, time)]
    if not hidden:
        return "no whole split hides its traffic"
    if len(hidden) == 1:
        return f"only TP {count(hidden[0])} hides its traffic"
    return f"TP {count(hidden[0])} to {count(hidden[-1])} hide their traffic"


def _best(s: Setup, times: dict[float, float]) -> Setup:
    """`mixed.best_dp` leaves out the traffic between pods, which a TP wider than a pod can cut."""
    best_dp, width = mixed.best_dp(s), min(times, key=times.__getitem__)
    balanced = s.but(DP=best_dp, TP=s.N / best_dp)
    return (
        balanced if at_least(times[width], mixed.comms_seconds(balanced)) else s.but(DP=s.N / width, TP=width)
    )


def _offered(splits: list[Setup], widest: float, present: float) -> list[Setup]:
    """The whole splits on the axis, thinned if N has very many divisors."""
    shown = [split for split in splits if split.TP <= widest]
    stride = len(shown) // _MOST_STOPS + 1
    return [split for at, split in enumerate(shown) if at % stride == 0 or split.TP == present]


def _draw(canvas: Canvas, s: Setup) -> Drawn:
    total = s.N
    if total <= 1:
        raise NotApplicable("One chip cannot be split. Raise DP or TP.")
    math_seconds, comms_seconds = mixed.math_seconds(s), mixed.comms_seconds(s)
    splits = mixed.splits(s)
    times = {split.TP: mixed.comms_seconds(split) for split in splits}
    best = _best(s, times)
    widest = min(powers_around(_DEGREES_SHOWN, s.TP, best.TP * 2, base=2)[1], total, sweep.MOST["TP"])
    x = Axis(f"{{TP}}, which leaves {{DP}} = {count(total)} / {{TP}}", 1, widest, count, 2)
    jumps = (sweep.JUST_OVER, s.domain, s.domain * sweep.JUST_OVER, total / sweep.JUST_OVER, widest)
    widths = sweep.within(x, [*sweep.degrees(widest), *jumps])
    samples = [s.but(DP=total / width, TP=width) for width in widths]
    curves = [[clock(sample) for sample in samples] for _, _, clock in _TRANSFERS]
    slowest = [max(column) for column in zip(*curves, strict=True)]
    y = sweep.time_axis(
        "time for one layer, forward", math_seconds / 3, math_seconds * 3, min(slowest) / 3, *slowest
    )
    chart = Chart(canvas, x, y, 250)

    spans = spans_under(widths, curves, math_seconds)
    windows = [chart.shade("wash compute", x=(start, end), mark="window") for start, end in spans]
    chart.frame()
    edge = sweep.domain_edge(chart, s)
    lines = [
        chart.curve(
            zip(widths, [time or None for time in curve], strict=True), f"thick {colour}", series=name
        )
        for (name, colour, _), curve in zip(_TRANSFERS, curves, strict=True)
    ]
    level = chart.horizontal_rule(math_seconds, "thick compute", series="compute")
    best_at = chart.dot(best.TP, mixed.comms_seconds(best), radius=4, mark="best")
    at = chart.pin(s.TP, comms_seconds, 11)
    near = dist(at, best_at) < 8
    for (name, colour, _), line in zip(_TRANSFERS, lines, strict=True):
        chart.name(line, name, f"strong {colour}", 0.85)
    chart.name(level, "compute", "strong compute", 0.95)
    if best.TP != s.TP or canvas.narrow:
        chart.note(at, f"{count(s.DP)} × {count(s.TP)}", gap=13)
    chart.note(
        best_at,
        "best" if canvas.narrow else f"best: {count(best.DP)} × {count(best.TP)}",
        "",
        gap=13 if near else 6,
    )
    for left, top, right, _ in windows[:1]:
        middle = (left + right) / 2
        spots = along([(middle, top + 2), (middle, top + 90)], 0, ((0, 1), (1, 1)))
        chart.labels.place("compute-bound", "small compute", spots)
    sweep.name_domain_edge(chart, edge, s)

    offered = _offered(splits, widest, s.TP)
    series = [Series("compute", "compute", [math_seconds] * len(offered), seconds, chart.y)] + [
        Series(name, colour, [clock(split) for split in offered], seconds, chart.y)
        for (name, colour, clock), curve in zip(_TRANSFERS, curves, strict=True)
        if any(curve)
    ]
    names = {split.TP: _named(split) for split in offered}
    chart.readout(list(names), names.__getitem__, series, s.TP)
    allowed = [split.TP for split in offered if split.DP <= sweep.MOST["DP"]]
    stops = DragStops(chart.x.pixels(allowed), {"DP": [total / width for width in allowed], "TP": allowed})
    verdict, window = verdict_of(math_seconds, comms_seconds), _window(times, math_seconds)
    add_marker(canvas, *at, "Split of the chips", f"{_named(s)}: {verdict.words}", stops)
    return Drawn(
        draw_verdict(canvas, chart.bottom, verdict._replace(detail=f"{verdict.detail}; {window}")),
        f"{_named(s)} is {verdict.words}: {verdict.detail}. On {sweep.chips(total)}, {window},"
        f" and traffic is least at {_named(best)}.",
    )


SPLIT = Figure("split", "Splitting the chips between FSDP and TP", _draw, ("B", "DP", "TP", "M_TP"))
