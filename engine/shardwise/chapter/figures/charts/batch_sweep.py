"""Three ways to use N chips, against the batch: their times, and their traffic over their compute."""

from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from shardwise.chapter.figures.parts import sweep
from shardwise.chapter.figures.parts.sweep_cache import cached_sweep
from shardwise.chapter.figures.parts.verdict import draw_verdict, verdict_of
from shardwise.chapter.rooflines.parallelism import fsdp, mixed, tp
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.drawing.canvas import Canvas
from shardwise.explorable.drawing.chart import Chart
from shardwise.explorable.drawing.readout import CrosshairStop, add_marker, add_readout
from shardwise.explorable.drawing.scales import Axis, brief, cached_text, powers_around, round_values
from shardwise.explorable.figure import Drawn, Figure
from shardwise.explorable.quantity import NotApplicable, at_least
from shardwise.notation import count, seconds, times

_BATCHES_SHOWN = (1e4, 1e9)
_PLOT_HEIGHT = 160


class _SchemeCurve(NamedTuple):
    name: str
    colour: str
    stroke: str
    comms_seconds: Callable[[float], float]  # at a batch
    floor: float  # the least batch that hides the traffic; 0 where the batch does not decide
    bends: tuple[float, ...] = ()  # the batches between which its curve is straight


def _best_mix(s: Setup) -> _SchemeCurve:
    """The best whole split for each batch."""
    splits = mixed.splits(s)
    costs = [(max(mixed.fsdp_seconds(one), mixed.dcn_seconds(one)), mixed.tp_seconds(one)) for one in splits]

    @lru_cache(maxsize=128)
    def comms_seconds(batch: float) -> float:
        return min([fixed if fixed > rate * batch else rate * batch for fixed, rate in costs])

    floor = s.N * mixed.whole_floor(s)
    steps = [(fixed, rate) for (fixed, own), (_, wider) in pairwise(costs) for rate in (own, wider)]
    bends = [fixed / rate for fixed, rate in (*steps, costs[-1]) if rate]
    return _SchemeCurve("the best mix", "network", "thick dashed", comms_seconds, floor, (*bends, floor))


@cached_sweep
def _ways(s: Setup, chips: float) -> tuple[float, list[_SchemeCurve]]:
    """The compute time for a batch of one token, and the ways."""
    s = fsdp.over_all_chips(s.but(B=1.0, DP=chips, TP=1))
    token_seconds, weight_seconds = mixed.math_seconds(s), fsdp.comms_seconds(s)
    tp_token_seconds = tp.comms_seconds(s.but(TP=chips))
    return token_seconds, [
        _SchemeCurve("FSDP alone", "batch", "thick", lambda _: weight_seconds, fsdp.min_batch_tokens(s)),
        _SchemeCurve("TP alone", "ffn", "thick", lambda batch: batch * tp_token_seconds, 0),
        _best_mix(s),
    ]


def _add_readout(
    upper: Chart, lower: Chart, ways: list[_SchemeCurve], token_seconds: float, present: float
) -> None:
    axis = upper.x.axis
    batches = sweep.within(axis, [*round_values(axis.low, axis.high, sweep.COARSE), present])
    compute = [batch * token_seconds for batch in batches]
    comms = [list(map(way.comms_seconds, batches)) for way in ways]
    ratios = [[time / math for math, time in zip(compute, way, strict=True)] for way in comms]
    texts = [[cached_text(seconds, math) for math in compute]] + [
        [
            f"{cached_text(seconds, time)} · {cached_text(times, ratio)}"
            for time, ratio in zip(*way, strict=True)
        ]
        for way in zip(comms, ratios, strict=True)
    ]
    dots = [
        *map(upper.y.visible_pixels, (compute, *comms)),
        [None] * len(batches),
        *map(lower.y.visible_pixels, ratios),
    ]
    columns = zip(
        upper.x.pixels(batches), batches, zip(*texts, strict=True), zip(*dots, strict=True), strict=True
    )
    readings = [
        CrosshairStop(x, 0, cached_text(sweep.tokens, batch), values, at) for x, batch, values, at in columns
    ]
    series = [("compute", "compute"), *[(way.name, way.colour) for way in ways]]
    box = upper.box._replace(bottom=lower.box.bottom)
    add_readout(upper.canvas, box, series, readings, start=batches.index(present))


def _outcome(hidden: list[str]) -> str:
    if len(hidden) == 1:
        return f"only {hidden[0]} hides its traffic"
    if len(hidden) == 2:
        return f"{' and '.join(hidden)} hide their traffic"
    return "all three hide their traffic" if hidden else "none of the three hides its traffic"


def _draw(canvas: Canvas, s: Setup) -> Drawn:
    if s.N <= 1:
        raise NotApplicable("One chip sends nothing, whatever the batch. Raise DP or TP.")
    token_seconds, ways = _ways(s, s.N)
    # The board gives a lone scheme only the axes that the reader chose, so this says that it has them all.
    alone = f", {s.torus_axes} axes" if s.is_torus else ""
    labels = [ways[0].name + alone, ways[1].name + alone, ways[2].name]
    weight_seconds, tp_ratio = ways[0].comms_seconds(1), ways[1].comms_seconds(1) / token_seconds
    floors = [min(max(way.floor, 1), sweep.MOST["B"]) for way in ways if way.floor]
    title = f"batch in tokens ({{B}}), on {sweep.chips(s.N)}"
    x = Axis(title, *powers_around(*_BATCHES_SHOWN, s.B, *floors), brief, 10)
    ends = [(batch, batch * token_seconds) for batch in (x.low, x.high)]
    time_axis = sweep.time_axis("time for one layer, forward", ends[0][1], ends[1][1], weight_seconds * 3)
    ratio_axis = sweep.ratio_axis("traffic over compute", 0.02, 20, tp_ratio * 3, tp_ratio / 2)
    upper, lower = Chart.pair(canvas, x, time_axis, ratio_axis, _PLOT_HEIGHT)

    upper.frame(x_labels=False)
    lower.shade("wash network", y=(1, ratio_axis.high))
    lower.frame()
    upper.vertical_rule(s.B, "axis", mark="batch")
    lower.vertical_rule(s.B, "axis", mark="batch")
    compute, tie = upper.curve(ends, "thick compute", series="compute"), lower.horizontal_rule(1, "compute")
    lines = []
    for way in ways:
        points = [(batch, way.comms_seconds(batch)) for batch in sweep.within(x, [x.low, *way.bends, x.high])]
        ratios = [(batch, time / (batch * token_seconds)) for batch, time in points]
        style = f"{way.stroke} {way.colour}"
        lines.append(
            (upper.curve(points, style, series=way.name), lower.curve(ratios, style, ratio=way.name))
        )
    # Where two floors coincide, the simpler scheme has the mark.
    marked = {brief(way.floor): way for way in ways[::-1] if way.floor and lower.x.contains(way.floor)}
    crossings = [lower.dot(way.floor, 1, way.colour, floor=way.name) for way in marked.values()]
    at = lower.pin(s.B, ratio_axis.low, 11)
    for (text, way), crossing in zip(marked.items(), crossings, strict=True):
        lower.note(crossing, text, f"strong {way.colour}", gap=6)
    lower.note(at, f"{{B}} {count(s.B)}", gap=13)
    for way, label, (time_line, ratio_line), shares in zip(
        ways, labels, lines, ((0.9, 0.25), (0.6, 0.9), (0.1, 0.15)), strict=True
    ):
        upper.name(time_line, label, way.colour, shares[0])
        lower.name(ratio_line, label, way.colour, shares[1])
    upper.name(compute, "compute", "compute", 0.15)
    lower.name(tie, "hidden" if canvas.narrow else "hidden below 1×", "compute", 0, side=1)

    _add_readout(upper, lower, ways, token_seconds, s.B)
    math_seconds, present = s.B * token_seconds, {way.name: way.comms_seconds(s.B) for way in ways}
    hidden = [name for name, time in present.items() if at_least(math_seconds, time)]
    result = f"at {sweep.tokens(s.B)}, {_outcome(hidden)}"
    add_marker(canvas, *at, "Batch", result, sweep.batch_track(lower.x))
    verdict = verdict_of(math_seconds, min(present.values()))._replace(detail=result)
    needs = [f"{way.name} needs {sweep.tokens(way.floor)}" for way in ways if way.floor]
    needs.append(f"with {labels[1]}, traffic takes {times(tp_ratio)} the compute at any batch")
    summary = f"On {sweep.chips(s.N)}, {'; '.join(needs)}. Here, {result}."
    return Drawn(draw_verdict(canvas, lower.bottom + 4, verdict), summary)


BATCH_SWEEP = Figure("batch-sweep", "What each scheme needs of the batch", _draw, ("B", "DP", "TP", "M_TP"))
