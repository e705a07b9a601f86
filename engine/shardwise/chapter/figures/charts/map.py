"""A map over chips and batch of the simplest scheme that stays compute-bound."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from shardwise.chapter.figures.parts import sweep
from shardwise.chapter.figures.parts.regions import least_batches
from shardwise.chapter.figures.parts.verdict import draw_verdict, verdict_of
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.drawing.bars import Segment, legend
from shardwise.explorable.drawing.canvas import Canvas, Point
from shardwise.explorable.drawing.chart import Chart, Series
from shardwise.explorable.drawing.geometry import clamp_line
from shardwise.explorable.drawing.labels import LabelPosition
from shardwise.explorable.drawing.readout import DragStops, add_marker
from shardwise.explorable.drawing.scales import Axis, brief, doublings, powers_around
from shardwise.explorable.figure import Drawn, Figure
from shardwise.explorable.quantity import at_least

_CHIPS_SHOWN = (4, 2**17)
_BATCHES_SHOWN = (1e4, 1e9)
_LEAST_BAND_PX = 5


class _Region(NamedTuple):
    name: str
    short: str
    colour: str
    advice: str


# In the order of `LeastBatches`. A dense model has only the first two.
_REGIONS = (
    _Region("FSDP alone", "FSDP", "batch", "FSDP alone is enough"),
    _Region("with TP", "TP", "ffn", "FSDP needs TP beside it"),
    _Region("with EP", "EP", "experts", "FSDP needs EP beside it"),
    _Region("EP, not hidden", "EP ✗", "network", "EP hides the weights, but its own traffic shows"),
)
_REST = _Region("a pipeline, or nothing", "pipeline?", "muted", "too few for FSDP; only a pipeline may help")


def _columns(x: Axis, total: float) -> list[float]:
    """N halved and doubled, since the degrees on offer are its divisors. Below that, powers of two."""
    odd = round(total) // (round(total) & -round(total))
    family = [odd * power for power in doublings(1, x.high / odd)]
    return sweep.within(x, [x.low, *doublings(x.low, max(odd / 1.5, 1)), *family, x.high])


def _outline(columns: list[float], batches: Sequence[float]) -> list[Point]:
    """Where any batch will do, the border drops off the map, halfway between two columns."""
    points = [(columns[0], batches[0])]
    for (before, least_before), (chips, least) in pairwise(zip(columns, batches, strict=True)):
        if least and not least_before:
            middle = (before * chips) ** 0.5
            points += [(middle, 0), (middle, least * middle / chips)]
        points.append((chips, least))
    return points


def _inside(xs: list[float], tops: list[float], bottoms: list[float]) -> list[LabelPosition]:
    """Spots down the middle of a region: where it is deepest, and of those the nearest to its own middle."""
    deep = [
        (x, top, bottom)
        for x, top, bottom in zip(xs, tops, bottoms, strict=True)
        if bottom - top >= _LEAST_BAND_PX
    ]
    ranked = sorted(
        (-min((bottom - top) // 12, 12), abs(2 * x - deep[0][0] - deep[-1][0]), x, (top + bottom) / 2)
        for x, top, bottom in deep
    )
    return [(x, y, 0, 0) for _, _, x, y in ranked]


def _least(batch: float) -> str:
    return f"from {sweep.tokens(batch)}" if batch > 1 else "any batch"


def _draw(canvas: Canvas, s: Setup) -> Drawn:
    total = s.N
    x = Axis("chips ({N} = {DP} × {TP})", *powers_around(*_CHIPS_SHOWN, total, base=2), brief, 10)
    y = Axis("batch in tokens ({B})", *powers_around(*_BATCHES_SHOWN, s.B), brief, 10)
    chart = Chart(canvas, x, y, 270 if canvas.narrow else 320)
    columns = _columns(x, total)
    least = least_batches(s, tuple(columns))
    regions = _REGIONS if s.is_moe else _REGIONS[:2]
    borders = dict(zip(regions, zip(*least, strict=True), strict=False))
    everything = (*regions, _REST)

    left, top, right, bottom = chart.box
    chart.shade("panel", region=_REST.name)
    # A region that is nowhere the answer has the border of the one before it, and is not drawn.
    owners = {border: region for region, border in reversed(borders.items())}
    outlines = [(region, _outline(columns, border)) for border, region in owners.items()]
    for region, outline in outlines:
        edge = clamp_line([(chart.x(chips), chart.y(batch)) for chips, batch in outline], chart.box)
        canvas.polygon([(left, top), *edge, (right, top)], f"tint {region.colour}", region=region.name)
    chart.frame()
    for region, outline in outlines:
        chart.curve(outline, region.colour, series=region.name)
    at = chart.pin(total, s.B, 11)
    xs, depths = (
        [chart.x(chips) for chips in columns],
        [list(map(chart.y.clamped, border)) for border in borders.values()],
    )
    limits = pairwise([[top] * len(xs), *depths, [bottom] * len(xs)])
    for region, (tops, bottoms) in zip(everything, limits, strict=True):
        spots, style = _inside(xs, tops, bottoms), f"small strong {region.colour}"
        if not chart.labels.place(region.name, style, spots, clear=True):
            chart.labels.place(region.short, style, spots)

    series = [
        Series(region.name, region.colour, border, _least, chart.y)
        for border, region in reversed(owners.items())
    ]
    chart.readout(columns, sweep.chips, series, total)
    here = least[columns.index(total)]
    way = next((region for region, floor in zip(regions, here, strict=False) if at_least(s.B, floor)), _REST)
    result = f"{sweep.tokens(s.B)} on {sweep.chips(total)}: {way.advice}"
    sizes = [chips for chips in columns if chips % s.TP == 0 and chips / s.TP <= sweep.MOST["DP"]]
    stops = DragStops(chart.x.pixels(sizes), {"DP": [chips / s.TP for chips in sizes]})
    name = "Chips (left and right) and batch (up and down)"
    add_marker(canvas, *at, name, result, stops, sweep.batch_track(chart.y))
    keys_end = legend(
        canvas, 0, chart.bottom + 4, [Segment(one.name, one.colour, "tint") for one in everything]
    )
    needs = [f"{region.name}, {_least(floor)}" for region, floor in zip(regions[:3], here, strict=False)]
    return Drawn(
        draw_verdict(canvas, keys_end, verdict_of(s.B, here.with_ep)._replace(detail=result)),
        f"{result}. What would keep these chips compute-bound: {'; '.join(needs)}.",
    )


MAP = Figure("map", "Which scheme keeps the chips busy", _draw, ("B", "DP", "TP", "M_TP"))
